# %% [markdown]
# # A large Parquet data set on Dask
# **Can a survey of two million people, in many files, find an effect that 944 could not?**
#
# In the 1996 election study, age has no detectable effect on party identification (p = 0.68). We
# pretend that this fit is the truth, small slopes of age included, and simulate a far larger survey
# from it. This needs the `dask` and `plot` extras.

# %%
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import mlogit_stats as ms

formula = "party3 ~ age + educ + log(income) + self_lr"
votes = ms.datasets.load("anes96")
small = ms.softmax(formula, votes).fit()
small_tests = small.anova(test="Wald")
print(small_tests.round(3))

# %% [markdown]
# ## The files
# Each of eight files holds 250,000 people, resampled from the survey, with a party drawn from their
# fitted probabilities. They go in a temporary folder.

# %%
folder = tempfile.TemporaryDirectory()
random = np.random.default_rng(1996)
for number in range(8):
    people = votes[["age", "educ", "income", "self_lr"]].sample(
        250_000, replace=True, random_state=random, ignore_index=True
    )
    drawn = random.multinomial(1, small.predict(people)).argmax(axis=1)
    people["party3"] = pd.Categorical.from_codes(drawn, dtype=votes["party3"].dtype)
    people.to_parquet(Path(folder.name, f"part{number}.parquet"))

# %% [markdown]
# ## The fit
# Pass a Dask frame where you would pass a pandas one. Each Newton step adds up the partitions'
# gradients and Hessians, so the answer is the exact one, not an average of separate fits. With a
# `dask.distributed.Client` open, the same lines run on its cluster.

# %%
survey = dd.read_parquet(folder.name)
large = ms.softmax(formula, survey).fit()
print(large.summary())

# %% [markdown]
# Standard errors shrink with the square root of the rows, here by a factor of 46. Every estimate is
# within 4 standard errors of the value that made the data.

# %%
recovery = pd.DataFrame(
    {
        "truth": small.params,
        "estimate": large.params,
        "errors_off": (large.params - small.params) / large.bse,
        "error_ratio": small.bse / large.bse,
    }
)
print(recovery.round(4))

# %% [markdown]
# ## Tests, effects and predictions
# These work as on any fit. Predictions for a Dask frame are a lazy Dask frame, which you can
# reduce, or write with `to_parquet`.

# %%
tests = large.anova(test="Wald")
print(tests.round(3))
means = large.marginal_means("age", at={"age": [20, 80]}).summary_frame()
print(means.round(3))
print(large.predict(survey).mean().compute().round(3))

# %%
figure = large.plot_effects("age")

# %%
folder.cleanup()

# %% [markdown]
# ## Conclusion
# Yes. With 2,000,000 rows the effect that we put in is beyond doubt: χ² is about 1,600 on 2 degrees
# of freedom. It is also as small as it ever was. From age 20 to age 80, the probability that
# an otherwise average person is a Democrat moves only from 0.33 to 0.39. With this many rows nearly
# every test rejects, so report the size of an effect and not its p-value.
