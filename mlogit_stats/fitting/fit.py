"""A fitted model: everything that inference and reports draw on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import gammaln, xlogy

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.estimate import Estimate
from mlogit_stats.fitting.observations import Observations, present
from mlogit_stats.fitting.specification import Specification
from mlogit_stats.formula import Sample


@dataclass(frozen=True)
class Facts:
    """What a report needs to know of the rows, so that it can do without them."""

    totals: Floats  # the weight of each outcome
    n_rows: int
    n_dropped: int
    spreads: Floats  # each design column's rough standard deviation
    null_loglik: float
    null_rank: int
    binomial_constant: float = 0.0  # these two are zero but for `Specification.grouped_binomial`
    saturated_loglik: float = 0.0


@dataclass(frozen=True)
class Covariance:
    """How the estimate's covariance was obtained."""

    kind: str = "nonrobust"
    description: str = "from the observed information"
    df: float = math.inf  # of t and F; infinite for z and χ²
    options: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Fit:
    """`estimate.loglik` leaves out the binomial constant, so it is comparable between models."""

    spec: Specification
    estimate: Estimate
    facts: Facts
    kept_observations: Observations | None
    covariance: Covariance = field(default_factory=Covariance)
    penalty: str | None = None
    draws: Floats | None = None  # of a posterior: draws × equations × design columns

    @property
    def observations(self) -> Observations:
        return present(self.kept_observations)

    @property
    def nobs(self) -> float:
        """The number of trials; with sampling weights, of rows."""
        if self.spec.weight_type == "sampling":
            return float(self.facts.n_rows)
        return float(self.facts.totals.sum())

    @cached_property
    def aliased(self) -> list[str]:
        return list(self.spec.names[self.estimate.aliased.flat[self.spec.cells]])

    @cached_property
    def separated(self) -> list[str]:
        cone = self.estimate.cone
        return [] if cone is None else list(self.spec.names[cone.signs.flat[self.spec.cells] != 0])


def fit_likelihood(observations: Observations, maxiter: int = 100) -> Fit:
    """The maximum-likelihood fit."""
    spec = observations.spec
    estimate = observations.problem.fit(spec.columns, spec.fixed, maxiter=maxiter)
    return Fit(spec, estimate, gather_facts(observations), observations)


def refit(
    fit: Fit, columns: Sequence[Ints], fixed: Floats, near: Estimate | None = None
) -> Estimate:
    """The same kind of fit with other coefficients free; compare fits by their `objective`."""
    return fit.observations.problem.fit(columns, fixed, near or fit.estimate)


def gather_facts(observations: Observations) -> Facts:
    spec, problem = observations.spec, observations.problem
    totals = problem.totals
    intercepts = [np.zeros(int(side.intercept), dtype=int) for side in spec.sides]
    if all(side.intercept for side in spec.sides) and not spec.fixed.any():
        null_loglik = float(xlogy(totals, totals / totals.sum()).sum())
    else:
        null_loglik = problem.fit(intercepts, spec.fixed).loglik

    binomial = (0.0, 0.0)
    if spec.grouped_binomial:
        binomial = observations.chunks.total(lambda chunk: tuple(binomial_terms(chunk).sum(axis=1)))
    return Facts(
        totals,
        observations.n_rows,
        observations.n_dropped,
        problem.scaling.spread,
        null_loglik,
        sum(map(len, intercepts)),
        *map(float, binomial),
    )


def binomial_terms(sample: Sample) -> Floats:
    """For each row of counts, the log of its orderings, and its saturated log-likelihood."""
    assert sample.counts is not None
    counts, size = sample.counts, sample.counts.sum(axis=1)
    orderings = gammaln(size + 1) - gammaln(counts + 1).sum(axis=1)
    saturated = xlogy(counts, counts).sum(axis=1) - xlogy(size, size)
    return np.array([orderings, saturated]) * (1 if sample.weights is None else sample.weights)
