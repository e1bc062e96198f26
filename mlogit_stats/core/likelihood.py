"""The log-likelihood of a family on blocks of rows, with its score and information."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.family import Family, RowDerivatives, Want
from mlogit_stats.core.matrix import Matrix
from mlogit_stats.core.pieces import Pieces

TIE = 1e-8  # a margin below this, along a unit direction on standardized columns, is zero


@dataclass(frozen=True)
class Block:
    """Rows with one outcome each; a row of counts enters once for each outcome that it has."""

    x: Matrix
    outcome: Ints
    weights: Floats | None = None
    indicators: Floats | None = None

    @property
    def row_weights(self) -> Floats:
        return np.ones(self.x.n_rows) if self.weights is None else self.weights

    def prepared(self, family: Family) -> "Block":
        """For thousands of passes by this family: it keeps what each would work out again."""
        indicators = family.indicators(self.outcome, self.x.dense.dtype)
        return Block(self.x.with_cells(family.n_equations), self.outcome, self.weights, indicators)


class Local(NamedTuple):
    """A function near a point. What was not wanted is NaN or empty."""

    value: float
    score: Floats
    information: Floats


_NOT_WANTED = np.empty((0, 0))


@dataclass(frozen=True)
class Likelihood:
    """With a `direction`, this is the limit of the likelihood along it."""

    family: Family
    blocks: Pieces[Block]
    direction: Floats | None = None

    def __call__(self, coef: Floats, want: Want) -> Local:
        """At `coef` (equations × columns); the score and information are over its flat form."""
        # A limit needs its ties exact, and converting a wide design costs more than a score saves.
        if (
            Want.ROUGH in want
            and self.direction is None
            and (Want.CURVATURE in want or coef.shape[1] <= 24 * len(coef))
        ):
            coef = coef.astype(np.float32)
        sums = partial(_block_sums, self.family, coef, want, self.direction)
        value, score, grams = self.blocks.total(sums)
        information = _NOT_WANTED if grams is None else assemble(self.family.pairs, grams)
        return Local(value, score.astype(float, copy=False), information)


def _block_sums(
    family: Family, coef: Floats, want: Want, direction: Floats | None, block: Block
) -> tuple[float, Floats, Floats | None]:
    """One block's value, flat score and blocks of the information, in the precision of `coef`."""
    if coef.dtype != block.x.dense.dtype:
        block = Block(block.x.in_single_precision(), block.outcome, block.weights)
    value, score, curvature = row_derivatives(family, block, coef, want, direction)
    if block.weights is not None:
        for array in (value, score, curvature):
            if array is not None:
                array *= block.weights
    return (
        math.nan if value is None else float(np.add.reduce(value, 0, float)),
        block.x.sums(score).ravel(),
        None if curvature is None else block.x.grams(curvature),
    )


def row_derivatives(
    family: Family, block: Block, coef: Floats, want: Want, direction: Floats | None = None
) -> RowDerivatives:
    """Each row's unweighted contribution."""
    eta = block.x.times(coef)
    if direction is not None:
        eta = family.at_limit(eta, block.x.times(direction), TIE)
    if block.indicators is None:
        return family.derivatives(eta, block.outcome, want)
    return family.indicated_derivatives(eta, block.indicators, want)


def pair_blocks(pairs: Ints, whole: Floats) -> Floats:
    """The blocks, at these pairs of equations, of a matrix over all coefficients."""
    n_equations = pairs.max() + 1
    size = len(whole) // n_equations
    return whole.reshape(n_equations, size, n_equations, size)[pairs[0], :, pairs[1]]


def assemble(pairs: Ints, grams: Floats) -> Floats:
    """The symmetric matrix over all coefficients that has these blocks at these pairs."""
    n_equations, size = pairs.max() + 1, grams.shape[1]
    whole = np.zeros((n_equations, size, n_equations, size))
    first, second = pairs
    whole[first, :, second] = whole[second, :, first] = grams
    return whole.reshape(n_equations * size, -1)
