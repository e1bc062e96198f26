"""Probabilities as quantities: row by row, averaged over rows, and on the scale of log odds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.estimate import Estimate, Predictors
from mlogit_stats.core.family import Family
from mlogit_stats.core.likelihood import pair_blocks
from mlogit_stats.core.matrix import Matrix
from mlogit_stats.core.pieces import LocalPieces, Pieces
from mlogit_stats.core.row_matrices import all_pairs, row_forms, row_matrices
from mlogit_stats.inference.prediction import draw_batches, drawn_predictors
from mlogit_stats.inference.quantity import Quantity

_CERTAIN = 1 - 1e-6


def _gradient(family: Family, predictors: Predictors) -> tuple[Floats, Floats]:
    values, gradient = family.probability_gradient(predictors.eta)
    if values.max(initial=0) > _CERTAIN:
        # Near 1 a probability's own derivative is lost to rounding, but the others' are not.
        outcomes, rows = np.nonzero(values > _CERTAIN)
        gradient[outcomes, :, rows] = 0
        gradient[outcomes, :, rows] = -gradient[:, :, rows].sum(axis=0).T
    return predictors.where_known(values), gradient


def _drawn(family: Family, draws: Floats, x: Matrix, shift: Floats | float = 0.0) -> Floats:
    """Outcomes × draws × rows."""
    values = family.probabilities(drawn_predictors(draws, x) + shift)
    return values.reshape(len(values), len(draws), x.n_rows)


class PredictorSpread:
    """The covariance of any row's linear predictors.

    It is held about the mean of some typical rows: about a far origin it would be all rounding.
    """

    def __init__(self, estimate: Estimate, typical: Matrix) -> None:
        self._centre = typical.dense.sum(axis=1, keepdims=True) / max(typical.n_rows, 1)
        self._centre[0] = 0
        root = estimate.root.reshape(*estimate.coef.shape, estimate.root.shape[1]).copy()
        root[:, 0] += self._centre[:, 0] @ root[:, : len(self._centre)]
        root = root.reshape(estimate.root.shape)
        self._pairs = all_pairs(len(estimate.coef))
        self._blocks = pair_blocks(self._pairs, root @ root.T)

    def errors(self, x: Matrix, gradient: Floats) -> Floats:
        """The standard errors of functions with this gradient (functions × equations × rows)."""
        forms = Matrix(x.dense - self._centre, x.sparse).quadratic_forms(self._blocks)
        covariances = row_matrices(self._pairs, forms)
        errors = np.sqrt(np.maximum(row_forms(covariances, gradient), 0))
        # The square of a tiny probability's derivative underflows, unless it is scaled first.
        rows = np.flatnonzero((errors < 1e-140).any(axis=0))
        size = np.maximum(abs(gradient[..., rows]).max(axis=1), 1e-300)
        scaled = row_forms(covariances[..., rows], gradient[..., rows] / size[:, None])
        errors[:, rows] = size * np.sqrt(np.maximum(scaled, 0))
        return errors


@dataclass(frozen=True)
class RowProbabilities(Quantity):
    """Every outcome's probability, row after row. Only their errors are kept, not covariances."""

    family: Family
    x: Matrix
    spread: PredictorSpread
    fitted: bool = False

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        predictors = estimate.predictors(self.family, self.x, fitted=self.fitted)
        values, gradient = _gradient(self.family, predictors)
        return values.T.ravel(), self.spread.errors(self.x, gradient).T.reshape(-1, 1)

    def sample(self, draws: Floats) -> Floats:
        return _drawn(self.family, draws, self.x).transpose(1, 2, 0).reshape(len(draws), -1)


class Setting(NamedTuple):
    """Rows of the design under one setting of the variables, and the weight of each."""

    x: Matrix
    weights: Floats
    shift: Floats | float = 0.0  # equations × 1: added to the linear predictors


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
            for x, weights, shift in settings:
                eta, unknown = estimate.predictors(family, x)
                eta += shift
                probabilities, gradient = _gradient(family, Predictors(eta, unknown))
                values.append(probabilities.dot(weights))
                gradient = gradient.reshape(-1, max(x.n_rows, 1))
                if x.n_rows and weights.min() == weights.max():
                    jacobians.append(x.sums(gradient) * weights[0])
                else:
                    jacobians.append(x.sums(np.multiply(gradient, weights, out=gradient)))
            return np.array(values), np.array(jacobians)

        values, jacobians = self.settings.total(sums)
        jacobian = self._combined(jacobians).reshape(-1, estimate.coef.size)
        return self._combined(values).ravel(), jacobian @ estimate.root

    def sample(self, draws: Floats) -> Floats:
        family = self.family

        def of_setting(x: Matrix, weights: Floats, shift: Floats | float) -> Floats:
            batches = draw_batches(draws, x.n_rows)
            return np.hstack([_drawn(family, batch, x, shift) @ weights for batch in batches])

        sums = self.settings.total(lambda settings: np.array([of_setting(*s) for s in settings]))
        return self._combined(sums).reshape(-1, len(draws)).T


def mean_rows(settings: Pieces[Iterable[Setting]]) -> Pieces[Iterable[Setting]]:
    """Each setting as the one row that is the weighted mean of its rows."""

    def sums(piece: Iterable[Setting]) -> tuple[tuple[Floats, Floats], ...]:
        return tuple((x.sums(w[None])[0], shift * w.sum()) for x, w, shift in piece)

    # The first column is all ones, so its sum is the total weight.
    rows = [
        Setting(Matrix(row[:, None] / row[0]), row[:1], shift / row[0])
        for row, shift in settings.total(sums)
    ]
    return LocalPieces([rows])


@dataclass(frozen=True)
class LogOdds(Quantity):
    """The log odds of probabilities that come in sets of `n_outcomes` and add to one."""

    probabilities: Quantity
    n_outcomes: int

    def _log_odds(self, values: Floats) -> tuple[Floats, Floats]:
        """Also 1 − p, which for the likeliest outcome is best found by adding the others."""
        sets = values.reshape(-1, self.n_outcomes)
        rest: Floats = (1 - values).ravel()
        certain = np.flatnonzero(values > _CERTAIN)
        others = sets[certain // self.n_outcomes]
        rest[certain] = np.where(others < 0.5, others, 0).sum(axis=1)
        rest = rest.reshape(values.shape)
        with np.errstate(divide="ignore"):
            return np.log(values) - np.log(rest), rest

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        values, deviations = self.probabilities.linearize(estimate)
        log_odds, rest = self._log_odds(values)
        with np.errstate(divide="ignore", invalid="ignore"):
            return log_odds, deviations / (values * rest)[:, None]

    def sample(self, draws: Floats) -> Floats:
        return self._log_odds(self.probabilities.sample(draws))[0]
