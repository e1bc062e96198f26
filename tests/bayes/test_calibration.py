"""Long checks of the sampler: simulation-based calibration, and mixing in hard hierarchies."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import mlogit_stats as ms

pytest.importorskip("nutpie")
pytestmark = pytest.mark.slow

THINNED, BINS = 39, 5


def outcomes(random, eta):
    return random.multinomial(1, softmax(np.pad(eta, [(0, 0), (1, 0)]), axis=1)).argmax(axis=1)


@pytest.mark.filterwarnings("ignore::UserWarning")  # the chains are short on purpose
@pytest.mark.parametrize(("grouped", "replicates"), [(False, 300), (True, 100)])
def test_ranks_of_the_true_values_are_uniform(grouped, replicates):
    random = np.random.default_rng(20270102)
    x, g = random.normal(5, 2, 40), np.arange(40) % 4
    z, ranks = (x - x.mean()) / x.std(ddof=1), []
    while len(ranks) < replicates:
        intercept, slope = random.normal(size=(2, 2))
        sd = random.gamma(1.64, 1 / 0.32, 2)
        deflections = random.normal(0, sd, (4, 2)) * grouped
        y = outcomes(random, intercept + np.outer(z, slope) + deflections[g])
        if len(set(y)) < 3:  # a choice made on the data alone leaves the ranks uniform
            continue
        raw, mean = slope / x.std(ddof=1), deflections.mean(axis=0)
        truth = [intercept + mean - raw * x.mean(), raw]
        if grouped:
            truth += [*(deflections - mean), sd]
        model = ms.softmax("y ~ x" + " + (1 | g)" * grouped, {"x": x, "g": g, "y": y})
        result = model.fit_bayes(draws=5 * THINNED, tune=100, chains=1, seed=random, prior_scale=1)
        ranks.append((result.draws.to_numpy()[::5] < np.ravel(truth, "F")).sum(axis=0))

    binned = np.array(ranks).T * BINS // (THINNED + 1)
    p_values = [stats.chisquare(np.bincount(each, minlength=BINS)).pvalue for each in binned]
    assert min(p_values) > 0.01 / len(p_values)


@pytest.mark.parametrize("sd", [0, 1])
@pytest.mark.parametrize(("levels", "rows"), [(5, 6), (5, 2000), (500, 3), (500, 200)])
def test_hierarchies_mix(levels, rows, sd):
    random = np.random.default_rng(2)
    g = np.arange(levels).repeat(rows)
    x, of_level = random.integers(2, size=len(g)), random.normal(size=levels)[g]
    eta = x - 0.5 + 0.3 * of_level + random.normal(0, sd, levels)[g]
    data = pd.DataFrame({"x": x, "z": of_level, "g": g, "y": outcomes(random, eta[:, None])})
    result = ms.logit("y ~ x + z + (1 | g)", data).fit_bayes(seed=1)
    assert result.converged, result.summary().alerts
    if levels == 500:
        assert abs(result.params["sd(g)"] - sd) < 4 * result.bse["sd(g)"]
