"""The directions in which separated data let the coefficients run off, and what they settle."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mlogit_stats.core.arrays import Flags, Floats
from mlogit_stats.core.scaling import Scaling
from mlogit_stats.errors import DataError

_ROUNDING = 1e-7


@dataclass(frozen=True)
class Cone:
    """The likelihood rises to its limit along any z with walls·z > 0.

    A linear function of the coefficients has an infinite limit if it has one sign all over the
    cone, a finite limit if it is zero there, and otherwise no limit.
    """

    scaling: Scaling
    span: Floats  # equations × standardized columns × dimensions
    raw_span: Floats  # equations × raw columns × dimensions
    inside: Floats  # one direction strictly inside
    walls: Floats | None  # unit rows. They derive from rows of data, so a saved fit may lack them
    signs: Floats  # equations × raw columns: each coefficient's own `limit_signs`
    settled: Floats  # outcomes × margins: the number of rows whose margin is infinite

    @property
    def direction(self) -> Floats:
        """Equations × standardized columns."""
        return self.span @ self.inside


def limit_signs(functions: Floats, inside: Floats, walls: Floats | None) -> Floats:
    """For each row, a function on the cone: 0 if it is zero, ±1 if it has one sign, else NaN."""
    lengths = np.linalg.norm(functions, axis=1)
    moving = np.flatnonzero(lengths)
    signs = np.zeros(len(functions))
    if not len(moving):
        return signs
    units = functions[moving] / lengths[moving, None]
    signs[moving] = np.where(units @ inside < 0, -1.0, 1.0)
    if len(inside) > 1:
        if walls is None:
            raise DataError(
                "This fit is separated, and its limit here depends on rows of the data, which "
                "were not saved. Save it with data=True."
            )
        units *= signs[moving, None]
        signs[moving[~_Dual(inside, walls).contains(units)]] = np.nan
    return signs


class _Dual:
    """The functions that are nowhere negative on the cone: by Farkas' lemma, sums of walls."""

    def __init__(self, inside: Floats, walls: Floats) -> None:
        self.inside, self.walls = inside, walls
        self.working = walls[: 2 * len(inside)]  # few walls matter, and these grow to be those

    def contains(self, units: Floats) -> Flags:
        holds = np.zeros(len(units), dtype=bool)
        if len(units) > 100 * len(self.inside) < 20 * len(self.walls):
            holds = self._well_inside(units)
        holds[~holds] = self._exactly(units[~holds])
        return holds

    def _well_inside(self, units: Floats) -> Flags:
        """Those within a diamond whose corners are known to belong: most, in a narrow cone."""
        centre = units.mean(axis=0)
        if not centre @ self.inside > 0:
            return np.zeros(len(units), dtype=bool)
        heights = (units @ self.inside) / (centre @ self.inside)
        sideways = units - heights[:, None] * centre
        spreads, axes = np.linalg.eigh(sideways.T @ sideways)
        axes = axes[:, spreads > 1e-20 * len(units)].T
        axes = np.vstack([axes, -axes])

        ladder = 4.0 ** np.arange(-8, 3)
        corners = (ladder[:, None, None] * centre + axes).reshape(-1, len(centre))
        belong = self._exactly(corners / np.linalg.norm(corners, axis=1, keepdims=True))
        needed = np.where(belong.reshape(len(ladder), -1), ladder[:, None], 1e12).min(axis=0)
        return np.maximum(sideways @ axes.T, 0) @ needed < heights

    def _exactly(self, units: Floats) -> Flags:
        """Each least-squares problem yields a certificate, which may decide other rows as well."""
        holds = np.zeros(len(units), dtype=bool)
        undecided = np.arange(len(units))
        while len(undecided):
            rest = units[undecided]
            used, witness = self._certificate(rest[0])
            if witness is None:
                shares = rest @ np.linalg.pinv(used)
                decided = abs(np.maximum(shares, 0) @ used - rest).max(axis=1) < _ROUNDING
            else:
                decided = rest @ witness < -_ROUNDING
            decided[0] = True
            holds[undecided[decided]] = witness is None
            undecided = undecided[~decided]
        return holds

    def _certificate(self, unit: Floats) -> tuple[Floats, Floats | None]:
        """The walls that add up to it; or else a direction in the cone where it is negative."""
        while True:
            weights = _nearest_sum(self.working, unit)
            distance = np.linalg.norm(weights @ self.working - unit)
            if distance <= _ROUNDING:
                return self.working[weights > 0], None
            witness = (weights @ self.working - unit) / distance
            margins = self.walls @ witness
            crossed = np.flatnonzero(margins < min(-1e-9, 2 * (self.working @ witness).min()))
            if not len(crossed):
                return self.working[:0], witness
            worst = crossed[np.argsort(margins[crossed])[:3]]
            self.working = np.vstack([self.working, self.walls[worst]])


def _nearest_sum(walls: Floats, unit: Floats) -> Floats:
    """The non-negative weights of the walls whose sum is nearest to `unit`."""
    from scipy.optimize import lsq_linear, nnls

    # On dependent walls, which are usual here, the quick solver can fail or stop short.
    with suppress(RuntimeError, np.linalg.LinAlgError):
        weights = nnls(walls.T, unit)[0]
        slopes = walls @ (weights @ walls - unit)
        if slopes.min() > -1e-11 and abs(slopes @ weights) < 1e-11:
            return weights
    return lsq_linear(walls.T, unit, (0, np.inf), "bvls", tol=1e-13).x
