"""Functions of the coefficients, and the one place that gives them errors and intervals."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.estimate import Estimate, with_limits
from mlogit_stats.core.family import logistic
from mlogit_stats.fitting.fit import Fit


class Scale(NamedTuple):
    """A quantity is computed on a scale where it is nearly normal, and reported on another."""

    report: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # turns a standard error into the reported one


def _exp(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values)


def _logistic_slope(values: Floats) -> Floats:
    odds = np.exp(-abs(values))
    return odds / (1 + odds) ** 2


IDENTITY = Scale(lambda values: values, np.ones_like)
EXPONENTIAL = Scale(_exp, np.ones_like)  # as in broom, the error stays that of the logarithm
LOGISTIC = Scale(logistic, _logistic_slope)


class Quantity(ABC):
    """Some numbers that depend on the coefficients."""

    @abstractmethod
    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        """The values, at their limits, and the Jacobian times `estimate.root`."""

    @abstractmethod
    def sample(self, draws: Floats) -> Floats:
        """The values at each of some draws × equations × columns, as draws × values."""


@dataclass(frozen=True)
class Coefficients(Quantity):
    """Some of the flat coefficients themselves."""

    cells: np.ndarray

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        return estimate.limits.ravel()[self.cells], estimate.root[self.cells]

    def sample(self, draws: Floats) -> Floats:
        return draws.reshape(len(draws), -1)[:, self.cells]


@dataclass(frozen=True)
class Contrasts(Quantity):
    """Linear functions of the flat coefficients."""

    matrix: Floats

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        values = self.matrix @ estimate.coef.ravel()
        signs = estimate.contrast_signs(self.matrix)
        return with_limits(values, signs), self.matrix @ estimate.root

    def sample(self, draws: Floats) -> Floats:
        return draws.reshape(len(draws), -1) @ self.matrix.T


class Remembered(Quantity):
    """A costly quantity of one fit, worked out once however many intervals are asked of it."""

    def __init__(self, quantity: Quantity) -> None:
        self._quantity = quantity
        self._value: Any = None

    def linearize(self, estimate: Estimate) -> tuple[Floats, Floats]:
        if self._value is None:
            self._value = self._quantity.linearize(estimate)
        return self._value

    def sample(self, draws: Floats) -> Floats:
        if self._value is None:
            self._value = self._quantity.sample(draws)
        return self._value


def summarize(
    fit: Fit,
    quantity: Quantity,
    alpha: float = 0.05,
    scale: Scale = IDENTITY,
    null: Floats | float | None = 0.0,
) -> dict[str, Floats]:
    """The columns of every table of estimates: by the delta method, or from posterior draws.

    The test is of `null`, on the quantity's own scale. With None, or a posterior, there is none.
    """
    check_alpha(alpha)
    if fit.draws is not None:
        return _from_draws(quantity.sample(fit.draws), alpha, scale)

    values, deviations = quantity.linearize(fit.estimate)
    errors = standard_errors(values, deviations)
    test = {}
    if null is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = np.where(errors > 0, (values - null) / errors, np.nan)
        test = {"statistic": statistic, "p_value": two_sided_p(statistic, fit.covariance.df)}
    margin = critical_value(alpha, fit.covariance.df) * errors
    return {
        "estimate": scale.report(values),
        "std_error": errors * scale.slope(values),
        **test,
        "conf_low": scale.report(values - margin),
        "conf_high": scale.report(values + margin),
    }


def standard_errors(values: Floats, deviations: Floats) -> Floats:
    """The lengths of the rows of `deviations`; a value with no finite limit has none."""
    return np.where(
        np.isfinite(values), np.sqrt(np.einsum("ij,ij->i", deviations, deviations)), np.nan
    )


def _from_draws(values: Floats, alpha: float, scale: Scale) -> dict[str, Floats]:
    # An odds ratio is the exponential of the mean log: its own mean is ruled by its far tail.
    reported = values if scale is EXPONENTIAL else scale.report(values)
    finish = scale.report if scale is EXPONENTIAL else IDENTITY.report
    low, high = highest_density(reported, 1 - alpha)
    return {
        "estimate": finish(reported.mean(axis=0)),
        "std_error": reported.std(axis=0, ddof=1),
        "conf_low": finish(low),
        "conf_high": finish(high),
    }


def highest_density(values: Floats, mass: float) -> tuple[Floats, Floats]:
    """The shortest interval that holds this share of each column of draws."""
    ordered = np.sort(values, axis=0)
    inside = min(int(mass * len(ordered)), len(ordered) - 1)
    start = (ordered[inside:] - ordered[: len(ordered) - inside]).argmin(axis=0)
    columns = np.arange(ordered.shape[1])
    return ordered[start, columns], ordered[start + inside, columns]


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1 (0.05 for 95% intervals), not {alpha}.")


def critical_value(alpha: float, df: float) -> float:
    return -float(special.ndtri(alpha / 2) if math.isinf(df) else special.stdtrit(df, alpha / 2))


def two_sided_p(statistic: Floats, df: float) -> Floats:
    tail = special.ndtr(-abs(statistic)) if math.isinf(df) else special.stdtr(df, -abs(statistic))
    return 2 * tail
