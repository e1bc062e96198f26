"""Rows a small step either side of a metric variable's values, for slopes through transforms."""

from dataclasses import replace

import numpy as np

from mlogit_stats.core.arrays import Floats
from mlogit_stats.errors import FormulaError
from mlogit_stats.formula.design import Design
from mlogit_stats.formula.factors import evaluating
from mlogit_stats.formula.programs import Read, run
from mlogit_stats.formula.sample import Sample

_SHRINKINGS = 8


def nudged(
    design: Design, sample: Sample, variable: str, step: float
) -> tuple[Sample, Sample, Floats]:
    """The rows below and above, and the distance between them. Nominal factors stay as they are.

    The step shrinks wherever a transform bends sharply, as a logarithm does near zero.
    """
    factors = [f for f in design.factors.values() if variable in f.variables and not f.levels]
    for factor in factors:
        if not factor.row_wise:
            raise FormulaError(
                f"A row's value of {factor.name} depends on the other rows, so it has no slope. "
                "Make it a column of the data and refit."
            )

    def moved_to(values: Floats) -> Sample:
        columns, evaluated = sample.columns | {variable: values}, {}
        for factor in factors:
            with evaluating(factor.name):
                evaluated[factor.name] = factor.encode(
                    run(factor.program, columns, design.functions)
                )
        return replace(sample, columns=columns, factors=sample.factors | evaluated)

    def transforms(rows: Sample) -> Floats:
        names = [factor.name for factor in factors if not isinstance(factor.program, Read)]
        return np.column_stack([np.empty((len(sample), 0)), *(rows.factors[n] for n in names)])

    x, middle = sample.columns[variable], transforms(sample)
    steps = np.maximum(step, 1e-13 * abs(x))
    for shrinking in range(_SHRINKINGS + 1):
        below, above = moved_to(x - steps), moved_to(x + steps)
        fall, rise = middle - transforms(below), transforms(above) - middle
        bend_allowed = 1e-3 * abs(rise + fall) + 1e-9 * (abs(middle) + step)
        rough = ~((abs(rise - fall) <= bend_allowed) & np.isfinite(rise + fall)).all(axis=1)
        if not rough.any() or shrinking == _SHRINKINGS:
            break
        steps = np.where(rough, np.maximum(steps / 30, 1e-13 * abs(x)), steps)

    if rough.any():
        # A transform jumps at these rows, so their slope is that of the side they belong to.
        stays_below = abs(fall).sum(axis=1) < abs(rise).sum(axis=1)
        below = moved_to(np.where(rough, x - step * stays_below, x - steps))
        above = moved_to(np.where(rough, x + step * ~stays_below, x + steps))
    return below, above, above.columns[variable] - below.columns[variable]
