"""Columns that repeat earlier ones on the rows that inform an equation."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from mlogit_stats.core.arrays import Flags, Floats, Ints
from mlogit_stats.core.likelihood import Block
from mlogit_stats.core.pieces import Pieces
from mlogit_stats.core.scaling import Scaling, independent_rows


@dataclass(frozen=True)
class Alias:
    """A coefficient that the data cannot tell from earlier ones."""

    equation: int
    column: int
    relation: Floats  # over the raw columns: x·relation = 0 on the equation's rows, 1 at `column`


def null_space(gram: Floats) -> Floats:
    """An orthonormal basis, as columns, of the directions in which a Gram matrix vanishes."""
    diagonal = gram.diagonal()
    present = np.flatnonzero(diagonal > 1e-20 * diagonal.max(initial=0))
    lengths = np.sqrt(diagonal[present])
    order, rank = np.arange(len(present)), 0
    if len(present):
        unit = gram[present][:, present] / (lengths * lengths[:, None])
        factor, pivots, rank, _ = lapack.dpstrf(unit, tol=1e-11)
        order = pivots - 1
    if rank == len(gram):
        return gram[:, :0].copy()

    leading = present[order[:rank]]
    trailing = np.concatenate([present[order[rank:]], np.setdiff1d(range(len(gram)), present)])
    basis = np.zeros((len(gram), len(trailing)))
    basis[trailing.astype(int), np.arange(len(trailing))] = 1
    if 0 < rank < len(present):
        weights = solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
        rescale = lengths[order[rank:]] / lengths[order[:rank], None]
        basis[leading, : len(present) - rank] = -weights * rescale
    return np.linalg.qr(basis)[0] if basis.size else basis


def unseen_directions(blocks: Pieces[Block], reach: Flags) -> list[Floats]:
    """For each set of outcomes in `reach`, the null space of the rows that have one of them."""

    def grams(block: Block) -> Floats:
        return block.x.grams((reach[:, block.outcome] & (block.row_weights > 0)).astype(float))

    return [null_space(gram) for gram in blocks.total(grams)]


def find_aliases(
    scaling: Scaling, unseen: Floats, columns: Ints
) -> tuple[Ints, list[tuple[int, Floats]]]:
    """The columns to keep, and the others with their relations. Earlier columns win."""
    if scaling.rotation is None and not unseen.size:
        return columns, []
    vectors = scaling.inward[columns]
    vectors = vectors - (vectors @ unseen) @ unseen.T
    noise = scaling.noise
    kept, basis = independent_rows(vectors, noise[columns])

    triangle = basis @ vectors[kept].T
    aliased = []
    for position in sorted(set(range(len(columns))) - set(kept)):
        relation = np.zeros(len(noise))
        if kept:
            weights = solve_triangular(triangle, basis @ vectors[position])
            matters = abs(weights) * scaling.spread[columns[kept]] > noise[columns[position]]
            relation[columns[kept]] = -weights * matters
        relation[columns[position]] = 1
        aliased.append((int(columns[position]), relation))
    return columns[kept], aliased
