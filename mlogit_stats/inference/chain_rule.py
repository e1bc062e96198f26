"""Slopes of variables that enter the model only as columns of their own.

Such a slope is Σ (its coefficient in an equation) × (the slope in that linear predictor). The
second factors take two passes for each equation, however many variables share them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.estimate import Estimate
from mlogit_stats.formula import Design, Sample
from mlogit_stats.inference.probabilities import Setting
from mlogit_stats.inference.quantity import Quantity

_STEP = 3e-5  # in a linear predictor; rounding and truncation then both stay near 1e-10


def own_columns(design: Design) -> dict[str, int]:
    """The metric variables that are in just one column, as they stand, with that column."""
    columns: dict[str, list[int]] = {}
    for place, column in enumerate(design.columns):
        for name in {name for p in column.parts for name in design.factors[p.factor].variables}:
            columns.setdefault(name, []).append(place)

    def is_plain(place: int) -> bool:
        first, *others = design.columns[place].parts
        return not others and design.factors[first.factor].is_plain_metric

    return {name: first for name, (first, *rest) in columns.items() if not rest and is_plain(first)}


@dataclass(frozen=True)
class PredictorSlopes:
    """The slope of the probabilities in each linear predictor."""

    n_equations: int

    @property
    def combine(self) -> Floats:
        return np.kron(np.eye(self.n_equations), [-1.0, 1.0]) / (2 * _STEP)

    def settings(self, design: Design, sample: Sample, weights: Floats) -> Iterator[Setting]:
        x = design.matrix(sample)
        for shift in np.kron(np.eye(self.n_equations), [[-_STEP], [_STEP]]):
            yield Setting(x, weights, shift[:, None])


@dataclass(frozen=True)
class ChainRule(Quantity):
    """Effects, each with a value for each outcome, from some that start with `PredictorSlopes`.

    `columns` has an entry for each effect: its variable's own column, or −1 for the next of the
    other effects in `parts`.
    """

    parts: Quantity
    columns: Ints
    n_outcomes: int

    def _completed(self, coef: Floats, parts: Floats) -> Floats:
        """Parts × anything as effects × anything; both arguments may have draws in front."""
        n_equations, own = coef.shape[-2], self.columns >= 0
        effects = np.empty((*parts.shape[:-2], len(own), parts.shape[-1]))
        slopes = coef[..., self.columns[own]].swapaxes(-1, -2)
        effects[..., own, :] = slopes @ parts[..., :n_equations, :]
        effects[..., ~own, :] = parts[..., n_equations:, :]
        return effects

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        coef, own, size = estimate.coef, self.columns >= 0, estimate.root.shape[1]
        values, deviations = self.parts.linearize(estimate)
        values = values.reshape(-1, self.n_outcomes)
        deviations = self._completed(coef, deviations.reshape(len(values), -1))
        deviations = deviations.reshape(len(own), self.n_outcomes, size)
        roots = estimate.root.reshape(*coef.shape, size)[:, self.columns[own]]
        deviations[own] += values[: len(coef)].T @ roots.swapaxes(0, 1)
        return self._completed(coef, values).ravel(), deviations.reshape(-1, size)

    def sample(self, draws: Floats) -> Floats:
        parts = self.parts.sample(draws).reshape(len(draws), -1, self.n_outcomes)
        return self._completed(draws, parts).reshape(len(draws), -1)
