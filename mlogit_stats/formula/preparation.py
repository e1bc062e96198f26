"""From a formula and a frame, or from arrays, to a design and the rows to fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mlogit_stats.core.arrays import Flags
from mlogit_stats.errors import DataError, check_choice
from mlogit_stats.formula import learning, response, selection
from mlogit_stats.formula.design import Design
from mlogit_stats.formula.factors import Screen, evaluating, variables_of
from mlogit_stats.formula.frames import Frame
from mlogit_stats.formula.plans import Plan, plan_arrays, plan_formula
from mlogit_stats.formula.programs import Read
from mlogit_stats.formula.response import Response
from mlogit_stats.formula.sample import Sample
from mlogit_stats.formula.values import Values, as_numbers


@dataclass(frozen=True, eq=False)
class Prepared:
    """A design with the rows that it was learned from."""

    design: Design
    sample: Sample
    response: Response
    n_dropped: int  # rows lost to missing values
    weights_name: str | None
    data: Any = field(repr=False)  # a snapshot of the user's frame; None for arrays
    frame: Frame = field(repr=False)

    def column(self, name_or_array: Any) -> np.ndarray:
        """A column of the frame, or an array or Series aligned with it, on the sample's rows."""
        return np.asarray(self.frame.aligned(name_or_array, "the groups"))[self.sample.positions]


def prepare(
    formula: str,
    data: Any,
    *,
    other_sides: Sequence[str] = (),
    weights: Any = None,
    subset: Any = None,
    missing: str = "drop",
    namespace: Mapping[str, Any],
) -> Prepared:
    """Learn a design from a formula, and from any further right-hand sides on the same rows."""
    return _prepare(plan_formula(formula, data, other_sides, namespace), weights, subset, missing)


def prepare_arrays(
    endog: Any,
    exog: Any,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    missing: str = "drop",
) -> Prepared:
    """Learn a design whose columns are those of `exog`, which is not copied."""
    plan = plan_arrays(endog, exog, offset, {"weights": weights})
    return _prepare(plan, weights, subset, missing)


def _prepare(plan: Plan, weights: Any, subset: Any, missing: str) -> Prepared:
    check_choice("missing", missing, ("drop", "raise", "none"))
    frame = plan.frame
    rows = selection.subset_rows(frame, subset)
    positions = range(len(frame)) if rows is None else rows
    if not len(positions):
        raise DataError("The data have no rows." if rows is None else "subset leaves no rows.")

    # As in R, transforms learn from a column's own values, before incomplete rows go.
    predictor_uses = learning.uses_of_variables(
        (program, learning.GROUP if name in plan.groups else "")
        for name, program in plan.programs.items()
    )
    outcome_role = learning.OUTCOME if len(plan.outcomes) == 1 else "cbind"
    outcome_uses = learning.uses_of_variables((x, outcome_role) for x in plan.outcomes.values())
    columns, held_as = {}, {}
    for name in outcome_uses | predictor_uses:
        uses = outcome_uses.get(name, set()) | predictor_uses.get(name, set())
        columns[name], held_as[name] = learning.read_variable(frame, name, rows, uses)
    screen = Screen(columns, frame.index, positions)
    programs, values, outcomes = {}, {}, {}
    for label, program in plan.outcomes.items():
        program, outcomes[label] = learning.learn_program(label, program, columns, plan.functions)
        screen.add(label, program, outcomes[label])
    for name, program in plan.programs.items():
        programs[name], values[name] = learning.learn_program(
            name, program, columns, plan.functions
        )
        if name not in plan.known_finite:
            screen.add(name, programs[name], values[name])

    complete = _complete_rows(screen, missing)
    kept, row_weights = complete, None
    if weights is not None:
        row_weights = selection.read_weights(frame, weights, rows, screen, complete)
        kept = kept & (row_weights > 0)
    screen.refuse_faults(kept)
    if len(outcomes) > 1:
        with evaluating(plan.response_name):
            outcomes = {label: as_numbers(counts) for label, counts in outcomes.items()}
        kept = kept & np.logical_or.reduce([counts != 0 for counts in outcomes.values()])
    if not kept.any():
        raise DataError("No rows are left: every complete row has a weight or a count of zero.")

    used = {name for program in programs.values() for name in variables_of(program)}
    columns = {name: columns[name] for name in predictor_uses if name in used}
    sample = Sample(columns, values, positions, frame.index, None, None, row_weights, frame.native)
    if not kept.all():
        chosen = np.flatnonzero(kept)
        sample, outcomes = sample.take(chosen), {k: x[chosen] for k, x in outcomes.items()}
    outcome, sample = _code_response(plan, outcomes, held_as, sample)
    design = _learn_design(plan, programs, predictor_uses, sample)
    return Prepared(
        design,
        design.encode(sample, design.variables, design.factors),
        outcome,
        len(complete) - int(np.count_nonzero(complete)),
        selection.weights_name(weights),
        None if plan.layout else frame.native,
        frame,
    )


def _complete_rows(screen: Screen, missing: str) -> Flags:
    complete = screen.complete()
    if not screen.missing or complete.all():
        return complete
    name, flags = max(screen.missing.items(), key=lambda item: item[1].sum())
    worst = f"{name!r} is missing in {flags.sum():,} of {len(flags):,} rows"
    if missing != "drop":
        raise DataError(f"{worst}, first {screen.row(flags)}. missing='drop' leaves them out.")
    if not complete.any():
        raise DataError(f"No rows are complete: {worst}. Drop it from the formula, or fill it in.")
    return complete


def _code_response(
    plan: Plan, outcomes: Mapping[Any, Values], held_as: Mapping[str, str], sample: Sample
) -> tuple[Response, Sample]:
    name, text = plan.response_name, plan.response_text
    if any(values.ndim > 1 for values in outcomes.values()):
        raise DataError(f"The outcome {name} has several columns. Write counts as cbind(a, b).")
    if len(outcomes) > 1:
        labels, counts = response.code_counts(name, outcomes)
        return Response(name, labels, "counts", text), replace(sample, counts=counts)
    (values,), (program,) = outcomes.values(), plan.outcomes.values()
    if sample.weights is not None and response.is_proportion(values):
        labels, counts = response.code_proportions(name, values, sample.weights)
        sample = replace(sample, counts=counts, weights=None)
        return Response(name, labels, "proportion", text), sample
    declared = isinstance(values, pd.Categorical) and not (
        isinstance(program, Read)
        and held_as[program.name] != "categorical"
        and sample.weights is None
    )
    labels, codes = response.code_labels(name, values, declared)
    return Response(name, labels, "labels", text), replace(sample, outcome=codes)


def _learn_design(
    plan: Plan, programs: Mapping[str, Any], uses: Mapping[str, set[str]], sample: Sample
) -> Design:
    variables = {
        name: learning.learn_variable(name, values, uses[name])
        for name, values in sample.columns.items()
    }
    factors = {
        name: learning.learn_factor(
            name, plan.spellings[name], program, sample.factors[name], name in plan.groups
        )
        for name, program in programs.items()
    }
    for name in (name for outline in plan.outlines for name in outline.offsets):
        if factors[name].levels is not None or factors[name].width > 1:
            raise DataError(f"An offset is one column of numbers, and {name} is not.")
    if sample.counts is None and sample.weights is None:
        for factor in factors.values():
            learning.refuse_identifier(factor, len(sample))
    called = {name for factor in factors.values() for name in factor.foreign_functions}
    functions = {name: function for name, function in plan.functions.items() if name in called}
    return Design(plan.outlines, factors, variables, functions, plan.layout)
