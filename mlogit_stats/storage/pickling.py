"""Pickling a model with its rows, as for a worker process."""

import ast
import copy
import importlib
from types import ModuleType
from typing import Any, Self

from mlogit_stats.formula.response import outcome_expressions
from mlogit_stats.storage.rows import mentioned


class PicklesWithRows:
    """For a model, which otherwise refers to every variable of the code that made it."""

    def __getstate__(self) -> dict[str, Any]:
        state = {name: x for name, x in vars(self).items() if name not in ("endog", "exog")}
        if state["observations"] is not None:
            state["observations"] = copy.copy(state["observations"])
            for cache in ("problem", "merged_chunks"):
                vars(state["observations"]).pop(cache, None)
        if "_namespace" in state:
            spec, namespace = state["spec"], state["_namespace"]
            trees = [factor.tree for factor in spec.design.factors.values()]
            outcomes = outcome_expressions(spec.response.text)[1].values()
            trees += [tree for tree in outcomes if not isinstance(tree, ast.Name)]
            names = set(mentioned(trees)) - spec.design.variables.keys()
            state["_namespace"] = {
                name: _ModuleName(x.__name__) if isinstance(x, ModuleType) else x
                for name in names
                if (x := namespace.get(name)) is not None
            }
        return state

    def __copy__(self) -> Self:
        """A plain copy, which keeps what a pickle leaves out."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other


class _ModuleName:
    """Unpickles as the module."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.name,)
