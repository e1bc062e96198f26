"""The directions in which separated data let the coefficients run off, and what they settle."""

from dataclasses import dataclass

import numpy as np

from mlogit_stats.core.arrays import Flags, Floats
from mlogit_stats.core.scaling import Scaling
from mlogit_stats.errors import DataError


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
    if len(moving):
        units = functions[moving] / lengths[moving, None]
        leaning = np.where(units @ inside < 0, -1.0, 1.0)
        signs[moving] = np.where(_never_negative(units * leaning[:, None], walls), leaning, np.nan)
    return signs


def _never_negative(units: Floats, walls: Floats | None) -> Flags:
    """By Farkas' lemma, whether each row is a non-negative sum of walls.

    Each least-squares problem yields a certificate that decides many other rows as well.
    """
    from scipy.optimize import nnls

    if units.shape[1] == 1:
        return np.ones(len(units), dtype=bool)
    if walls is None:
        raise DataError(
            "This fit is separated, and its limit here depends on rows of the data, which were "
            "not saved. Save it with data=True."
        )
    holds = np.zeros(len(units), dtype=bool)
    undecided = np.arange(len(units))
    while len(undecided):
        rest = units[undecided]
        weights, distance = nnls(walls.T, rest[0], maxiter=50 * len(walls) + 1000)
        if distance > 1e-7:
            witness = (weights @ walls - rest[0]) / distance  # in the cone, and against the row
            decided = rest @ witness < -1e-7
        else:
            used = walls[weights > 0]
            shares = rest @ np.linalg.pinv(used)
            decided = abs(np.maximum(shares, 0) @ used - rest).max(axis=1) < 1e-7
        decided[0] = True
        holds[undecided[decided]] = distance <= 1e-7
        undecided = undecided[~decided]
    return holds
