"""The finite values of one column, as the statistics that transforms learn from them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.pieces import LocalPieces, Pieces
from mlogit_stats.errors import DataError
from mlogit_stats.formula.values import as_numbers

_SKETCH = 4096  # order statistics that each piece reports, to bracket a quantile


def finite(x: Any) -> Floats:
    x = as_numbers(x)
    if x.ndim != 1:
        raise ValueError("it takes one column")
    flags = np.isfinite(x)
    return x if flags.all() else x[flags]


def observed(x: Any) -> "Observed":
    return x if isinstance(x, Observed) else _AtHand(finite(x))


class Observed:
    """Values in pieces, which are never put together."""

    def __init__(self, pieces: Pieces[Floats]) -> None:
        self._pieces = pieces
        counts, sums, lows, highs = np.array(
            pieces.collect(
                lambda x: (len(x), x.sum(), x.min(initial=np.inf), x.max(initial=-np.inf))
            )
        ).T
        if not counts.any():
            raise DataError("There are no values: all are missing.")
        self.count, self.sum = int(counts.sum()), float(sums.sum())
        self.min, self.max, self.mean = float(lows.min()), float(highs.max()), self.sum / self.count

    def total(self, function: Callable[[Floats], Any]) -> Any:
        return self._pieces.total(function)

    def squares(self, center: float) -> float:
        return float(self.total(lambda x: np.square(x - center).sum()))

    @cached_property
    def var(self) -> float:
        return self.squares(self.mean) / (self.count - 1) if self.count > 1 else np.nan

    def distinct(self, most: int) -> Floats:
        """The distinct values in order; if there are more than `most`, over `most` of them."""

        def some(x: Floats) -> Floats:
            early = np.unique(x[: 1000 + most])
            return (early if len(early) > most else np.unique(x))[: most + 1]

        return np.unique(np.concatenate(self._pieces.collect(some)))

    def within(self, lower: float, upper: float) -> "Observed":
        if lower <= self.min and self.max <= upper:
            return self
        return Observed(self._pieces.map(lambda x: x[(x >= lower) & (x <= upper)]))

    def quantile(self, probs: Any) -> Any:
        """R's default quantiles, exactly: one pass brackets each, and one counts inside that."""
        places = (self.count - 1) * np.ravel(probs)
        if not ((places >= 0) & (places <= self.count - 1)).all():
            raise ValueError("probabilities must be from 0 to 1")
        lows, highs = self._brackets(places)

        def inside(x: Floats) -> list[tuple[int, Floats, np.ndarray]]:
            return [
                (int((x < low).sum()), *np.unique(x[(x >= low) & (x <= high)], return_counts=True))
                for low, high in zip(lows, highs, strict=True)
            ]

        quantiles = []
        for place, parts in zip(
            places, zip(*self._pieces.collect(inside), strict=True), strict=True
        ):
            below, values, counts = zip(*parts, strict=True)
            order = np.argsort(found := np.concatenate(values))
            ends = sum(below) + np.cumsum(np.concatenate(counts)[order])
            left, right = found[order][
                np.searchsorted(ends, [np.floor(place), np.ceil(place)], "right")
            ]
            quantiles.append(left + (right - left) * (place % 1))
        return np.reshape(quantiles, np.shape(probs))[()]

    def _brackets(self, ranks: Floats) -> tuple[Floats, Floats]:
        def sketch(x: Floats) -> tuple[Floats, int]:
            step = len(x) // _SKETCH + 1
            return np.sort(x)[::step], step

        values, steps = zip(*self._pieces.collect(sketch), strict=True)
        order = np.argsort(merged := np.concatenate(values))
        # A sketched value's rank is known to within one step of each piece.
        rough, slack = np.cumsum(np.repeat(steps, list(map(len, values)))[order]), sum(steps) + 2
        padded = np.concatenate([[-np.inf], merged[order], [np.inf]])
        return padded[np.searchsorted(rough, ranks - slack)], padded[
            np.searchsorted(rough, ranks + slack) + 1
        ]


class _AtHand(Observed):
    def __init__(self, values: Floats) -> None:
        super().__init__(LocalPieces([values]))
        self._values = values

    def quantile(self, probs: Any) -> Any:
        return np.quantile(self._values, probs)
