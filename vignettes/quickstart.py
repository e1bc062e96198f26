# %% [markdown]
# # Quick start
# Who called themselves a Democrat, an Independent or a Republican in 1996? `educ` runs from 1
# (grades 1-8) to 7 (PhD), and `income` is in thousands of dollars.

# %%
import pandas as pd

import mlogit_stats as ms

votes = ms.datasets.load("anes96")
res = ms.softmax("party3 ~ age + educ + log(income)", votes, reference="Independent").fit()
print(res.summary())

# %% [markdown]
# Each equation compares one party with the Independents. In words:

# %%
print(res.interpret())

# %% [markdown]
# Odds are not probabilities. Here are those of a college graduate of 45, at three incomes:

# %%
people = pd.DataFrame({"age": 45, "educ": 5, "income": [15, 40, 100]})
print(people.join(res.predict(people)).round(2))
