"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # float64; NumPy's stubs lose track of that through most operations
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
