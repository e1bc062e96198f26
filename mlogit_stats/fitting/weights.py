"""What weights mean: counts, or sampling weights."""

from dataclasses import replace

import numpy as np

from mlogit_stats.errors import DataError, check_choice
from mlogit_stats.formula import Prepared
from mlogit_stats.formula.response import is_whole


def with_weight_type(prepared: Prepared, weight_type: str | None) -> tuple[Prepared, str]:
    """Settle the type. Sampling weights have no unit, so they get a mean of one."""
    weights = prepared.sample.weights
    if weight_type is None:
        if weights is not None:
            _check_whole(weights, prepared.weights_name)
        return prepared, "frequency"

    check_choice("weight_type", weight_type, ("frequency", "sampling"))
    if weight_type == "frequency":
        return prepared, weight_type
    if weights is None or prepared.response.kind != "labels":
        raise DataError('weight_type="sampling" needs weights=, and one outcome in each row.')
    sample = replace(prepared.sample, weights=weights / weights.mean())
    return replace(prepared, sample=sample), weight_type


def _check_whole(weights: np.ndarray, name: str | None) -> None:
    fractional = weights[~is_whole(weights)]
    if len(fractional):
        raise DataError(
            f"The weights in {name or 'weights'!r} are not all whole numbers ({fractional[0]:g}), "
            'so they could mean two things. Pass weight_type="sampling" for survey or '
            'inverse-probability weights, or weight_type="frequency" if they count observations.'
        )
