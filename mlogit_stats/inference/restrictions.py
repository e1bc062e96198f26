"""The maximum of a fit's objective with some of its coefficients held."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.family import Want
from mlogit_stats.core.likelihood import Likelihood, Local
from mlogit_stats.core.threads import single_blas_thread
from mlogit_stats.errors import ConvergenceWarning, DataError, warn
from mlogit_stats.fitting.fit import Fit, refit
from mlogit_stats.fitting.specification import Specification
from mlogit_stats.inference.statistics import chi2_p, require_likelihood

_GAIN_LEFT = 1e-7  # in the deviance; the solver's last correction then removes most of it


class Height(NamedTuple):
    """A maximum's value, which is NaN if it was not reached, and its number of parameters."""

    objective: float
    rank: int


class Outcome(NamedTuple):
    """One row of a table of tests."""

    statistic: float
    df: int
    p_value: float


def require_maximum(fit: Fit) -> None:
    """Refuse a fit whose likelihood cannot be set against another."""
    require_likelihood(fit)
    if not fit.estimate.converged:
        raise DataError(
            "This fit did not converge, so its likelihood cannot be compared with another. "
            "Fit it again with a larger maxiter."
        )


def is_regular(fit: Fit) -> bool:
    """Whether the objective is a concave likelihood with one finite maximum.

    Every restriction of it then has one too, and needs no search for separation.
    """
    estimate = fit.estimate
    plain = fit.penalty is None and not fit.spec.scheme.guessing
    return plain and estimate.cone is None and estimate.converged


def columns_without(spec: Specification, cells: Iterable[int]) -> list[Ints]:
    """Each equation's columns, less these flat coefficients."""
    kept = np.ones(spec.fixed.shape, dtype=bool)
    kept.flat[list(cells)] = False
    return [columns[keep[columns]] for columns, keep in zip(spec.columns, kept, strict=True)]


def height(fit: Fit, columns: Sequence[Ints]) -> Height:
    """The maximum over these of the fit's columns, with the others at zero."""
    if sum(map(len, columns)) == len(fit.spec.cells):
        return Height(fit.estimate.objective, fit.estimate.rank)
    if is_regular(fit) and not fit.aliased and (found := _without_hessians(fit, columns)):
        return found
    estimate = refit(fit, columns, fit.spec.fixed)
    return Height(estimate.objective if estimate.converged else math.nan, estimate.rank)


def _without_hessians(fit: Fit, columns: Sequence[Ints]) -> Height | None:
    """A test needs no covariance, so the full fit's curvature can steer the whole climb."""
    problem = fit.observations.problem
    with single_blas_thread():
        coordinates, _ = problem.coordinates(columns, fit.spec.fixed)
        newton = problem.newton(coordinates)
        if not newton.spare_hessians or fit.estimate.information is None:
            return None
        point, guess = problem.start(coordinates, fit.estimate)
        objective = coordinates.objective(Likelihood(problem.family, problem.blocks))
        curvature: Floats = np.asarray(guess)

        def steered(trial: Floats, want: Want) -> Local:
            return objective(trial, want & Want.VALUE)._replace(information=curvature)

        solver = replace(newton, tolerance=_GAIN_LEFT, exact=False, maxiter=2)
        top = solver.maximize(steered, point, guess)
    return Height(top.value, len(point)) if top.converged else None


def likelihood_ratio(larger: Height, smaller: Height) -> Outcome:
    """The χ² test. Without a degree of freedom, as between aliased terms, there is none."""
    df, statistic = larger.rank - smaller.rank, 2 * (larger.objective - smaller.objective)
    if df == 0:
        return Outcome(math.nan, 0, math.nan)
    if math.isnan(statistic):
        warn("A restricted fit did not converge, so its test is NaN.", ConvergenceWarning)
        return Outcome(math.nan, df, math.nan)
    return Outcome(max(statistic, 0.0), df, chi2_p(statistic, df))
