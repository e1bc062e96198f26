"""Probabilities as quantities: row by row, averaged over rows, and on the scale of log odds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.estimate import Estimate
from mlogit_stats.core.family import Family
from mlogit_stats.core.matrix import Matrix
from mlogit_stats.core.pieces import LocalPieces, Pieces
from mlogit_stats.inference.prediction import draw_batches, drawn_predictors
from mlogit_stats.inference.quantity import Quantity


def _gradient(family: Family, estimate: Estimate, x: Matrix, fitted: bool) -> tuple[Floats, Floats]:
    eta, unknown = estimate.predictors(family, x, fitted=fitted)
    values, gradient = family.probability_gradient(eta)
    return values if unknown is None else np.where(unknown, np.nan, values), gradient


def _drawn(family: Family, draws: Floats, x: Matrix) -> Floats:
    """Outcomes × draws × rows."""
    values = family.probabilities(drawn_predictors(draws, x))
    return values.reshape(len(values), len(draws), x.n_rows)


@dataclass(frozen=True)
class RowProbabilities(Quantity):
    """Every outcome's probability, row after row."""

    family: Family
    x: Matrix
    fitted: bool = False

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        values, gradient = _gradient(self.family, estimate, self.x, self.fitted)
        n_equations, width = estimate.coef.shape
        root = estimate.root.reshape(n_equations, width, -1)
        moves = self.x.times(root.swapaxes(1, 2).reshape(-1, width))
        moves = np.ascontiguousarray(moves.T).reshape(self.x.n_rows, n_equations, root.shape[2])
        deviations = np.ascontiguousarray(gradient.transpose(2, 0, 1)) @ moves
        return values.T.ravel(), deviations.reshape(values.size, root.shape[2])

    def sample(self, draws: Floats) -> Floats:
        return _drawn(self.family, draws, self.x).transpose(1, 2, 0).reshape(len(draws), -1)


class Setting(NamedTuple):
    """Rows of the design under one setting of the variables, and the weight of each."""

    x: Matrix
    weights: Floats


@dataclass(frozen=True)
class Averages(Quantity):
    """Linear combinations of weighted sums of probabilities, with a value for each outcome.

    Each piece of `settings` yields its rows under every setting in turn, and `combine` is
    combinations × settings.
    """

    family: Family
    settings: Pieces[Iterable[Setting]]
    combine: Floats

    def _combined(self, sums: Floats) -> Floats:
        """From settings × anything. An unknown sum spoils only the combinations that use it."""
        flat = sums.reshape(len(sums), -1)
        unknown = np.isnan(flat)
        combined = self.combine @ np.where(unknown, 0, flat)
        combined[abs(self.combine) @ unknown > 0] = np.nan
        return combined.reshape(len(self.combine), *sums.shape[1:])

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        family = self.family

        def sums(settings: Iterable[Setting]) -> tuple[Floats, Floats]:
            values, jacobians = [], []
            for x, weights in settings:
                probabilities, gradient = _gradient(family, estimate, x, False)
                gradient *= weights
                values.append(probabilities @ weights)
                jacobians.append(x.sums(gradient.reshape(-1, max(x.n_rows, 1))))
            return np.array(values), np.array(jacobians)

        values, jacobians = self.settings.total(sums)
        jacobian = self._combined(jacobians).reshape(-1, estimate.coef.size)
        return self._combined(values).ravel(), jacobian @ estimate.root

    def sample(self, draws: Floats) -> Floats:
        family = self.family

        def sums(settings: Iterable[Setting]) -> Floats:
            return np.array(
                [
                    np.hstack([_drawn(family, part, x) @ w for part in draw_batches(draws, len(w))])
                    for x, w in settings
                ]
            )

        return self._combined(self.settings.total(sums)).reshape(-1, len(draws)).T


def mean_rows(settings: Pieces[Iterable[Setting]]) -> Pieces[Iterable[Setting]]:
    """Each setting as the one row that is the weighted mean of its rows."""

    def sums(piece: Iterable[Setting]) -> Floats:
        return np.vstack([x.sums(weights[None]) for x, weights in piece])

    # The first column is all ones, so its sum is the total weight.
    rows = [Setting(Matrix(row[:, None] / row[0]), row[:1]) for row in settings.total(sums)]
    return LocalPieces([rows])


@dataclass(frozen=True)
class LogOdds(Quantity):
    """The log odds of probabilities that come in sets of `n_outcomes` and add to one."""

    probabilities: Quantity
    n_outcomes: int

    def _log_odds(self, values: Floats) -> tuple[Floats, Floats]:
        """Also 1 − p, which for the likeliest outcome is best found by adding the others."""
        sets = values.reshape(-1, self.n_outcomes)
        likely = sets > 0.5
        others = np.where(likely, 0, sets).sum(axis=1, keepdims=True)
        rest = np.where(likely & (others < 0.25), others, 1 - sets).reshape(values.shape)
        with np.errstate(divide="ignore"):
            return np.log(values) - np.log(rest), rest

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        values, deviations = self.probabilities.linearize(estimate)
        log_odds, rest = self._log_odds(values)
        sets = deviations.reshape(len(values) // self.n_outcomes, self.n_outcomes, -1)
        rows, outcomes = np.divmod(np.flatnonzero(rest < 1e-6), self.n_outcomes)
        sets[rows, outcomes] = 0
        sets[rows, outcomes] = -sets[rows].sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return log_odds, sets.reshape(deviations.shape) / (values * rest)[:, None]

    def sample(self, draws: Floats) -> Floats:
        return self._log_odds(self.probabilities.sample(draws))[0]
