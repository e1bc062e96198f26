"""A fit without its rows, and without anything from which one could be read back."""

from dataclasses import replace

import numpy as np

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.cone import Cone, limit_signs
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.formula import Design

_FEWEST_ROWS_PER_LABEL = 5


def without_rows(fit: Fit) -> Fit:
    if fit.kept_observations is None:
        return fit
    design, cone = fit.spec.design, fit.estimate.cone
    if cone is not None:
        cone = replace(cone, walls=_harmless_walls(cone, design))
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


def _harmless_walls(cone: Cone, design: Design) -> Floats | None:
    """A wall is a row's values in the diverging columns, so it is kept only if that is no row."""
    if cone.walls is None or len(cone.inside) == 1:  # a single direction needs none
        return None
    diverging = np.flatnonzero(cone.raw_span.any(axis=(0, 2)))
    parts = {part for column in diverging for part in design.columns[column].parts}
    if all(design.factors[part.factor].levels is not None for part in parts):
        return cone.walls  # they tell only which cells are occupied
    if np.count_nonzero(diverging) == 1 and len(parts) == 1:
        return _thresholds(cone.walls, cone.inside)
    return None


def _thresholds(walls: Floats, inside: Floats) -> Floats:
    """The walls that the others do not imply: on one column, the ends of the outcomes' ranges."""
    from scipy.optimize import nnls

    # These are points in a plane, and the walls wanted are the corners of their hull.
    points = walls / (walls @ inside)[:, None]
    corners = points[[np.linalg.norm(points, axis=1).argmax()]]
    while len(points := points[limit_signs(points, inside, corners) != 1]):
        towards_hull = nnls(corners.T, points[0])[0] @ corners - points[0]
        farthest = (points @ towards_hull).argmin()
        corners, points = np.vstack([corners, points[farthest]]), np.delete(points, farthest, 0)
    for place in reversed(range(len(corners))):  # a tie may have picked the middle of an edge
        others = np.delete(corners, place, 0)
        if len(others) and limit_signs(corners[[place]], inside, others)[0] == 1:
            corners = others
    return corners / np.linalg.norm(corners, axis=1, keepdims=True)
