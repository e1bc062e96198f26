"""The guessing family, P(k) = g/K + (1 − g) Q(k), around any other family Q."""

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.family import Family, RowDerivatives, Want
from mlogit_stats.core.row_matrices import all_pairs


class GuessingFamily(Family):
    """With `share` None, g is the predictor of one more equation, which has only an intercept."""

    def __init__(self, inner: Family, share: float | None) -> None:
        self.inner, self.share = inner, share
        self.sides = inner.sides
        self.margins = np.pad(inner.margins, [(0, 0), (0, int(share is None))])
        self.pairs = all_pairs(self.n_equations)
        place = {tuple(pair): position for position, pair in enumerate(self.pairs.T)}
        self._inner_pairs = [place[tuple(pair)] for pair in inner.pairs.T]

    def _parts(self, eta: Floats) -> tuple[Floats, Floats | float]:
        return (eta[:-1], eta[-1]) if self.share is None else (eta, self.share)

    def _log_mixture(self, log_inner: Floats, g: Floats | float) -> Floats:
        """NaN for a share outside [0, 1], which the solver takes as a step too far."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.logaddexp(np.log(g / self.n_outcomes), np.log1p(-g) + log_inner)

    def log_probabilities(self, eta: Floats) -> Floats:
        own, g = self._parts(eta)
        return self._log_mixture(self.inner.log_probabilities(own), g)

    def probabilities(self, eta: Floats) -> Floats:
        own, g = self._parts(eta)
        return g / self.n_outcomes + (1 - g) * self.inner.probabilities(own)

    def indicators(self, outcome: Ints, dtype: np.dtype) -> Floats:
        return self.inner.indicators(outcome, dtype)

    def indicated_derivatives(self, eta: Floats, indicators: Floats, want: Want) -> RowDerivatives:
        own, g = self._parts(eta)
        log_inner, slope, bend = self.inner.indicated_derivatives(
            own, indicators, want | Want.VALUE
        )
        assert log_inner is not None
        value = self._log_mixture(log_inner, g)
        ratio = np.exp(np.minimum(log_inner - value, 300))  # Q / P
        even = np.exp(np.minimum(-value, 300)) / self.n_outcomes  # (1 / K) / P
        genuine = (1 - g) * ratio  # the probability that the row is no guess
        score = genuine * slope
        if self.share is None:
            score = np.vstack([score, even - ratio])
        if bend is None:
            return RowDerivatives(value, score, None)

        # −P″/P + (P′/P)², where Q″/Q = slope slopeᵀ − bend.
        first, second = self.pairs
        curvature = score[first] * score[second]
        within = second < len(slope)
        curvature[within] -= score[first[within]] * slope[second[within]]
        curvature[self._inner_pairs] += genuine * bend
        if self.share is None:
            curvature[np.flatnonzero(~within)[:-1]] += ratio * slope
        return RowDerivatives(value, score, curvature)

    def branches(self, eta: Floats) -> Floats:
        return self.inner.branches(eta)

    def link(self, shares: Floats) -> Floats:
        return np.pad(self.inner.link(shares), (0, int(self.share is None)))

    def limit_shift(self, drift: Floats, tolerance: Floats | float) -> Floats:
        shift = self.inner.limit_shift(drift[: self.inner.n_equations], tolerance)
        return np.pad(shift, [(0, int(self.share is None)), (0, 0)])
