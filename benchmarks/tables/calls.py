"""Every other public call, as a multiple of the fit that it follows.

The target is one fit, or as many as the passes and refits that the call's definition needs.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mlogit_stats as ms
from benchmarks.measure import Row, time_after, time_fit
from benchmarks.problems import Problem

SOFTMAX = Problem(200_000, 5, 4, (3, 6))
PROBLEMS = [
    SOFTMAX,
    SOFTMAX.but(tree=True),
    SOFTMAX.but(outcomes=2),
    Problem(60_000, 3, 2, (3, 500)),
]
Call = Callable[[Any, Problem], object]


def saved_and_loaded(res: Any, _: Problem) -> object:
    with tempfile.TemporaryDirectory() as folder:
        res.save(path := Path(folder, "fit"))
        return ms.load(path)


def plain(method: str, *args: Any, **kwargs: Any) -> Call:
    return lambda res, _: getattr(res, method)(*args, **kwargs)


ONE_FIT: dict[str, Call] = {
    "summary": lambda res, _: str(res.summary()),
    "tidy, glance, odds_ratios": lambda res, _: (res.tidy(), res.glance(), res.odds_ratios()),
    "interpret": plain("interpret"),
    "table": lambda res, _: ms.table(res).as_latex(),
    "predict": lambda res, problem: res.predict(problem.frame),
    "predict classes": lambda res, problem: res.predict(problem.frame, "class"),
    "simulate": plain("simulate", seed=0),
    "marginal_means": lambda res, _: res.marginal_means("g0").pairs(),
    "anova (Wald)": plain("anova", test="Wald"),
    "resid_pearson": lambda res, _: res.resid_pearson,
    "pred_table": plain("pred_table"),
    "goodness_of_fit": plain("goodness_of_fit"),
    "pseudo_rsquared": plain("pseudo_rsquared"),
    "vif": plain("vif"),
    "r_code": plain("r_code"),
    "save and load": saved_and_loaded,
}


def rows() -> Iterator[Row]:
    for problem in PROBLEMS:
        n_terms = len(problem.terms)
        # A fit is about ten passes, and an effect needs one for each setting of its variable.
        settings = 2 * problem.metric + sum(problem.levels)
        calls = [(name, 1.0, call) for name, call in ONE_FIT.items()] + [
            ("get_prediction", 1, plain("get_prediction")),
            ("get_influence", 1, lambda res, _: res.get_influence().summary_frame()),
            ("get_margeff", max(1, settings / 10), plain("get_margeff")),
            ("anova (LR)", n_terms, plain("anova")),
            ("drop1", n_terms, plain("drop1")),
            ("update and compare", 2, lambda res, _: ms.compare(res, res.update(". ~ . - x0"))),
            ("step", 2 * n_terms, plain("step")),
            ("HC3, after the fit", 2, lambda res, _: res.model.fit(cov_type="HC3")),
            ("clusters, after the fit", 2, clustered),
        ]
        for name, target, call in calls:
            yield Row(
                f"{name}, {problem} | the fit", target, partial(beside_fit, problem, call), True
            )


def clustered(res: Any, problem: Problem) -> object:
    return res.model.fit(cov_type="cluster", cov_kwds={"groups": problem.frame.index // 50})


def beside_fit(problem: Problem, call: Call) -> tuple[float, float]:
    after = time_after(problem.fit, lambda res: call(res, problem))
    return after.seconds, time_fit(problem.fit).seconds
