"""Tests of whole terms, across all equations or in each."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlogit_stats.core.arrays import Floats
from mlogit_stats.errors import FormulaError, check_choice, suggestion
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.fitting.specification import Specification
from mlogit_stats.inference.restrictions import (
    Outcome,
    columns_without,
    height,
    likelihood_ratio,
    require_maximum,
)
from mlogit_stats.inference.variables import as_names
from mlogit_stats.inference.wald import joint_test, wald_test
from mlogit_stats.progress import progress

TESTS = ("LR", "Wald")


class Hypothesis(NamedTuple):
    """That some flat coefficients are zero, in the model that lacks the `ignored` ones."""

    cells: frozenset[int]
    ignored: frozenset[int] = frozenset()


def term_hypotheses(
    spec: Specification, equations: Iterable[int] | None = None
) -> dict[str, Hypothesis]:
    """Each term's coefficients; those of the terms that contain it are to be ignored."""
    width = len(spec.design.columns)
    names: dict[frozenset[str], str] = {}  # one split may write a:b, and another b:a
    found: dict[str, tuple[set[int], set[int]]] = {}
    for equation in range(len(spec.sides)) if equations is None else equations:
        terms = {frozenset(term.factors): term for term in spec.sides[equation].terms}
        for factors, term in terms.items():
            cells, higher = found.setdefault(names.setdefault(factors, term.name), (set(), set()))
            above = [c for other in terms if factors < other for c in terms[other].columns]
            cells.update(equation * width + column for column in term.columns)
            higher.update(equation * width + column for column in above)
    return {name: Hypothesis(*map(frozenset, cells)) for name, cells in found.items()}


def anova(fit: Fit, test: str, kind: int | str, by_split: bool) -> pd.DataFrame:
    check_choice("test", test, TESTS)
    check_choice("type", kind, (2, 3, "II", "III"))
    spec = fit.spec
    if not by_split:
        hypotheses: dict[Any, Hypothesis] = term_hypotheses(spec)
        index = pd.Index(list(hypotheses), name="term")
    elif spec.scheme.tree is None:
        raise ValueError("by_split=True is for a tree. Test one equation with wald_test().")
    else:
        hypotheses = {
            (split.name, name): hypothesis
            for equation, split in enumerate(spec.scheme.equations)
            for name, hypothesis in term_hypotheses(spec, [equation]).items()
        }
        index = pd.MultiIndex.from_tuples(list(hypotheses), names=["split", "term"])
    chosen = [h if kind in (2, "II") else Hypothesis(h.cells) for h in hypotheses.values()]
    if test == "LR":
        return table_of_tests(fit, lr_tests(fit, chosen), index)
    return table_of_tests(fit, [_wald(fit, hypothesis) for hypothesis in chosen], index)


def table_of_tests(fit: Fit, outcomes: Sequence[Outcome], index: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(outcomes, index=index, columns=Outcome._fields)
    if math.isfinite(fit.covariance.df):
        table.insert(2, "df_denom", fit.covariance.df)
    return table


def lr_tests(fit: Fit, hypotheses: Sequence[Hypothesis]) -> list[Outcome]:
    require_maximum(fit)
    pairs = [(ignored, cells | ignored) for cells, ignored in hypotheses]
    with progress("Testing terms", dict.fromkeys(gone for pair in pairs for gone in pair)) as bar:
        heights = {gone: height(fit, columns_without(fit.spec, gone)) for gone in bar}
    return [likelihood_ratio(heights[larger], heights[smaller]) for larger, smaller in pairs]


def _selecting(fit: Fit, cells: Iterable[int]) -> Floats:
    """A row over the flat coefficients for each of these that is not aliased."""
    aliased = fit.estimate.aliased.ravel()
    estimated = [cell for cell in sorted(cells) if not aliased[cell]]
    rows = np.zeros((len(estimated), len(aliased)))
    rows[np.arange(len(estimated)), estimated] = 1
    return rows


def wald_outcome(fit: Fit, contrasts: Floats) -> Outcome:
    if not len(contrasts):
        return Outcome(math.nan, 0, math.nan)
    test = joint_test(fit, contrasts)
    return Outcome(test.statistic, test.df, test.pvalue)


def _wald(fit: Fit, hypothesis: Hypothesis) -> Outcome:
    own, ignored = (_selecting(fit, cells) for cells in hypothesis)
    if len(own) and len(ignored):
        if math.isnan(joint_test(fit, np.vstack([own, ignored])).statistic):
            return Outcome(math.nan, len(own), math.nan)
        # Test the part of the term's estimates that is uncorrelated with the ignored ones.
        root = fit.estimate.root
        ignored = ignored / np.linalg.norm(ignored @ root, axis=1, keepdims=True)
        own = own - np.linalg.lstsq((ignored @ root).T, (own @ root).T, rcond=None)[0].T @ ignored
    return wald_outcome(fit, own)


def wald_test_terms(
    fit: Fit,
    skip_single: bool,
    extra_constraints: Sequence[tuple[str, Any]] | Mapping[str, Any],
    combine_terms: Sequence[str],
) -> Any:
    from statsmodels.stats.contrast import WaldTestResults

    spec, width = fit.spec, len(fit.spec.design.columns)
    intercepts = frozenset(e * width for e, side in enumerate(spec.sides) if side.intercept)
    terms = {spec.design.columns[0].name: intercepts} if intercepts else {}
    terms |= {name: hypothesis.cells for name, hypothesis in term_hypotheses(spec).items()}
    tested = [(name, cells) for name, cells in terms.items() if len(cells) > 1 or not skip_single]
    for part in as_names(combine_terms):
        combined = frozenset(cell for name in terms if part in name for cell in terms[name])
        if not combined:
            raise FormulaError(f"No term's name contains {part!r}. {suggestion(part, terms)}")
        tested.append((part, combined))

    names = [name for name, _ in tested]
    outcomes = [_wald(fit, Hypothesis(cells)) for _, cells in tested]
    for name, constraints in dict(extra_constraints).items():
        test = wald_test(fit, constraints)
        names.append(name)
        outcomes.append(Outcome(test.statistic, test.df, test.pvalue))

    table = table_of_tests(fit, outcomes, pd.Index(names))
    table.insert(1, "pvalue", table.pop("p_value"))
    table = table.rename(columns={"df": "df_constraint"})
    return WaldTestResults(None, "F" if "df_denom" in table else "chi2", None, table=table)
