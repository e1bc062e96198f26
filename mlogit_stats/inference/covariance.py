"""The choice of covariance. It replaces the estimate's own, so it flows into everything."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlogit_stats.core.estimate import Estimate
from mlogit_stats.core.threads import single_blas_thread
from mlogit_stats.errors import DataError, check_choice, listing
from mlogit_stats.fitting.fit import Covariance, Fit, refit
from mlogit_stats.inference.bootstrap import bootstrap_root
from mlogit_stats.inference.sandwich import sandwich_root

_OPTIONS = {
    "nonrobust": (),
    "design": (),
    "HC0": (),
    "HC1": (),
    "HC3": (),
    "cluster": ("groups",),
    "bootstrap": ("groups", "replicates", "seed"),
}


def check_covariance(cov_type: str, options: Mapping[str, Any]) -> None:
    check_choice("cov_type", cov_type, _OPTIONS)
    known = _OPTIONS[cov_type]
    for name in options.keys() - known:
        takes = f"only {listing(known)}" if known else "no cov_kwds"
        raise TypeError(f"cov_type={cov_type!r} has no option {name!r}. It takes {takes}.")
    if cov_type == "cluster" and options.get("groups") is None:
        raise ValueError('cov_type="cluster" needs cov_kwds={"groups": "column"}.')


def model_based(fit: Fit) -> Estimate:
    """The estimate with the inverse information as its covariance, whichever one was chosen."""
    if fit.covariance.kind == "nonrobust":
        return fit.estimate
    return refit(fit, fit.spec.columns, fit.spec.fixed)


def with_covariance(fit: Fit, cov_type: str, options: Mapping[str, Any]) -> Fit:
    sampling, groups = fit.spec.weight_type == "sampling", options.get("groups")
    if cov_type == "nonrobust":
        if not sampling:
            return fit
        cov_type = "design"
    elif cov_type == "design" and not sampling:
        raise ValueError('cov_type="design" is for weight_type="sampling". Use "HC0" or "HC1".')
    named = f" of {groups}" if isinstance(groups, str) else ""
    alerts, n_units = fit.alerts, fit.nobs

    if cov_type == "bootstrap":
        replicates = options.get("replicates", 1000)
        root, failed = bootstrap_root(fit, replicates, options.get("seed", 0), groups)
        description = f"from {replicates - failed} bootstrap replicates"
        if groups is not None:
            description += f" of the clusters{named}"
            labels = fit.observations.clustered(groups).collect(lambda chunk: chunk[1])
            n_units = len(np.unique(np.concatenate(labels)))
        if failed:
            alerts += (
                f"{failed} of {replicates} bootstrap replicates were separated, lost a rare level "
                "or did not converge. They are left out, so the standard errors may be too small.",
            )
    else:
        with single_blas_thread():
            root, n_units = sandwich_root(fit, cov_type == "HC3", groups)
        lost = {"HC0": 0, "HC1": fit.estimate.rank, "HC3": 0}.get(cov_type, 1)
        if n_units <= lost:
            raise DataError(f"cov_type={cov_type!r} needs more than {lost} observations.")
        root = root * math.sqrt(n_units / (n_units - lost))
        description = {
            "design": "design-based",
            "cluster": f"robust to correlation within the {n_units} clusters{named}",
        }.get(cov_type, f"robust ({cov_type})")

    df = math.inf
    if sampling:
        # As survey::svyglm counts them, for the largest of the equations.
        estimated = list(map(len, fit.spec.columns)) - fit.estimate.aliased.sum(axis=1)
        df = max(1.0, float(n_units - estimated.max()))
    covariance = Covariance(cov_type, description, df, dict(options))
    return replace(
        fit, estimate=replace(fit.estimate, root=root), covariance=covariance, alerts=alerts
    )
