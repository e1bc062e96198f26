"""nutpie's NUTS on a density of ours."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from mlogit_stats.bayes.extras import bayes_extra
from mlogit_stats.core.arrays import Floats
from mlogit_stats.progress import progress

STATISTICS = {  # ArviZ's names, and nutpie's
    "diverging": "diverging",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "energy": "energy",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}


class Target(Protocol):
    """A density that is close to a standard normal, and the parameters at each position."""

    size: int

    def log_density(self, position: Floats) -> tuple[float, Floats]: ...

    def parameters(self, position: Floats) -> Floats: ...


class Settings(NamedTuple):
    draws: int
    tune: int
    chains: int
    seed: int
    target_accept: float


class _Recorder:
    """What nutpie calls after each draw, on the thread that runs the chain.

    Python makes and destroys a thread state at every call from a thread that it did not start,
    which costs as much as a small density does. So each chain holds one until its last draw.
    """

    def __init__(self, target: Target, length: int) -> None:
        self._target, self._length = target, length
        self.done = 0

    def for_chain(self, *seeds: int) -> Callable[[Floats], dict[str, Floats]]:
        left, held = self._length, None

        def record(position: Floats) -> dict[str, Floats]:
            nonlocal left, held
            if held is None:
                held = ctypes.pythonapi.PyGILState_Ensure()
            self.done, left = self.done + 1, left - 1
            if not left:
                ctypes.pythonapi.PyGILState_Release(held)
            return {"parameters": self._target.parameters(position)}

        return record


def run_chains(target: Target, settings: Settings) -> tuple[Floats, dict[str, np.ndarray]]:
    """The parameters as (chains · draws) × size, and each statistic as chains × draws."""
    nutpie = bayes_extra("nutpie")
    from nutpie.compiled_pyfunc import from_pyfunc

    recorder = _Recorder(target, settings.tune + settings.draws)
    # Far from the mode the density may overflow, which the sampler counts as a divergence.
    log_density = np.errstate(all="ignore")(target.log_density)
    model = from_pyfunc(
        target.size,
        lambda: log_density,
        recorder.for_chain,
        [np.dtype(float)],
        [(target.size,)],
        ["parameters"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, target.size),
    )
    # More cores would only queue for Python's lock. A blocking call would answer Ctrl-C with
    # unfinished chains as if they were whole.
    running = nutpie.sample(
        model, **settings._asdict(), cores=1, save_warmup=False, progress_bar=False, blocking=False
    )
    trace = None
    try:
        with progress("Sampling", total=settings.chains * (settings.tune + settings.draws)) as bar:
            while trace is None:
                with suppress(TimeoutError):
                    trace = running.wait(timeout=0.2)
                bar.update(recorder.done - bar.n)
    except KeyboardInterrupt:
        running.cancel()
        raise
    statistics = {ours: trace.sample_stats[theirs].values for ours, theirs in STATISTICS.items()}
    return trace.posterior["parameters"].values.reshape(-1, target.size), statistics
