"""Pieces that live in Dask's partitions, on its local scheduler or on the user's cluster."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import dask
from dask.base import get_scheduler

from mlogit_stats.core.pieces import Pieces, add
from mlogit_stats.core.threads import single_blas_thread
from mlogit_stats.progress import progress

Piece = TypeVar("Piece")
Value = TypeVar("Value")

_FAN_IN = 16
_SHARE_OF_MEMORY = 0.25


class DaskPieces(Pieces[Piece]):
    """`cut` makes a list of pieces, perhaps empty, from each delayed partition.

    `size` estimates the bytes that the pieces would take if they were all held.
    """

    costly_to_read = True

    def __init__(
        self,
        partitions: Sequence[Any],
        cut: Callable[[Any], list[Piece]],
        size: float = float("inf"),
    ) -> None:
        self._partitions, self._cut, self._size = partitions, cut, size

    def map(self, function: Callable[[Piece], Value]) -> "DaskPieces[Value]":
        return DaskPieces(self._partitions, partial(_each, self._cut, function), self._size)

    def hold(self) -> "DaskPieces[Piece]":
        if self._size > _SHARE_OF_MEMORY * _memory():
            return self
        held: DaskPieces[Piece] = DaskPieces(dask.persist(*self._tasks(self._cut)), list)
        held.costly_to_read = False
        return held

    def collect(self, function: Callable[[Piece], Value]) -> list[Value]:
        tasks = self._tasks(partial(_each, self._cut, function))
        return [value for values in _compute(tasks, dask.delayed(list)(tasks)) for value in values]

    def total(self, function: Callable[[Piece], Value]) -> Value:
        tasks = sums = self._tasks(partial(_sum_of, self._cut, function))
        while len(sums) > 1:
            groups = (sums[start : start + _FAN_IN] for start in range(0, len(sums), _FAN_IN))
            sums = [dask.delayed(_sum_lists, pure=False)(*group) for group in groups]
        return _compute(tasks, sums[0])[0]

    def _tasks(self, work: Callable[[Any], Any]) -> list[Any]:
        # As one task that the others depend on, the work and its arrays are sent only once.
        shared = dask.delayed(_Work(work), traverse=False, pure=False)
        return [dask.delayed(_Work.on, pure=False)(shared, part) for part in self._partitions]


class _Work:
    """Keeps a function from Dask's tokenizer and its search for tasks."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def on(self, partition: Any) -> Any:
        with single_blas_thread():
            return self.function(partition)


def _each(cut: Callable[[Any], list[Any]], function: Callable[[Any], Any], part: Any) -> list[Any]:
    return [function(piece) for piece in cut(part)]


def _sum_of(
    cut: Callable[[Any], list[Any]], function: Callable[[Any], Any], part: Any
) -> list[Any]:
    """A partition's sum in a list, which is empty if it has no pieces."""
    pieces = cut(part)
    return [reduce(add, map(function, pieces))] if pieces else []


def _sum_lists(*sums: list[Any]) -> list[Any]:
    return _sum_of(list, lambda value: value, [value for each in sums for value in each])


def _client() -> Any:
    """The distributed client that Dask would compute with, if any."""
    return getattr(get_scheduler(), "__self__", None)


def _memory() -> float:
    from distributed.system import MEMORY_LIMIT

    if (client := _client()) is None:
        return MEMORY_LIMIT
    workers = client.scheduler_info()["workers"].values()
    return sum(worker["memory_limit"] or MEMORY_LIMIT for worker in workers)


def _compute(tasks: list[Any], result: Any) -> Any:
    """The result, with a bar that counts the tasks behind it."""
    with progress("Pass over the partitions", total=len(tasks)) as bar, single_blas_thread():
        if (client := _client()) is None:
            keys = {task.key for task in tasks}
            callback = (None, None, None, lambda key, *_: bar.update(key in keys), None)
            return result.compute(callbacks=[callback], optimize_graph=False)

        from distributed import as_completed

        *futures, whole = client.compute([*tasks, result])
        finished = as_completed(futures, loop=client.loop)
        del futures  # so that a worker can drop each sum once it has been added in
        for _ in finished:
            bar.update()
        return whole.result()
