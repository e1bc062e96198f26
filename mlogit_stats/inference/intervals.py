"""Predicted probabilities with their intervals, row by row."""

from typing import Any

import numpy as np
import pandas as pd

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.pieces import LocalPieces, slices
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.formula import Sample
from mlogit_stats.inference.estimates_table import EstimatesTable, by_outcome
from mlogit_stats.inference.prediction import read_rows
from mlogit_stats.inference.probabilities import LogOdds, PredictorSpread, RowProbabilities
from mlogit_stats.inference.quantity import LOGISTIC, Quantity, summarize

_WORKING_NUMBERS = 1 << 19


def summarize_probabilities(fit: Fit, quantity: Quantity, alpha: float) -> dict[str, Floats]:
    """Estimates, errors and intervals that stay between 0 and 1."""
    return summarize(fit, LogOdds(quantity, len(fit.spec.labels)), alpha, LOGISTIC, null=None)


def get_prediction(fit: Fit, newdata: Any) -> EstimatesTable:
    spec, n_outcomes = fit.spec, len(fit.spec.labels)
    sample, complete, index = read_rows(fit, newdata)
    per_row = n_outcomes * (2 * n_outcomes if fit.draws is None else len(fit.draws))
    chunks = LocalPieces(slices(len(sample), max(4, _WORKING_NUMBERS // per_row)), sample.take)
    spread = PredictorSpread(fit.estimate, spec.design.matrix(sample.take(slice(200))))

    def frame_for(alpha: float) -> pd.DataFrame:
        def of_chunk(chunk: Sample) -> dict[str, Floats]:
            rows = RowProbabilities(spec.family, spec.design.matrix(chunk), spread, newdata is None)
            return summarize_probabilities(fit, rows, alpha)

        parts = chunks.collect(of_chunk)
        flat = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if complete is not None:
            for name, known in flat.items():
                flat[name] = np.full(len(index) * n_outcomes, np.nan)
                flat[name][complete.repeat(n_outcomes)] = known
        return by_outcome(spec, {"row": index.to_flat_index()}, flat)

    return EstimatesTable(frame_for)
