"""Draw the README's picture: python docs/tools/make_picture.py"""

from pathlib import Path

import mlogit_stats as ms

votes = ms.datasets.load("anes96")
res = ms.softmax("party3 ~ age + log(income) + self_lr", votes).fit()
figure = res.plot_effects("self_lr")
figure.set_figheight(3)
figure.savefig(Path(__file__).parents[1] / "images" / "effects.png", dpi=90)
