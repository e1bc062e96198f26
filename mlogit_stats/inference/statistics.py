"""Statistics of the whole fit, by R's conventions."""

import math

import pandas as pd
from scipy.special import chdtrc

from mlogit_stats.fitting.fit import Fit


def likelihood_objection(fit: Fit) -> str | None:
    """Why this fit's likelihood supports no LR test or AIC, with the alternative; else None."""
    if fit.spec.weight_type == "sampling":
        cause = "With sampling weights the likelihood is not that of the data"
    elif fit.covariance.kind != "nonrobust":
        cause = f"cov_type={fit.covariance.kind!r} allows that the likelihood is wrong"
    else:
        return None
    return (
        f"{cause}, so likelihood-ratio tests, profile intervals, AIC and BIC do not hold. "
        'Use Wald tests and intervals: wald_test(), anova(test="Wald") or conf_int().'
    )


def require_likelihood(fit: Fit) -> None:
    if objection := likelihood_objection(fit):
        raise ValueError(objection)


def chi2_p(statistic: float, df: float) -> float:
    return float(chdtrc(df, max(statistic, 0))) if df > 0 else math.nan


def fit_statistics(fit: Fit) -> dict[str, float]:
    """By statsmodels' names. Those that the covariance makes invalid are left out."""
    facts, loglik, rank = fit.facts, fit.estimate.loglik, fit.estimate.rank
    llf, df_model = loglik + facts.binomial_constant, rank - facts.null_rank
    statistics = {
        "nobs": fit.nobs,
        "df_model": df_model,
        "df_resid": (facts.n_rows if fit.spec.grouped_binomial else fit.nobs) - rank,
        "llf": llf,
        "llnull": facts.null_loglik + facts.binomial_constant,
        "deviance": 2 * (facts.saturated_loglik - loglik),
        "null_deviance": 2 * (facts.saturated_loglik - facts.null_loglik),
        "prsquared": 1 - loglik / facts.null_loglik if facts.null_loglik else math.nan,
    }
    if likelihood_objection(fit):
        return statistics
    llr = 2 * (
        fit.estimate.objective - (facts.penalized_null if fit.penalty else facts.null_loglik)
    )
    return statistics | {
        "llr": llr,
        "llr_pvalue": chi2_p(llr, df_model),
        "aic": 2 * rank - 2 * llf,
        "bic": math.log(fit.nobs) * rank - 2 * llf,
    }


def glance(fit: Fit) -> pd.DataFrame:
    return pd.DataFrame([fit_statistics(fit) | {"converged": fit.estimate.converged}])
