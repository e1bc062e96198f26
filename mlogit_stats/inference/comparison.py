"""Fits set against each other, by likelihood-ratio tests and information criteria."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from mlogit_stats.errors import DataError
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.inference.nesting import nesting_objection
from mlogit_stats.inference.restrictions import (
    Height,
    columns_without,
    height,
    likelihood_ratio,
    require_maximum,
)
from mlogit_stats.inference.same_data import Match, match
from mlogit_stats.inference.statistics import chi2_p, fit_statistics

_ROUNDING = 1e-6  # in a deviance


class LikelihoodRatio(NamedTuple):
    """A likelihood-ratio test, in statsmodels' order."""

    statistic: float
    p_value: float
    df: int


def compare_lr_test(larger: Fit, smaller: Fit) -> LikelihoodRatio:
    if smaller.draws is not None:
        raise TypeError("A likelihood-ratio test needs two results of fit(), not of fit_bayes().")
    require_maximum(larger)
    require_maximum(smaller)
    test = _test(larger, smaller, match(larger, smaller))
    if isinstance(test, LikelihoodRatio):
        return test
    if isinstance(_test(smaller, larger, match(smaller, larger)), LikelihoodRatio):
        raise DataError("The models are nested the other way: call compare_lr_test on the larger.")
    raise DataError(f"{test}. Compare them by AIC with ms.compare().")


def _test(larger: Fit, smaller: Fit, paired: Match) -> LikelihoodRatio | str:
    """The test, or the reason why there is none."""
    if objection := nesting_objection(larger, smaller, paired):
        return f"The models are not nested: {objection}"
    if larger.estimate.rank <= smaller.estimate.rank:
        return "The two are one model, so neither is nested in the other and there is no test"
    if larger.penalty != smaller.penalty:
        return "One fit is penalized and the other is not, so their likelihoods give no test"
    null = Height(smaller.estimate.objective, smaller.estimate.rank)
    if larger.penalty is not None:
        held = _under_the_same_penalty(larger, smaller)
        if held is None:
            return (
                "A penalized test refits the larger model with some terms at zero, so it needs "
                "the rows, and the smaller model's terms written in the same way in the larger"
            )
        null = held
    statistic, df, p = likelihood_ratio(
        Height(larger.estimate.objective, larger.estimate.rank), null
    )
    if larger.spec.scheme.guessing is True and not smaller.spec.scheme.guessing:
        # A share of zero is on the boundary: half the time its estimate is zero too.
        statistic = 0.0 if statistic < _ROUNDING else statistic
        p = (chi2_p(statistic, df) + (chi2_p(statistic, df - 1) if df > 1 else statistic == 0)) / 2
    return LikelihoodRatio(float(statistic), p, df)


def _under_the_same_penalty(larger: Fit, smaller: Fit) -> Height | None:
    """Each model has a penalty of its own, so the larger one's must serve for both."""
    big, small = larger.spec, smaller.spec
    if larger.kept_observations is None:
        return None
    by_outcomes = {frozenset(s.first + s.second): e for e, s in enumerate(small.scheme.equations)}
    gone = []
    for equation, (side, split) in enumerate(zip(big.sides, big.scheme.equations, strict=True)):
        other = small.sides[by_outcomes.get(frozenset(split.first + split.second), 0)]
        kept = {frozenset(term.factors) for term in other.terms}
        columns = [c for t in side.terms if frozenset(t.factors) not in kept for c in t.columns]
        columns += [0] * (side.intercept > other.intercept)
        if len(side.offsets) != len(other.offsets):
            return None
        gone += [equation * len(big.design.columns) + column for column in columns]
    held = height(larger, columns_without(big, gone))
    return held if held.rank == smaller.estimate.rank else None


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """A row for each fit, tested against the largest of the others that is nested in it."""
    for fit in fits.values():
        require_maximum(fit)
    ascending = sorted(
        fits, key=lambda name: (fits[name].estimate.rank, fits[name].estimate.loglik)
    )
    matches = {
        (larger, smaller): match(fits[larger], fits[smaller], f"{smaller!r} and {larger!r}")
        for smaller, larger in combinations(ascending, 2)
    }
    table = pd.DataFrame([fit_statistics(fit) for fit in fits.values()], index=list(fits))
    table = table[["llf", "aic", "bic"]].rename_axis("model")
    constants = np.array([fit.facts.binomial_constant for fit in fits.values()])
    if not np.allclose(constants, constants[0], rtol=1e-12, atol=0):
        table -= np.outer(constants, [1, -2, -2])
    table.insert(1, "df", [fit.estimate.rank for fit in fits.values()])
    table["delta_aic"] = table["aic"] - table["aic"].min()
    table["aic_weight"] = softmax(-table["delta_aic"].to_numpy() / 2)

    def test_row(name: str) -> tuple[str | None, float, float, float]:
        for other in reversed(ascending[: ascending.index(name)]):
            test = _test(fits[name], fits[other], matches[name, other])
            if isinstance(test, LikelihoodRatio):
                return other, test.statistic, test.df, test.p_value
        return None, math.nan, math.nan, math.nan

    columns = ["against", "lr_statistic", "lr_df", "p_value"]
    return table.join(pd.DataFrame([test_row(name) for name in fits], table.index, columns))
