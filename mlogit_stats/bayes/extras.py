"""The libraries of the ``bayes`` extra."""

import warnings
from types import ModuleType
from typing import Any

from mlogit_stats.errors import import_extra


def bayes_extra(module: str) -> ModuleType:
    """Import one without ArviZ's notice of its own future, which users cannot act on."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
        return import_extra(module, "bayes")


def array_statistics() -> Any:
    """ArviZ's diagnostics on plain arrays, which are the same before and after its version 1."""
    return bayes_extra("arviz_stats.base").array_stats
