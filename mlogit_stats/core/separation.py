"""Exact detection of separation, by linear programming.

Each row has margins that its outcome gains from. Data are separated if some direction of the
coefficients lowers none of them and raises at least one: along it the likelihood never falls.
The programs see only the margins that earlier solutions violated, so they stay small.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlogit_stats.core.aliasing import null_space
from mlogit_stats.core.arrays import Flags, Floats
from mlogit_stats.core.cone import Cone, limit_signs
from mlogit_stats.core.coordinates import Coordinates
from mlogit_stats.core.family import Family
from mlogit_stats.core.likelihood import TIE, Block, assemble
from mlogit_stats.core.pieces import Pieces
from mlogit_stats.core.scaling import Scaling

_SUSPECT_MARGIN = 5.0  # log odds; a margin that is running off has passed this when we look
_MOST_WALL_NUMBERS = 2_000_000


class _Margins:
    """The margins in each row's favour, held as slots × rows; unused slots are zero."""

    def __init__(self, family: Family) -> None:
        self.family = family
        n_slots = (family.sides != 0).sum(axis=1).max()
        self.which = np.argsort(family.sides == 0, axis=1, kind="stable")[:, :n_slots]
        sides = np.take_along_axis(family.sides, self.which, axis=1)
        self.contrasts = family.margins[self.which] * sides[..., None]  # outcome, slot, equation

    def _by_outcome(self, tables: Floats, block: Block, values: np.ndarray) -> Floats:
        """Each row of `values` times its outcome's table; rows without weight give zero."""
        result = np.zeros((tables.shape[1], block.x.n_rows))
        counted = block.row_weights > 0
        for outcome, table in enumerate(tables):
            rows = np.flatnonzero((block.outcome == outcome) & counted)
            result[:, rows] = table @ values[:, rows]
        return result

    def values(self, block: Block, coef: Floats) -> Floats:
        shape = (self.family.n_equations, -1)
        return self._by_outcome(self.contrasts, block, block.x.times(coef.reshape(shape)))

    def gradient(self, block: Block, chosen: Flags) -> Floats:
        """The sum of the chosen margins' gradients."""
        return block.x.sums(self._by_outcome(self.contrasts.swapaxes(1, 2), block, chosen)).ravel()

    def grams(self, block: Block, chosen: Flags) -> Floats:
        first, second = self.family.pairs
        products = self.contrasts[..., first] * self.contrasts[..., second]
        return block.x.grams(self._by_outcome(products.swapaxes(1, 2), block, chosen))

    def smallest(
        self, block: Block, values: Floats, chosen: Flags, most: int, span: Floats
    ) -> Floats:
        """The gradients, within `span`, of `most` distinct chosen margins with the least values."""
        slots, rows = np.nonzero(chosen)
        irregular = span @ np.random.default_rng(0).normal(size=span.shape[1])
        fingerprints = self.values(block, irregular)[slots, rows].round(11)
        distinct = np.unique(fingerprints, return_index=True)[1]
        least = distinct[np.argsort(values[slots, rows][distinct])[:most]]
        slots, rows = slots[least], rows[least]
        x, contrasts = block.x.take(rows), self.contrasts[block.outcome[rows], slots]
        by_equation = span.reshape(self.family.n_equations, -1, span.shape[1])
        parts = (x.times(part.T) * contrasts[:, e] for e, part in enumerate(by_equation))
        return sum(parts, np.zeros((span.shape[1], len(rows)))).T


@dataclass(frozen=True)
class Separation:
    """The search for directions of divergence among the free coefficients of one fit."""

    family: Family
    blocks: Pieces[Block]
    scaling: Scaling
    coordinates: Coordinates

    def find(self, stalled_at: Floats | None = None) -> tuple[Cone, Floats] | None:
        """The cone, and its orthonormal span in the solver's coordinates; None without one.

        Given the point at which a fit stalled, it looks only among the directions that leave
        the modest margins there alone: far quicker, never a false alarm, but it may miss some.
        """
        margins, internal = _Margins(self.family), self.coordinates.internal
        if stalled_at is None:
            search = np.eye(internal.size)
        else:
            coef = internal.at(stalled_at)
            search = self._flat(margins, lambda b: margins.values(b, coef) < _SUSPECT_MARGIN)
        if not search.size:
            return None

        lifted = internal.lift(search)
        found = self._widest_direction(margins, lifted)
        if found is None:
            return None
        direction = lifted @ found
        flat = self._flat(margins, lambda block: margins.values(block, direction) <= TIE)
        if not flat.size:
            return None
        return self._cone(margins, flat, flat.T @ (search @ found)), flat

    def _flat(self, margins: _Margins, chosen: Callable[[Block], Flags]) -> Floats:
        """The directions that change none of the chosen margins."""
        grams = self.blocks.total(lambda block: margins.grams(block, chosen(block)))
        gram = assemble(self.family.pairs, grams)
        # An equation without margins, such as a guessing share's, cannot run off.
        bounded = np.flatnonzero(np.repeat(~self.family.margins.any(axis=0), grams.shape[1]))
        gram[bounded, bounded] = 1
        internal = self.coordinates.internal
        if internal.axes.ndim == 1:
            return null_space(internal.lower_both(gram))
        # Rotating the Gram matrix would turn its exact zeros into rounding, so intersect instead.
        flat = null_space(gram)
        _, distances, turns = np.linalg.svd(flat - internal.lift(internal.lower(flat)), False)
        return internal.lower(flat @ turns[distances < TIE].T)

    def _widest_direction(self, margins: _Margins, span: Floats) -> Floats | None:
        """A direction within `span` that raises every margin that any direction can."""
        size = span.shape[1]
        found, cuts, n_raised = np.zeros(size), np.empty((0, size)), 0
        while True:
            so_far = span @ found

            def unraised(block: Block, so_far: Floats = so_far) -> tuple[Floats, int]:
                raised = margins.values(block, so_far) > 10 * TIE
                return margins.gradient(block, ~raised), int(raised.sum())

            gain, count = self.blocks.total(unraised)
            if found.any() and count <= n_raised:
                return found if count else None
            n_raised, gain = count, gain @ span
            step, cuts = self._best_feasible(margins, span, gain, cuts)
            if gain @ step <= 10 * TIE:
                return found if count else None
            found = found + step

    def _best_feasible(
        self, margins: _Margins, span: Floats, gain: Floats, cuts: Floats
    ) -> tuple[Floats, Floats]:
        """Maximize gain·z over |z| ≤ 1 with no margin lowered, adding constraints as needed."""
        from scipy.optimize import linprog

        options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        costs, most = -gain / max(abs(gain).max(), TIE), 4 * len(gain) + 100
        while True:
            step = linprog(costs, -cuts, np.zeros(len(cuts)), bounds=(-1, 1), options=options).x
            if step is None:
                return np.zeros(len(gain)), cuts
            direction = span @ step

            def violated(block: Block, direction: Floats = direction) -> Floats:
                values = margins.values(block, direction)
                return margins.smallest(block, values, values < -TIE / 10, most, span)

            worst = np.vstack(self.blocks.collect(violated))
            worst = _distinct(worst[np.argsort(worst @ step)[:most]])
            widened = _distinct(np.vstack([cuts, worst]))
            if len(widened) == len(cuts):
                return step, cuts
            cuts = widened

    def _cone(self, margins: _Margins, flat: Floats, inside: Floats) -> Cone:
        span = self.coordinates.internal.lift(flat)
        direction, most = span @ inside, _MOST_WALL_NUMBERS // len(inside)

        def raised_margins(block: Block) -> tuple[Floats, Floats]:
            values = margins.values(block, direction)
            raised = values > TIE
            settled = np.zeros(margins.family.sides.shape)
            slots, rows = np.nonzero(raised)
            outcomes = block.outcome[rows]
            np.add.at(settled, (outcomes, margins.which[outcomes, slots]), block.row_weights[rows])
            walls = margins.smallest(block, values, raised, most // 8, span)
            return walls, settled

        parts, counts = zip(*self.blocks.collect(raised_margins), strict=True)
        walls = np.vstack(parts)
        walls = _distinct(walls / np.linalg.norm(walls, axis=1, keepdims=True))
        walls = walls[np.argsort(walls @ inside)[:most]]

        raw = self.coordinates.raw_directions(flat)
        raw[np.linalg.norm(raw, axis=1) <= 1e-7 * self.coordinates.raw_lengths()] = 0
        shape = (self.family.n_equations, -1, len(inside))
        signs = limit_signs(raw, inside, walls).reshape(shape[:2])
        return Cone(
            self.scaling,
            span.reshape(shape),
            raw.reshape(shape),
            inside,
            walls,
            signs,
            np.sum(counts, axis=0),
        )


def _distinct(rows: Floats) -> Floats:
    return rows[np.unique(rows.round(11), axis=0, return_index=True)[1]]
