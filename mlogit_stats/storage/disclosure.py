"""A fit without its rows, and without anything from which one could be read back."""

from dataclasses import replace
from functools import partial

import numpy as np

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.cone import Cone
from mlogit_stats.core.likelihood import TIE
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.fitting.specification import Specification
from mlogit_stats.fitting.trials import to_block
from mlogit_stats.formula import Design, Sample

_FEWEST_ROWS_PER_LABEL = 5


def without_rows(fit: Fit) -> Fit:
    if fit.kept_observations is None:
        return fit
    design, cone = fit.spec.design, fit.estimate.cone
    if cone is not None:
        cone = replace(cone, walls=_harmless_walls(cone, fit))
    given = fit.covariance.options
    options = {name: given[name] for name in given if np.isscalar(given[name])}
    return replace(
        fit,
        spec=replace(fit.spec, design=_without_identifiers(design, fit.facts.n_rows)),
        estimate=replace(fit.estimate, cone=cone, information=None),
        covariance=replace(fit.covariance, options=options),
        kept_observations=None,
    )


def _without_identifiers(design: Design, n_rows: int) -> Design:
    """Forget the labels of text such as addresses, where the model uses only a function of it."""
    variables = dict(design.variables)
    for name, variable in design.variables.items():
        count = len(variable.levels or ())
        estimated = (len(f.levels or ()) for f in design.factors.values() if name in f.variables)
        if count > max(n_rows / _FEWEST_ROWS_PER_LABEL, *estimated):
            variables[name] = replace(variable, levels=None, open_ended=True)
    if variables == design.variables:
        return design
    return Design(design.outlines, design.factors, variables, design.functions, design.layout)


def _harmless_walls(cone: Cone, fit: Fit) -> Floats | None:
    """A wall is a row's values in the diverging columns, so it is kept only if that is no row."""
    if cone.walls is None or len(cone.inside) == 1:  # a single direction needs none
        return None
    design = fit.spec.design
    diverging = np.flatnonzero(cone.raw_span.any(axis=(0, 2)))
    parts = {part for column in diverging for part in design.columns[column].parts}
    if all(design.factors[part.factor].levels is not None for part in parts):
        return cone.walls  # they tell only which cells are occupied
    if np.count_nonzero(diverging) == 1 and len(parts) == 1:
        return _walls_at_ends(cone, fit, int(diverging[-1]))
    return None


def _walls_at_ends(cone: Cone, fit: Fit, column: int) -> Floats:
    """On one column, the walls at the ends of each outcome's range imply all the others."""
    family = fit.spec.family
    ends = fit.observations.chunks.collect(partial(_ends, fit.spec, column))
    low, high = np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]
    outcomes, margins = np.nonzero(family.sides)
    gains = family.margins[margins] * family.sides[outcomes, margins, None]
    level, slope = gains @ cone.raw_span[:, 0], gains @ cone.raw_span[:, column]
    walls = np.vstack([level + slope * end[outcomes, None] for end in (low, high)])
    walls = walls[walls @ cone.inside > TIE]
    return walls / np.linalg.norm(walls, axis=1, keepdims=True)


def _ends(spec: Specification, column: int, chunk: Sample) -> Floats:
    """Each outcome's least value of a column, above its greatest."""
    block = to_block(spec.design, chunk)
    (values,) = block.x.times(np.eye(1, len(spec.design.columns), column))
    ends = np.full((2, len(spec.labels)), [[np.inf], [-np.inf]])
    np.minimum.at(ends[0], block.outcome, values)
    np.maximum.at(ends[1], block.outcome, values)
    return ends
