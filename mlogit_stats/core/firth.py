"""Firth's penalty: half the log-determinant of the information, added to the log-likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.coordinates import Subspace
from mlogit_stats.core.estimate import Estimate
from mlogit_stats.core.family import Family, Want
from mlogit_stats.core.likelihood import Block, Likelihood, Local, pair_blocks
from mlogit_stats.core.newton import cholesky
from mlogit_stats.core.problem import Problem
from mlogit_stats.core.threads import single_blas_thread


@dataclass(frozen=True)
class _Penalized:
    """The objective over all standardized coefficients. Its curvature omits the penalty's."""

    likelihood: Likelihood
    model: Subspace  # whose information is the penalty's

    def __call__(self, flat: Floats, want: Want) -> Local:
        family = self.likelihood.family
        coef = flat.reshape(family.n_equations, -1)
        value, score, information = self.likelihood(coef, Want.ALL)
        factor, regular = cholesky(self.model.lower_both(information))
        if not regular:
            return Local(-np.inf, np.full_like(score, np.nan), information)

        inverse = cho_solve((factor, True), np.eye(len(factor)))
        blocks = pair_blocks(family.pairs, self.model.lift_both(inverse))
        gradient = self.likelihood.blocks.total(lambda b: _gradient(family, b, coef, blocks))
        return Local(value + np.log(factor.diagonal()).sum(), score + gradient.ravel(), information)


def _gradient(family: Family, block: Block, coef: Floats, inverse: Floats) -> Floats:
    """½ tr(I⁻¹ ∂I), as a sum over rows of each one's leverage times its change in curvature."""
    x = block.x
    slopes = family.curvature_slopes(x.times(coef), block.outcome, x.quadratic_forms(inverse))
    return x.sums(slopes * (block.row_weights / 2))


def fit_firth(
    problem: Problem,
    model: tuple[Sequence[Ints], Floats],
    columns: Sequence[Ints],
    fixed: Floats,
    near: Estimate | None = None,
    maxiter: int = 100,
) -> Estimate:
    """Maximize over `columns`, with the penalty of `model` (its columns and fixed values).

    Penalized tests and profiles restrict the coefficients, but keep the whole model's penalty.
    """
    with single_blas_thread():
        likelihood = Likelihood(problem.family, problem.blocks)
        penalized = _Penalized(likelihood, problem.coordinates(*model)[0].internal)
        coordinates, aliases = problem.coordinates(columns, fixed)
        objective = coordinates.internal.restrict(penalized)
        point = problem.start(coordinates, near)[0]
        while not np.isfinite(objective(point, Want.VALUE).value) and abs(point).max(initial=0) > 1:
            point = point / 2

        # The quasi-Newton steps learn the curvature that the information leaves out.
        newton = replace(problem.newton(coordinates, maxiter), spare_hessians=True)
        top = newton.maximize(objective, point)
        coef = coordinates.internal.at(top.point).reshape(len(fixed), -1)
        loglik = likelihood(coef, Want.VALUE).value
        estimate = problem.estimate(coordinates, aliases, top)
        return replace(estimate, loglik=loglik, penalty=top.value - loglik)
