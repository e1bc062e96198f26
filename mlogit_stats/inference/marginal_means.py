"""Adjusted probabilities over a reference grid, as in R's emmeans, and their contrasts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.pieces import LocalPieces
from mlogit_stats.errors import DataError, check_choice, strict_keywords
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.inference.estimates_table import EstimatesTable, by_outcome
from mlogit_stats.inference.intervals import summarize_probabilities
from mlogit_stats.inference.multiplicity import METHODS, adjusted
from mlogit_stats.inference.probabilities import Averages, Setting, mean_rows
from mlogit_stats.inference.quantity import summarize
from mlogit_stats.inference.variables import as_names, check_variables, describe, given_values

MOST_GRID_ROWS = 2_000_000
MOST_PAIRS = 20_000


@dataclass(frozen=True)
class Grid:
    """Cells of some variables, each a row of `cells`, and the mean probabilities in each."""

    cells: pd.DataFrame
    means: Averages


def _product(values: Mapping[str, list[Any]]) -> dict[str, Any]:
    """Every combination, the last variable varying fastest."""
    rest, columns = np.arange(math.prod(map(len, values.values()))), {}
    for name in reversed(list(values)):
        rest, codes = np.divmod(rest, len(values[name]))
        columns[name] = pd.Index(values[name]).take(codes)
    return {name: columns[name] for name in values}


def reference_grid(fit: Fit, shown: list[str], at: Mapping[str, Any], on_link: bool) -> Grid:
    design = fit.spec.design
    check_variables(design, shown)
    values = given_values(design, at)
    unset = [v for name, v in design.variables.items() if name not in values]
    values |= {v.name: list(v.levels) for v in unset if v.levels is not None}
    if len(values) < len(design.variables):
        for name, spread in describe(design, fit.observations.chunks)[0].items():
            values.setdefault(
                name, [spread.low, spread.high] if spread.two_valued else [spread.mean]
            )

    if (size := math.prod(map(len, values.values()))) > MOST_GRID_ROWS:
        raise DataError(
            f"The predictors' levels make {size:,} combinations, and the limit is "
            f"{MOST_GRID_ROWS:,}. Fix some with at=, or use get_margeff()."
        )
    cells = pd.DataFrame(_product({name: values[name] for name in shown}))
    sample, complete = design.read(_product({name: values[name] for name in [*shown, *values]}))
    if not complete.all():
        raise DataError("The formula has no value at some points of the grid. Check at=.")
    per_cell = size // len(cells)

    def settings(_: None) -> Iterator[Setting]:
        weights = np.full(per_cell, 1 / per_cell)
        for start in range(0, size, per_cell):
            yield Setting(design.matrix(sample.take(slice(start, start + per_cell))), weights)

    pieces: Any = LocalPieces([None], settings)
    return Grid(
        cells,
        Averages(fit.spec.family, mean_rows(pieces) if on_link else pieces, np.eye(len(cells))),
    )


class MarginalMeans(EstimatesTable):
    """Adjusted probabilities. Their intervals are found on the scale of log odds."""

    def __init__(self, fit: Fit, grid: Grid) -> None:
        self._fit, self._grid = fit, grid
        labels = dict(grid.cells.items())
        super().__init__(
            lambda alpha: by_outcome(
                fit.spec, labels, summarize_probabilities(fit, grid.means, alpha)
            )
        )

    @strict_keywords
    def pairs(self, adjust: str = "tukey", alpha: float = 0.05) -> pd.DataFrame:
        """The differences in probability between every two levels, earlier minus later.

        Parameters
        ----------
        adjust : {"tukey", "holm", "bonferroni", "sidak", "fdr", "none"}
            The adjustment of p-values and intervals, within each outcome and `by` group. With
            "holm" and "fdr" the intervals are Bonferroni's. A posterior is not adjusted.
        alpha : float
            0.05 gives 95% intervals.
        """
        check_choice("adjust", adjust, METHODS)
        fit, cells = self._fit, self._grid.cells
        levels = cells.iloc[:, -1].unique()
        n_groups = len(cells) // len(levels)
        if not 0 < n_groups * math.comb(len(levels), 2) <= MOST_PAIRS:
            raise DataError(
                f"pairs() compares from 1 to {MOST_PAIRS:,} pairs, and {cells.columns[-1]!r} has "
                f"{len(levels):,} values here. Choose them with at=."
            )
        first, second = np.array(list(combinations(range(len(levels)), 2))).T
        differences = np.kron(
            np.eye(n_groups), np.eye(len(levels))[first] - np.eye(len(levels))[second]
        )
        values = summarize(fit, replace(self._grid.means, combine=differences), alpha)
        if fit.draws is None:
            shape = (n_groups, len(first), -1)
            values |= adjusted(values, shape, len(levels), adjust, alpha, fit.covariance.df)

        groups = cells.iloc[:: len(levels), :-1]
        labels: dict[str, Floats | list[str]] = {
            name: column.repeat(len(first)) for name, column in groups.items()
        }
        names = [f"{levels[a]} - {levels[b]}" for a, b in zip(first, second, strict=True)]
        return by_outcome(fit.spec, labels | {"contrast": names * n_groups}, values)


def marginal_means(
    fit: Fit, variable: str, by: str | list[str] | None, at: Mapping[str, Any], average: str | None
) -> MarginalMeans:
    average = average or ("link" if fit.spec.scheme.binary else "prob")
    check_choice("average", average, ("prob", "link"))
    shown = [name for name in as_names(by) if name != variable] + [variable]
    return MarginalMeans(fit, reference_grid(fit, shown, at, average == "link"))
