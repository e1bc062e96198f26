"""The `subset` and `weights` arguments."""

from typing import Any

import numpy as np
import pandas as pd

from mlogit_stats.core.arrays import Flags, Floats, Ints
from mlogit_stats.errors import DataError, listing
from mlogit_stats.formula.factors import Screen
from mlogit_stats.formula.frames import Frame, as_column
from mlogit_stats.formula.values import as_numbers, convert, is_text, labels_of


def subset_rows(frame: Frame, subset: Any) -> Ints | None:
    """Positions from flags or from index labels, as statsmodels takes them. None is all."""
    if subset is None:
        return None
    given = frame.raw(subset) if isinstance(subset, str) else as_column(subset, "subset")
    if pd.api.types.infer_dtype(given) == "boolean":
        flags = as_numbers(convert(frame.aligned(subset, "subset"))[0])
        return np.flatnonzero(flags == 1)
    labels = pd.Index(list(given) if given.dtype == object else given)
    if isinstance(subset, str) or (len(labels) == len(frame) > 2 and labels.isin([0, 1]).all()):
        raise DataError("subset takes True and False, or index labels. Use .astype(bool).")
    if not (known := labels.isin(frame.index)).all():
        raise DataError(f"subset has labels that are not in the index: {listing(labels[~known])}.")
    if not frame.index.is_unique:
        return np.flatnonzero(frame.index.isin(labels))
    return frame.index.get_indexer(labels)


def weights_name(weights: Any) -> str | None:
    if weights is None or isinstance(weights, str):
        return weights
    name = getattr(weights, "name", None)
    return name if isinstance(name, str) and name else "weights"


def read_weights(
    frame: Frame, weights: Any, rows: Ints | None, screen: Screen, used: Flags
) -> Floats:
    """The weights on the subset's rows. Those of rows that are `used` must be valid."""
    column, name = frame.aligned(weights, "weights"), weights_name(weights)
    values, _ = convert(column if rows is None else column.take(rows))
    if is_text(values):
        raise DataError(
            f"The weights {name!r} must be numbers, not text like {listing(labels_of(values), 3)}."
        )
    numbers = as_numbers(values)
    if (wrong := ~(np.isfinite(numbers) & (numbers >= 0)) & used).any():
        raise DataError(
            f"The weights {name!r} must be finite and not negative, but row {screen.row(wrong)} "
            f"has {numbers[wrong][0]:g}. Correct it, or give it weight 0 to leave the row out."
        )
    return numbers
