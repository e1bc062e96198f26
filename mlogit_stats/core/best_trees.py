"""The trees with the least AIC, exactly, from one binary fit for each distinct split.

A tree's likelihood is the product of its splits', so the best trees of a set of outcomes are made
of a split and the best trees of its two branches.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.estimate import Estimate
from mlogit_stats.core.likelihood import Block
from mlogit_stats.core.pieces import Pieces
from mlogit_stats.core.problem import Problem
from mlogit_stats.core.softmax import SoftmaxFamily
from mlogit_stats.core.threads import map_in_threads

Outcomes = tuple[int, ...]

_BINARY = SoftmaxFamily(2, reference=0)
_THREADED_NUMBERS = 100_000  # in a design smaller than this, threads only wait for each other


class Candidate(NamedTuple):
    """A model, or a part of one, and how well it fits."""

    model: Any
    loglik: float = 0.0
    rank: int = 0
    separated: bool = False
    converged: bool = True

    @classmethod
    def of(cls, model: Any, estimate: Estimate) -> "Candidate":
        separated = estimate.cone is not None
        return cls(model, estimate.loglik, estimate.rank, separated, estimate.converged)

    @property
    def aic(self) -> float:
        return 2 * (self.rank - self.loglik)


@dataclass(frozen=True)
class TreeSearch:
    """The trees whose splits all estimate `columns`, and hold the others at `fixed`."""

    problem: Problem
    columns: Ints
    fixed: Floats

    @property
    def n_splits(self) -> int:
        count = self.problem.family.n_outcomes
        return ((3**count + 1) // 2 - 2**count) * (2 if self.fixed.any() else 1)

    def best(self, labels: Sequence[Any], top: int, done: Callable[[int], Any]) -> list[Candidate]:
        """The `top` trees as nested pairs of labels; `done` hears of each batch of fits."""
        best: dict[Outcomes, list[Candidate]]
        best = {(code,): [Candidate(label)] for code, label in enumerate(labels)}
        for size in range(2, len(labels) + 1):
            for outcomes in combinations(range(len(labels)), size):
                splits = self._fit_splits(outcomes)
                best[outcomes] = _best_joined(splits, best, top)
                done(len(splits))
        return best[tuple(range(len(labels)))]

    def _splits(self, outcomes: Outcomes) -> Iterator[tuple[Outcomes, Outcomes]]:
        for size in range(1, len(outcomes)):
            for second in combinations(outcomes[1:], size):
                first = tuple(code for code in outcomes if code not in second)
                yield first, second
                if self.fixed.any():  # an offset favours the first branch, so order matters
                    yield second, first

    def _fit_splits(self, outcomes: Outcomes) -> list[Candidate]:
        """Every split of these outcomes, on the rows that they all share."""
        problem, codes = self.problem, np.arange(self.problem.family.n_outcomes)
        reached = np.isin(codes, outcomes)
        blocks = _rows_with(problem.blocks, reached)
        pilot = None if problem.pilot is None else _rows_with(problem.pilot, reached)
        if pilot is not None and _n_rows(pilot) < 20 * len(self.fixed):
            pilot = None

        def fit(split: tuple[Outcomes, Outcomes]) -> Candidate:
            event = np.isin(codes, split[0]).astype(np.int16)

            def recoded(pieces: Pieces[Block]) -> Pieces[Block]:
                return pieces.map(lambda block: replace(block, outcome=event[block.outcome])).hold()

            binary = Problem(_BINARY, recoded(blocks), problem.scaling, pilot and recoded(pilot))
            return Candidate.of(split, binary.fit([self.columns], self.fixed[None]))

        splits = list(self._splits(outcomes))
        if _n_rows(blocks) * len(self.fixed) < _THREADED_NUMBERS:
            return [fit(split) for split in splits]
        return map_in_threads(fit, splits)


def _n_rows(blocks: Pieces[Block]) -> int:
    return blocks.total(lambda block: block.x.n_rows)


def _rows_with(blocks: Pieces[Block], reached: np.ndarray) -> Pieces[Block]:
    def kept(block: Block) -> Block:
        rows = np.flatnonzero(reached[block.outcome])
        x, weights = block.x.take(rows), None if block.weights is None else block.weights[rows]
        return Block(replace(x, dense=np.ascontiguousarray(x.dense)), block.outcome[rows], weights)

    return blocks.map(kept).hold()


def _best_joined(
    splits: list[Candidate], best: dict[Outcomes, list[Candidate]], top: int
) -> list[Candidate]:
    """The `top` best ways to put one of the splits above a tree of each of its branches."""
    waiting: list[tuple[float, int, int, int]] = []

    def offer(position: int, i: int, j: int) -> None:
        firsts, seconds = (best[branch] for branch in splits[position].model)
        if i < len(firsts) and j < len(seconds):
            aic = splits[position].aic + firsts[i].aic + seconds[j].aic
            heapq.heappush(waiting, (aic, position, i, j))

    for position in range(len(splits)):
        offer(position, 0, 0)
    trees: list[Candidate] = []
    while waiting and len(trees) < top:
        _, position, i, j = heapq.heappop(waiting)
        split = splits[position]
        first, second = best[split.model[0]][i], best[split.model[1]][j]
        trees.append(
            Candidate(
                (first.model, second.model),
                split.loglik + first.loglik + second.loglik,
                split.rank + first.rank + second.rank,
                split.separated or first.separated or second.separated,
                split.converged and first.converged and second.converged,
            )
        )
        # Each pair of places has one predecessor, which is no worse, so none is offered twice.
        offer(position, i, j + 1)
        if j == 0:
            offer(position, i + 1, 0)
    return trees
