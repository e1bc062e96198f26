"""Whether the predictors tell two outcomes apart."""

from collections.abc import Callable, Hashable
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from mlogit_stats.errors import check_choice
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.inference.anova import TESTS, Hypothesis, lr_tests, table_of_tests, wald_outcome
from mlogit_stats.inference.restrictions import Outcome
from mlogit_stats.progress import progress

Pair = tuple[Hashable, Hashable]


def combine_test(fit: Fit, test: str, relevel: Callable[[Hashable], Fit]) -> pd.DataFrame:
    """For each pair of outcomes, test that their log odds have no slopes."""
    check_choice("test", test, TESTS)
    spec, tree = fit.spec, fit.spec.scheme.tree
    if not all(side.intercept for side in spec.sides):
        raise ValueError(
            "combine_test lets two outcomes differ by a constant, so it needs an intercept. "
            "Fit the model with one."
        )
    if tree is None:
        pairs = list(combinations(spec.labels, 2))
    else:
        leaves = (split.first + split.second for split in tree.splits)
        pairs = [(both[0], both[1]) for both in leaves if len(both) == 2]

    if test == "Wald":
        outcomes = [_wald(fit, pair) for pair in pairs]
    elif tree is None and len(pairs) > 1 and spec.fixed[: len(spec.sides)].any():
        raise ValueError('With an offset, use combine_test(test="Wald").')
    else:
        against = cache(relevel)
        with progress("Testing pairs", pairs) as bar:
            outcomes = [_lr(fit, pair, against) for pair in bar]
    return table_of_tests(
        fit, outcomes, pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
    )


def _equation_of(fit: Fit, pair: Pair) -> int | None:
    compared = [{*split.first, *split.second} for split in fit.spec.scheme.equations]
    return compared.index(set(pair)) if set(pair) in compared else None


def _wald(fit: Fit, pair: Pair) -> Outcome:
    spec, equation = fit.spec, _equation_of(fit, pair)
    weights = np.zeros(len(spec.fixed))
    if equation is None:
        first, second = spec.outcome_contrasts()[[spec.labels.index(label) for label in pair]]
        weights = first - second
    else:
        weights[equation] = 1
    involved = np.flatnonzero(weights)
    aliased = fit.estimate.aliased[involved]
    slopes = [column for column in spec.columns[involved[0]][1:] if not aliased[:, column].any()]
    return wald_outcome(fit, np.kron(weights, np.eye(aliased.shape[1])[slopes]))


def _lr(fit: Fit, pair: Pair, against: Callable[[Hashable], Fit]) -> Outcome:
    if _equation_of(fit, pair) is None:
        fit = against(pair[0])
    equation = _equation_of(fit, pair)
    assert equation is not None
    slopes = equation * len(fit.spec.design.columns) + fit.spec.columns[equation][1:]
    return lr_tests(fit, [Hypothesis(frozenset(slopes.tolist()))])[0]
