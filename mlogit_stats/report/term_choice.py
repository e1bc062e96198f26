"""The `terms=` argument of tables and plots."""

from collections.abc import Iterable

from mlogit_stats.errors import DataError, suggestion
from mlogit_stats.fitting.specification import Specification
from mlogit_stats.inference.variables import as_names


def column_names(
    specs: Iterable[Specification], chosen: str | Iterable[str], others: Iterable[str] = ()
) -> list[str]:
    """The chosen coefficients' names, in the order given. A term stands for all its columns.

    `others` are further names that may be chosen.
    """
    known = {name: [name] for name in others}
    for spec in specs:
        known |= {parameter.term: [parameter.term] for parameter in spec.parameters}
        for term in (term for side in spec.sides for term in side.terms):
            columns = (spec.design.columns[column].name for column in term.columns)
            known.setdefault(term.name, []).extend(columns)
    if not (names := as_names(chosen)):
        raise ValueError("terms is empty. Name at least one, or leave it out to show all.")
    for name in names:
        if name not in known:
            raise DataError(f"There is no term {name!r}. {suggestion(name, known)}")
    return list(dict.fromkeys(column for name in names for column in known[name]))
