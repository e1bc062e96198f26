"""Progress bars for long work."""

import sys
from collections.abc import Iterable
from typing import Any


def progress(description: str, steps: Iterable[Any] | None = None, total: int | None = None) -> Any:
    """A tqdm bar that shows only in a terminal or a notebook, and only after half a second.

    Use it in a ``with`` block, so that Ctrl-C leaves no bar behind.
    """
    from tqdm import tqdm

    hidden = False if "ipykernel" in sys.modules else None  # None: unless stderr is a terminal
    return tqdm(steps, description, total, leave=False, delay=0.5, disable=hidden)
