# %% [markdown]
# # Softmax or tree?
# **Can the data tell whether four outcomes compete all at once, or are reached by a series of
# two-way splits?**
#
# In a softmax every outcome has a score, and all compete. In nested dichotomies a tree splits the
# outcomes in two, and each half again, with a logit at each split. Three simulated data sets of 500
# rows let us check the answer, since we know what made each.

# %%
import matplotlib.pyplot as plt

import mlogit_stats as ms

formula = "Y ~ X1 + X2"
truth = {"softmax4": "softmax", "tree_chain": (1, (2, (3, 4))), "tree_balanced": ((1, 2), (3, 4))}
data = {name: ms.datasets.load(name) for name in truth}

fits = {
    "softmax4": ms.softmax(formula, data["softmax4"]).fit(),
    "tree_chain": ms.nested_dichotomies(formula, data["tree_chain"], truth["tree_chain"]).fit(),
    "tree_balanced": ms.nested_dichotomies(
        formula, data["tree_balanced"], truth["tree_balanced"]
    ).fit(),
}

# %% [markdown]
# ## The regions
# Each panel is shaded by the most probable outcome. A softmax has straight borders that meet at
# points. In a tree, the first split's 50% line crosses the whole plane, and each later one stays on
# its own side of it.

# %%
figure, panels = plt.subplots(1, 3, figsize=(14, 4.8), layout="constrained")
for panel, (name, res) in zip(panels, fits.items(), strict=True):
    res.plot_regions("X1", "X2", ax=panel)
    panel.set_title(f"{name}: {truth[name]}")

# %% [markdown]
# ## Reading a tree
# A split's coefficients are the log odds of its first branch, among the rows that reach it. The
# first split was simulated with a slope of -5 for `X1`, and the estimate is -4.47. An outcome's
# probability is the product along its path.

# %%
chain = fits["tree_chain"]
print(chain.summary())
figure = chain.plot_tree()

# %% [markdown]
# ## Ranking the trees
# Four outcomes have 15 trees. Each has as many parameters as the softmax, and none is nested in
# another, so AIC compares them and a likelihood-ratio test cannot.

# %%
rankings = {name: ms.rank_trees(formula, rows, top=3) for name, rows in data.items()}
for name, ranking in rankings.items():
    print(name, ranking[["model", "llf", "aic", "delta_aic"]].round(1).to_string(), "", sep="\n")

# %% [markdown]
# ## Real data are less decisive
# Do voters first decide whether they are Democrats, or first whether to have a party at all?

# %%
parties = ms.rank_trees("party3 ~ age + educ + self_lr", ms.datasets.load("anes96"))
print(parties.round(1))

# %% [markdown]
# ## Conclusion
# Yes, where the predictors are strong. In each simulation the model that made the data ranks first,
# ahead of the next by 30.8, 26.6 and 10.7 in AIC. In the survey, the tree that first sets the
# Independents apart is 26.8 behind, but the other two trees and the softmax lie within 1.5 of one
# another. There the data cannot choose, and theory must. Choose before you look if you can: the
# p-values of a tree that was picked for its fit are optimistic.
