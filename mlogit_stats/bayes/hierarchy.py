"""A posterior with groups, in coordinates where it is close to a standard normal.

Deflections sampled as they are form a funnel with their standard deviation σ when the data are
weak, and deflections divided by σ form one when the data are strong. Here each is measured from
its approximate posterior mean given σ, in units of its approximate posterior spread given σ, which
suits both. The approximation only picks the coordinates: the density is exact.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, softmax

from mlogit_stats.bayes.joint import Joint
from mlogit_stats.bayes.priors import SPREAD_RATE, SPREAD_SHAPE
from mlogit_stats.bayes.whitening import covariance_root
from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.family import Want
from mlogit_stats.core.newton import Maximum

_GRID = np.geomspace(1e-4, 100, 700)  # of σ
_MOST_ROUNDS = 8


class _Evidence(NamedTuple):
    """A batch's likelihood as exp(Σ pull·c − information·c²/2).

    Its deflections are (I − left·rightᵀ)c. That matrix is orthogonal, so c has their prior.
    """

    left: Floats
    right: Floats
    information: Floats
    pull: Floats

    def spread(self) -> tuple[float, float]:
        """The mean and standard deviation of σ, were this likelihood exact."""
        variance = _GRID[:, None] ** 2
        kept = 1 / (1 + self.information * variance)
        marginal = (np.log(kept) + self.pull**2 * variance * kept).sum(axis=1) / 2
        mass = softmax(marginal + SPREAD_SHAPE * np.log(_GRID) - SPREAD_RATE * _GRID)
        mean = mass @ _GRID
        return mean, max(np.sqrt(mass @ (_GRID - mean) ** 2), mean / 100)


def _evidence(own: Floats, shared: Floats, mode: Floats, precision: float) -> _Evidence:
    """From a batch's information, diag(own) − shared·sharedᵀ once the coefficients are free.

    The data say little about a pattern of deflections that the intercept, or a predictor that is
    constant within levels, can undo. Reflections give each such pattern an axis of its own.
    """
    root = np.sqrt(own + 1e-6 * precision)[:, None]
    patterns, undone, _ = np.linalg.svd(shared / root, full_matrices=False)
    patterns = np.linalg.qr((patterns / root)[:, undone**2 > 0.5])[0]

    def informed(vectors: Floats) -> Floats:
        return own[:, None] * vectors - shared @ (shared.T @ vectors)

    patterns = patterns @ np.linalg.eigh(patterns.T @ informed(patterns))[1]
    left, right = np.zeros_like(patterns), np.zeros_like(patterns)
    for number, pattern in enumerate(patterns.T):
        normal = pattern - right @ (left.T @ pattern)
        axis = np.argmax(normal**2 / (own + precision))  # a level with little to lose
        normal[axis] += np.sign(normal[axis])
        normal /= np.linalg.norm(normal)
        left[:, number], right[:, number] = 2 * (normal - left @ (right.T @ normal)), normal

    crossed = informed(left)
    information = own - (shared**2).sum(axis=1)
    information += ((right @ (left.T @ crossed) - 2 * crossed) * right).sum(axis=1)
    pull = informed(mode[:, None])[:, 0] + precision * mode
    return _Evidence(left, right, np.maximum(information, 0), pull - right @ (left.T @ pull))


class Hierarchy:
    """A position holds the plain parameters, the deflections, and then each batch's σ."""

    def __init__(self, joint: Joint) -> None:
        self._joint, self.size = joint, joint.size + len(joint.batches)
        self._sizes = np.array([len(batch.group.columns) for batch in joint.batches])
        self._starts = self._sizes.cumsum() - self._sizes

        point, spreads = joint.start(), np.ones(len(joint.batches))
        for _ in range(_MOST_ROUNDS):
            top = joint.mode(point, spreads.repeat(self._sizes) ** -2)
            evidence = self._expand_at(top, spreads)
            point, previous = top.point, spreads
            spreads, self._unit = np.array([each.spread() for each in evidence]).T
            if (abs(spreads - previous) < self._unit / 2).all():
                break

        # σ = unit·softplus(t): a logarithm near zero, without its steep wall further out.
        ratio = spreads / self._unit
        self._centre, self._stretch = ratio + np.log(-np.expm1(-ratio)), -1 / np.expm1(-ratio)
        left, right, information, pull = zip(*evidence, strict=True)
        self._left, self._right = block_diag(*left), block_diag(*right)
        self._information, self._pull = np.concatenate(information), np.concatenate(pull)

    def _expand_at(self, top: Maximum, spreads: Floats) -> list[_Evidence]:
        """Set the plain parameters' normal approximation given the deflections."""
        n = self._joint.n_plain
        self._root = covariance_root(top.factor[:n, :n])
        shared, deflections = top.factor[n:, :n], top.point[n:]
        self._response = self._root @ shared.T
        self._origin = top.point[:n] + self._response @ deflections
        own = top.information.diagonal()[n:] - spreads.repeat(self._sizes) ** -2
        return [
            _evidence(np.maximum(own[place], 0), shared[place], deflections[place], spread**-2)
            for (*_, place), spread in zip(self._joint.batches, spreads, strict=True)
        ]

    def _unfold(self, position: Floats) -> tuple[Floats, ...]:
        n, size = self._joint.n_plain, self._joint.size
        t = self._centre + self._stretch * position[size:]
        spreads = self._unit * np.logaddexp(0, t)
        variance = (spreads * spreads).repeat(self._sizes)
        kept = 1 / (1 + self._information * variance)
        narrowed = variance * kept
        width, centre = np.sqrt(narrowed), self._pull * narrowed
        rotated = centre + width * position[n:size]
        deflections = rotated - self._left.dot(rotated.dot(self._right))
        plain = self._origin + self._root.dot(position[:n]) - self._response.dot(deflections)
        point = np.concatenate((plain, deflections))
        return point, spreads, t, variance, kept, width, centre, rotated

    def parameters(self, position: Floats) -> Floats:
        """A point of the joint density, followed by each batch's σ."""
        return np.concatenate(self._unfold(position)[:2])

    def log_density(self, position: Floats) -> tuple[float, Floats]:
        point, spreads, t, variance, kept, width, centre, rotated = self._unfold(position)
        value, score, _ = self._joint(point, Want.VALUE)
        n, shrinkage, slope = self._joint.n_plain, rotated / variance, expit(t)
        # The deflections' normalizing constant and the Jacobian leave only √kept between them.
        value += (np.log(kept).sum() - shrinkage.dot(rotated)) / 2
        value += (np.log(spreads ** (SPREAD_SHAPE - 1) * slope) - SPREAD_RATE * spreads).sum()

        by_rotated = score[n:] - score[:n].dot(self._response)
        by_rotated -= self._right.dot(by_rotated.dot(self._left))
        by_rotated -= shrinkage
        each = kept * (by_rotated * (centre + rotated) + 1) + shrinkage * rotated
        by_log = np.add.reduceat(each, self._starts) - self._sizes + (SPREAD_SHAPE - 1)
        by_t = (by_log / spreads - SPREAD_RATE) * self._unit * slope + 1 - slope
        parts = (score[:n].dot(self._root), by_rotated * width, by_t * self._stretch)
        return value, np.concatenate(parts)
