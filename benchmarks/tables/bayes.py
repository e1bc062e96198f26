"""Sampling: CPU time for each effective draw of the worst parameter, with warm-up counted."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

import mlogit_stats as ms
from benchmarks.bayes_peers import CHAINS, DRAWS, Data, Run, by_numpyro, by_pymc, cpu_time
from benchmarks.measure import Row

PREDICTORS = ["X1", "X2"]


def rows() -> Iterator[Row]:
    models = {0: "softmax", 10: "(1 | group), 10 levels", 100: "(1 | group), 100 levels"}
    for levels, name in models.items():
        for dense, metric in [(False, "default"), (True, "dense")]:
            beside = f"PyMC or NumPyro, {metric} metric"
            yield Row(f"{name} | {beside}", 2, partial(race, levels, dense), unit="ms")


def frame_with(levels: int) -> pd.DataFrame:
    """`softmax4`, its outcomes drawn again with deflections of sd 1 if there are levels."""
    frame = ms.datasets.load("softmax4")
    if not levels:
        return frame
    random = np.random.default_rng(5)
    group = np.arange(len(frame)) % levels
    eta = ms.softmax("Y ~ X1 + X2", frame).fit().predict(which="linear").to_numpy()
    eta = np.pad(eta + random.normal(size=(levels, 3))[group], [(0, 0), (1, 0)])
    return frame.assign(group=group, Y=random.multinomial(1, softmax(eta, axis=1)).argmax(axis=1))


def as_reported(run: Run, frame: pd.DataFrame) -> np.ndarray:
    """A peer's draws as (chains · draws) × our parameters."""
    x, beta = frame[PREDICTORS].to_numpy(), run.draws["beta"]
    slopes = beta[:, :, 1:] / x.std(axis=0, ddof=1)[:, None]
    parts = [beta[:, :, :1] - x.mean(axis=0)[None] @ slopes, slopes]
    if "b" in run.draws:
        mean = run.draws["b"].mean(axis=2, keepdims=True)
        parts = [parts[0] + mean, slopes, run.draws["b"] - mean, run.draws["sd"][:, :, None]]
    return np.concatenate(parts, axis=2).swapaxes(2, 3).reshape(CHAINS * DRAWS, -1)


def race(levels: int, dense: bool) -> tuple[float, float]:
    """Against the better peer, in the better form of a hierarchy. PyMC's dense is low-rank."""
    import arviz

    def cost(seconds: float, draws: np.ndarray) -> float:
        return 1000 * seconds / min(arviz.ess(each.reshape(CHAINS, -1)) for each in draws.T)

    frame, formula = frame_with(levels), "Y ~ X1 + X2" + " + (1 | group)" * bool(levels)
    ms.softmax(formula, frame).fit_bayes(
        draws=DRAWS, seed=0
    )  # imports, like compilation, are left out
    result, seconds = cpu_time(lambda: ms.softmax(formula, frame).fit_bayes(draws=DRAWS, seed=1))
    ours = result.draws.to_numpy()

    x = frame[PREDICTORS]
    z = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()])
    data = Data(
        z, pd.factorize(frame["Y"], sort=True)[0], frame["group"].values if levels else None
    )
    costs = []
    forms = [False, True] if levels else [True]
    for peer, centred in product([by_pymc, by_numpyro], forms):
        run = peer(data, centred, dense)
        theirs = as_reported(run, frame)
        costs.append((cost(run.seconds, theirs), theirs.mean(axis=0)))
        print(
            f"  {peer.__name__}({centred=}, {dense=}): {costs[-1][0]:.3g} ms, after compiling "
            f"for {run.compiling:.0f} s",
            flush=True,
        )
    best, means = min(costs, key=lambda each: each[0])
    if (abs(means - ours.mean(axis=0)) > 0.25 * ours.std(axis=0)).any():
        raise AssertionError("the best peer's posterior is not ours")
    return cost(seconds, ours), best
