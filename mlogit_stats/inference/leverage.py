"""How far each row's own outcome can move its linear predictors."""

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.estimate import Estimate
from mlogit_stats.core.likelihood import pair_blocks
from mlogit_stats.core.matrix import Matrix
from mlogit_stats.core.scaling import Scaling


def standardized(estimate: Estimate, scaling: Scaling) -> tuple[Floats, Floats]:
    """The coefficients, and the root of their covariance, on the standardized columns."""
    size = estimate.root.shape[1]
    root = scaling.inward.T @ estimate.root.reshape(*estimate.coef.shape, size)
    return estimate.coef @ scaling.inward, root.reshape(len(root) * root.shape[1], size)


def row_matrices(pairs: Ints, values: Floats) -> Floats:
    """Rows × equations × equations, symmetric, from the values (pairs × rows) at these pairs."""
    size = pairs.max() + 1
    matrices = np.zeros((values.shape[1], size, size))
    matrices[:, pairs[0], pairs[1]] = matrices[:, pairs[1], pairs[0]] = values.T
    return matrices


def predictor_covariances(x: Matrix, covariance: Floats, n_equations: int) -> Floats:
    """Each row's covariance of its linear predictors; times its curvature, its hat matrix."""
    pairs = np.array(np.triu_indices(n_equations))
    return row_matrices(pairs, x.quadratic_forms(pair_blocks(pairs, covariance)))
