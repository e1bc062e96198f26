"""Effects of variables on probabilities: slopes for metric ones, contrasts for nominal ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.pieces import Pieces
from mlogit_stats.errors import DataError
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.fitting.observations import in_chunks
from mlogit_stats.formula import Design, Sample
from mlogit_stats.formula.nudging import nudged
from mlogit_stats.inference.chain_rule import ChainRule, PredictorSlopes, own_columns
from mlogit_stats.inference.estimates_table import EstimatesTable, by_outcome
from mlogit_stats.inference.probabilities import Averages, Setting, mean_rows
from mlogit_stats.inference.quantity import Quantity, Remembered, summarize
from mlogit_stats.inference.variables import (
    Spread,
    as_names,
    check_variables,
    describe,
    given_values,
    row_weights,
)

_STEP = 2e-6  # of a variable's range; rounding and truncation then both stay near 1e-9


@dataclass(frozen=True)
class _Slope:
    variable: str
    step: float

    contrasts = ("slope",)
    combine = np.array([[-1.0, 1.0]])

    def settings(self, design: Design, sample: Sample, weights: Floats) -> Iterator[Setting]:
        *sides, distance = nudged(design, sample, self.variable, self.step)
        return (Setting(design.matrix(side), weights / distance) for side in sides)


@dataclass(frozen=True)
class _Changes:
    """From the first level to each other: of a variable, or of a factor such as cut(x, 3)."""

    variable: str
    levels: tuple[Any, ...]
    factor: str | None = None

    @property
    def contrasts(self) -> tuple[str, ...]:
        return tuple(f"{level} - {self.levels[0]}" for level in self.levels[1:])

    @property
    def combine(self) -> Floats:
        levels = np.eye(len(self.levels))
        return levels[1:] - levels[0]

    def settings(self, design: Design, sample: Sample, weights: Floats) -> Iterator[Setting]:
        for code, level in enumerate(self.levels):
            if self.factor is None:
                changed = design.assign(sample, {self.variable: level})
            else:
                codes = np.full(len(sample), code, dtype=np.int32)
                changed = replace(sample, factors=sample.factors | {self.factor: codes})
            yield Setting(design.matrix(changed), weights)


def _effects(fit: Fit, spreads: Mapping[str, Spread]) -> list[_Slope | _Changes]:
    design = fit.spec.design
    used = dict.fromkeys(f for side in fit.spec.sides for term in side.terms for f in term.factors)
    effects: list[_Slope | _Changes] = []
    for factor in (design.factors[name] for name in used):
        for name in factor.variables:
            if (levels := design.variables[name].levels) is not None:
                effects.append(_Changes(name, levels))
            elif factor.levels is None:
                effects.append(_Slope(name, _STEP * (spreads[name].high - spreads[name].low or 1)))
            else:
                label = name if len(factor.variables) == 1 else factor.name
                effects.append(_Changes(label, factor.levels, factor.name))
    return list(dict.fromkeys(effects))


def _steps_with_separation(fit: Fit) -> set[str]:
    """Metric variables with an infinite coefficient: a probability jumps there, with no slope."""
    cone, design = fit.estimate.cone, fit.spec.design
    if cone is None:
        return set()
    columns = np.flatnonzero((cone.signs != 0).any(axis=0))
    factors = (design.factors[part.factor] for c in columns for part in design.columns[c].parts)
    return {name for factor in factors if factor.levels is None for name in factor.variables}


def _chained(fit: Fit, effects: list[_Slope | _Changes]) -> dict[_Slope | _Changes, int]:
    """The slopes that are quicker by the chain rule, with their variables' columns."""
    if fit.estimate.cone is not None or fit.estimate.aliases or fit.spec.scheme.guessing is True:
        return {}  # these have limits or bounds, which a shifted predictor knows nothing of
    columns = own_columns(fit.spec.design)
    found = {effect: columns[effect.variable] for effect in effects if effect.variable in columns}
    return found if len(found) >= fit.spec.family.n_equations else {}


def _groups(fit: Fit, by: list[str]) -> Iterator[tuple[dict[str, Any], Pieces[Sample]]]:
    observations = fit.observations
    if not by:
        yield {}, observations.merged_chunks
        return
    sample = observations.sample
    keys = pd.DataFrame({n: sample.columns.get(n, observations.column(n)) for n in by})
    for name in keys.columns[keys.isna().any()]:
        raise DataError(f"by={name!r} is missing in some of the rows that were fitted.")
    for key, group in keys.groupby(by, observed=True):
        yield dict(zip(by, key, strict=True)), in_chunks(fit.spec, sample.take(group.index.values))


def _settings(
    design: Design, effects: list[Any], at: dict[str, Any], total: float, rows: Sample
) -> Iterator[Setting]:
    weights, rows = row_weights(rows) / total, design.assign(rows, at) if at else rows
    for effect in effects:
        yield from effect.settings(design, rows, weights)


def get_margeff(
    fit: Fit,
    at: str | Mapping[str, Any],
    by: str | list[str] | None,
    variables: str | list[str] | None,
) -> EstimatesTable:
    spec, design = fit.spec, fit.spec.design
    if not (isinstance(at, Mapping) or at in ("overall", "mean")):
        raise ValueError(f'at must be "overall", "mean" or a dict of values, not {at!r}.')
    values = given_values(design, at) if isinstance(at, Mapping) else {}
    check_variables(design, as_names(variables))
    whole = describe(design, fit.observations.merged_chunks)
    effects = [
        effect
        for effect in _effects(fit, whole[0])
        if variables is None or effect.variable in as_names(variables)
    ]
    if not effects:
        raise DataError("There is no predictor whose effect could be found.")
    rows = [(effect, contrast) for effect in effects for contrast in effect.contrasts]
    chained = _chained(fit, effects)
    averaged: list[Any] = [PredictorSlopes(spec.family.n_equations)] if chained else []
    averaged += [effect for effect in effects if effect not in chained]
    combine = block_diag(*(effect.combine for effect in averaged))
    if jumping := _steps_with_separation(fit):
        combine[[isinstance(e, _Slope) and e.variable in jumping for e, _ in rows]] = np.nan
    names = {"variable": [e.variable for e, _ in rows], "contrast": [c for _, c in rows]}

    tables = []
    for group, chunks in _groups(fit, as_names(by)):
        spreads, total = describe(design, chunks) if group else whole
        for point in product(*values.values()):
            where = dict(zip(values, point, strict=True))
            setting = {name: each.mean for name, each in spreads.items()} if at == "mean" else where
            settings: Any = chunks.map(partial(_settings, design, averaged, setting, total))
            settings = mean_rows(settings) if at == "mean" else settings
            quantity: Quantity = Averages(spec.family, settings, combine)
            if chained:
                columns = np.array([chained.get(effect, -1) for effect, _ in rows])
                quantity = ChainRule(quantity, columns, len(spec.labels))
            labels = {
                f"{name}_" if name in names else name: [value] * len(rows)
                for name, value in (group | where).items()
            }
            tables.append((labels | names, Remembered(quantity)))

    def frame_for(alpha: float) -> pd.DataFrame:
        frames = [by_outcome(spec, labels, summarize(fit, q, alpha)) for labels, q in tables]
        return pd.concat(frames, ignore_index=True)

    return EstimatesTable(frame_for)
