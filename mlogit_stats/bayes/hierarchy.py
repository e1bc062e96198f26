"""A posterior with groups, in coordinates where it is close to a standard normal.

Deflections sampled as they are form a funnel with their standard deviation σ when the data are
weak, and deflections divided by σ form one when the data are strong. Here each is measured from
its approximate posterior mean given σ, in units of its approximate posterior spread given σ, which
suits both. The approximation only picks the coordinates: the density is exact.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mlogit_stats.bayes.batch_evidence import Evidence, batch_evidence
from mlogit_stats.bayes.joint import Joint
from mlogit_stats.bayes.priors import SPREAD_RATE, SPREAD_SHAPE
from mlogit_stats.bayes.whitening import covariance_root
from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.family import Want


class Approximation(NamedTuple):
    """A normal approximation to the posterior, with each batch's σ at `spreads`."""

    point: Floats
    information: Floats
    factor: Floats  # the lower Cholesky factor of `information`
    spreads: Floats

    def evidence(self, joint: Joint) -> list[Evidence]:
        n = joint.n_plain
        own = (self.information.diagonal() - joint.deflection_precision(self.spreads))[n:].clip(0)
        shared, deflections = self.factor[n:, :n], self.point[n:]
        return [
            batch_evidence(own[place], shared[place], deflections[place], spread**-2)
            for (*_, place), spread in zip(joint.batches, self.spreads, strict=True)
        ]


class Hierarchy:
    """A position holds the plain parameters, the deflections, and then each batch's σ.

    `unit` is about the standard deviation of each σ. `drift` (plain parameters × batches) is how
    far the whitened plain parameters move with σ: slopes grow to be seen through more noise.
    """

    def __init__(self, joint: Joint, near: Approximation, unit: Floats, drift: Floats) -> None:
        n, self._joint, self.size = joint.n_plain, joint, joint.size + len(joint.batches)
        self._sizes = joint.batch_sizes
        self._starts = self._sizes.cumsum() - self._sizes
        lefts, rights, informations, pulls = zip(*near.evidence(joint), strict=True)
        self._information, self._pull = np.concatenate(informations), np.concatenate(pulls)

        # σ = unit·softplus(t): a logarithm near zero, without its steep wall further out.
        self._unit, ratio = unit, near.spreads / unit
        self._centre, self._stretch = ratio + np.log(-np.expm1(-ratio)), -1 / np.expm1(-ratio)
        self._power, self._rate = SPREAD_SHAPE - 1 - self._sizes, SPREAD_RATE * unit + 1

        # The values are origin + (I + U V)·(whitened plain ones, rotated deflections, σ / unit).
        left, right = block_diag(*lefts), block_diag(*rights)
        root = covariance_root(near.factor[:n, :n])
        response, deflections = root @ near.factor[n:, :n].T, near.point[n:]
        self._origin = np.zeros(self.size)
        self._origin[:n] = near.point[:n] + response @ deflections - root @ drift @ near.spreads
        self._u = block_diag(np.eye(n), -left, np.empty((len(unit), 0)))
        self._v = block_diag(root - np.eye(n), right.T, np.empty((0, len(unit))))
        self._v[:n, n:] = np.hstack([response @ left @ right.T - response, root @ drift * unit])

    def _unfold(self, position: Floats) -> tuple[Floats, ...]:
        n, size = self._joint.n_plain, self._joint.size
        t = self._centre + self._stretch * position[size:]
        soft = np.logaddexp(0, t)
        precision = ((self._unit * soft) ** -2).repeat(self._sizes)
        variance = np.reciprocal(precision + self._information)
        width, centre = np.sqrt(variance), self._pull * variance
        rotated = centre + width * position[n:size]
        values = np.concatenate((position[:n], rotated, soft))
        values += self._u.dot(self._v.dot(values))
        values += self._origin
        return values, soft, t, precision, variance, width, centre, rotated

    def parameters(self, position: Floats) -> Floats:
        """A point of the joint density, followed by each batch's σ."""
        values = self._unfold(position)[0]
        values[self._joint.size :] *= self._unit
        return values

    def log_density(self, position: Floats) -> tuple[float, Floats]:
        values, soft, t, precision, variance, width, centre, rotated = self._unfold(position)
        n, size, shrinkage = self._joint.n_plain, self._joint.size, rotated * precision
        value, score, _ = self._joint(values[:size], Want.VALUE)
        # The priors of the deflections and of σ, and the Jacobian; ∂soft/∂t is exp(t − soft).
        value += np.add.reduce(np.log(width)) - shrinkage.dot(rotated) / 2
        value += self._power.dot(np.log(soft)) - self._rate.dot(soft) + np.add.reduce(t)

        gradient = score.dot(self._u[:size]).dot(self._v)
        gradient[:size] += score
        by_rotated, by_soft = gradient[n:size], gradient[size:]
        by_rotated -= shrinkage
        each = precision * variance * (by_rotated * (centre + rotated) + 1) + shrinkage * rotated
        by_soft += (np.add.reduceat(each, self._starts) + self._power) / soft - self._rate
        by_rotated *= width
        gradient[size:] = (by_soft * np.exp(t - soft) + 1) * self._stretch
        return value, gradient
