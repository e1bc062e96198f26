"""The design on a block of rows."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from mlogit_stats.core.arrays import Floats


@dataclass(frozen=True)
class Matrix:
    """Dense columns, the first of them all ones, and then sparse columns."""

    dense: Floats  # columns × rows, so that every operation runs along a long axis
    sparse: csr_array | None = None  # rows × columns: the dummies of many-level predictors
