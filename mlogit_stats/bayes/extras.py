"""The libraries of the ``bayes`` extra."""

import warnings
from types import ModuleType

from mlogit_stats.errors import import_extra


def bayes_extra(module: str) -> ModuleType:
    """Import one without ArviZ's notice of its own future, which users cannot act on."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
        return import_extra(module, "bayes")
