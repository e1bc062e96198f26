"""The sizes past which a model is refused at once, rather than left to exhaust the machine."""

from mlogit_stats.errors import DataError
from mlogit_stats.fitting.specification import Specification
from mlogit_stats.formula import Response

MOST_OUTCOMES = 200
MOST_COEFFICIENTS = 12_000  # their covariance alone takes over a gigabyte


def check_outcomes(response: Response) -> None:
    if len(response.labels) > MOST_OUTCOMES:
        raise DataError(
            f"{response.name!r} has {len(response.labels):,} different values, and the limit is "
            f"{MOST_OUTCOMES} outcomes. Is it the right column? If so, merge the rare ones."
        )


def check_size(spec: Specification) -> None:
    if spec.fixed.size > MOST_COEFFICIENTS:
        terms = (term for side in spec.sides for term in (*side.terms, *side.coded_groups))
        widest = max(terms, key=lambda term: len(term.columns))
        raise DataError(
            f"This model has {spec.fixed.size:,} coefficients, and the limit is "
            f"{MOST_COEFFICIENTS:,}. Its widest term, {spec.design.columns[widest.columns[0]].term!r}, takes "
            f"{len(widest.columns):,} columns: merge its rare levels, or leave it out."
        )
