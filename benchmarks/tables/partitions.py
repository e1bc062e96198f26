"""Dask: beside pandas on the same rows, and on more rows than its workers can hold."""

import tempfile
import threading
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import LocalCluster

import mlogit_stats as ms
from benchmarks.measure import Row, race, time_fit
from benchmarks.problems import Problem

HELD = [Problem(1_000_000), Problem(2_000_000, 2)]
PARTITION, N_PARTITIONS = Problem(500_000, 3, 5, (3, 4)), 100


def rows() -> Iterator[Row]:
    for problem in HELD:
        yield Row(f"Dask in memory, {problem} | pandas", 2, partial(held, problem), at_most=True)
    name = f"{PARTITION.rows * N_PARTITIONS:,} rows of Parquet"
    yield Row(f"{name}, a worker's peak | its limit", 1, peak_memory, at_most=True, unit="MB")
    yield Row(f"{name}, a worker lost | none lost", None, time_with_loss, at_most=True)
    yield Row(f"{name}, sent between workers | each pass", None, exchanged, True, unit="kB")
    yield Row(f"{name}, change from that loss | 1e-10", 1, change, at_most=True, unit="")


def held(problem: Problem) -> tuple[float, float]:
    spread = dd.from_pandas(problem.frame, npartitions=8).persist()
    model = ms.logit if problem.outcomes == 2 else ms.softmax
    return race(time_fit(lambda: model(problem.formula(), spread).fit()), time_fit(problem.fit))


class Run(NamedTuple):
    seconds: float
    peak_megabytes: float
    numbers: np.ndarray
    passes: int
    exchanged_kilobytes: float


def peak_memory() -> tuple[float, float]:
    return max(run.peak_megabytes for run in large_runs()), 2000


def time_with_loss() -> tuple[float, float]:
    whole, disturbed = large_runs()
    return disturbed.seconds, whole.seconds


def exchanged() -> tuple[float, float]:
    whole = large_runs()[0]
    return whole.exchanged_kilobytes, whole.exchanged_kilobytes / whole.passes


def change() -> tuple[float, float]:
    whole, disturbed = large_runs()
    return abs(whole.numbers - disturbed.numbers).max(), 1e-10


@cache
def large_runs() -> tuple[Run, Run]:
    """One fit left alone, and one in which a worker is killed halfway."""
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(N_PARTITIONS):
            part: pd.DataFrame = PARTITION.simulate(seed).drop(columns="code")
            part.to_parquet(Path(folder, f"part.{seed}.parquet"))
        whole = on_cluster(folder)
        return whole, on_cluster(folder, kill_after=whole.seconds / 2)


def on_cluster(folder: str, kill_after: float | None = None) -> Run:
    options = {"threads_per_worker": 1, "memory_limit": "2GB", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, cluster.get_client() as client:
        victim = psutil.Process(next(iter(cluster.workers.values())).pid)
        if kill_after is not None:
            threading.Timer(kill_after, victim.kill).start()
        start = time.perf_counter()
        res = ms.softmax(PARTITION.formula(), dd.read_parquet(folder)).fit()
        seconds = time.perf_counter() - start
        if not res.converged or victim.is_running() != (kill_after is None):
            raise AssertionError("the fit did not converge, or the worker did not end during it")
        peak = max(client.run(peak_resident_megabytes).values())
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    passes = res.mle_retvals["iterations"] + 2  # one finds the levels, and one counts outcomes
    numbers = np.concatenate([res.params, res.bse])
    return Run(seconds, peak, numbers, passes, sum(sent.values()) / 1000)


def peak_resident_megabytes() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6
