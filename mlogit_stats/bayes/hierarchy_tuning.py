"""Coordinates for a posterior with groups: from its mode, and then from some first draws."""

from functools import reduce

import numpy as np

from mlogit_stats.bayes.hierarchy import Approximation, Hierarchy
from mlogit_stats.bayes.joint import Joint
from mlogit_stats.bayes.whitening import covariance_root
from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.family import Want
from mlogit_stats.core.newton import cholesky, solve

_MOST_ROUNDS = 8
_HESSIANS = 32


def from_mode(joint: Joint) -> Hierarchy:
    """Alternate between the mode given the σ, and the σ that the curvature there suggests."""
    point, spreads = joint.start(), np.ones(len(joint.batches))
    for _ in range(_MOST_ROUNDS):
        top = joint.mode(point, joint.deflection_precision(spreads))
        near, point = Approximation(top.point, top.information, top.factor, spreads), top.point
        spreads, unit = np.array([each.spread() for each in near.evidence(joint)]).T
        if (abs(spreads - near.spreads) < unit / 2).all():
            break
    return Hierarchy(joint, near, unit, np.zeros((joint.n_plain, len(unit))))


def from_draws(joint: Joint, draws: Floats) -> Hierarchy:
    """Average the score and information over the bulk of the posterior.

    With few rows in each level, the mode is far from that bulk.
    """
    n, points, sigmas = joint.n_plain, draws[:, : joint.size], draws[:, joint.size :]
    mean, spreads = points.mean(axis=0), sigmas.mean(axis=0)
    scores = np.array([joint(point, Want.SCORE).score for point in points])
    some = points[:: max(1, len(points) // _HESSIANS)]
    information = reduce(np.add, (joint(each, Want.CURVATURE).information for each in some))
    information /= len(some)
    precision = joint.deflection_precision(spreads)
    information.flat[:: joint.size + 1] += precision
    factor = cholesky(information)[0]
    point = mean + solve(factor, scores.mean(axis=0) - precision * mean)

    # Where each draw's score puts the plain parameters, beyond where the approximation does.
    beyond = (points - mean) @ factor[:, :n] + scores[:, :n] @ covariance_root(factor[:n, :n])
    drift = np.linalg.lstsq(sigmas - spreads, beyond, rcond=None)[0].T
    unit = np.maximum(sigmas.std(axis=0), spreads / 100)
    return Hierarchy(joint, Approximation(point, information, factor, spreads), unit, drift)
