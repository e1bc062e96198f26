"""The object that predictions, effects and marginal means come back as."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mlogit_stats.core.arrays import Floats
from mlogit_stats.fitting.specification import Specification


class EstimatesTable:
    """Estimates with their errors and intervals. It prints as its `summary_frame`."""

    def __init__(self, frame_for: Callable[[float], pd.DataFrame]) -> None:
        self._frame_for = cache(frame_for)
        self._frame_for(0.05)  # a fault shows at the call that caused it

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each estimate; `alpha` = 0.05 gives 95% intervals."""
        return self._frame_for(alpha).copy()

    def __repr__(self) -> str:
        return repr(self.summary_frame())

    def _repr_html_(self) -> str | None:
        return self.summary_frame()._repr_html_()


def by_outcome(
    spec: Specification, labels: Mapping[str, Any], values: Mapping[str, Floats]
) -> pd.DataFrame:
    """A long table from values that run through the outcomes for each labelled row."""
    return long_table(
        spec, labels, {name: only_shown(spec, v).ravel() for name, v in values.items()}
    )


def only_shown(spec: Specification, values: Floats) -> Floats:
    """Rows × the outcomes that are reported, from values that run through them all."""
    shown = spec.shown_outcomes
    return values.reshape(-1, len(spec.labels))[:, shown[0] : shown[-1] + 1]


def long_table(
    spec: Specification, labels: Mapping[str, Any], numbers: Mapping[str, Floats]
) -> pd.DataFrame:
    """As `by_outcome`, from the values of the outcomes that are reported."""
    shown = spec.shown_outcomes
    n_rows = len(numbers["estimate"]) // len(shown)
    taken = {"outcome", *numbers}
    columns = {
        # A variable may well be called "outcome" or "estimate".
        f"{name}_" if name in taken else name: pd.Index(column).repeat(len(shown))
        for name, column in labels.items()
    }
    columns["outcome"] = pd.Index(spec.labels).take(np.tile(shown, n_rows))
    return pd.DataFrame({**columns, **numbers}, copy=False)
