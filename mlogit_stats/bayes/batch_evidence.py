"""A normal approximation to what the data say about one group's deflections in one equation."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mlogit_stats.bayes.priors import SPREAD_RATE, SPREAD_SHAPE
from mlogit_stats.core.arrays import Floats

_GRID = np.geomspace(1e-4, 100, 700)  # of σ


class Evidence(NamedTuple):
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


def batch_evidence(own: Floats, shared: Floats, mode: Floats, precision: float) -> Evidence:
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
    return Evidence(left, right, np.maximum(information, 0), pull - right @ (left.T @ pull))
