"""Variable selection: one indicator for each term, shared by all equations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from mlogit_stats.bayes.selection_evidence import Evidence, Sampled
from mlogit_stats.bayes.selection_search import Search, Survey, enumerated
from mlogit_stats.bayes.selection_terms import MOST_TERMS, ModelSpace
from mlogit_stats.core.arrays import Flags, Floats
from mlogit_stats.core.estimate import Estimate
from mlogit_stats.core.threads import single_blas_thread
from mlogit_stats.errors import DataError, FormulaError
from mlogit_stats.fitting.fit import Fit, gather_facts
from mlogit_stats.fitting.observations import Observations
from mlogit_stats.fitting.specification import Specification
from mlogit_stats.progress import progress

MOST_ENUMERATED = 4096
MOST_PARAMETERS = 1000
_LISTED_BY_SEARCH = 100
_DRAWS = 4000  # kept for predictions
_BUDGETS = [500 << k for k in range(9)]  # of importance draws over all models, in turn
_FEWEST_DRAWS = 8
_SAMPLING_ERROR = 0.007
_UNCHECKED = 1e-4  # the share of the posterior that may rest on Laplace's approximation alone


class Posterior(NamedTuple):
    """The result at one width of the slopes' prior."""

    inclusion: Floats
    error: Floats  # the Monte Carlo standard error of `inclusion`
    members: Flags  # terms × models, the most probable first
    probabilities: Floats


@dataclass(frozen=True)
class Selection:
    """`fit` holds draws from the average of the models at `slab_scale`."""

    terms: list[str]
    slab_scale: float
    prior_scale: float
    by_width: dict[float, Posterior]
    n_enumerated: int | None  # None after a search
    fit: Fit


def select(
    observations: Observations,
    slab_scale: float,
    widths: Sequence[float],
    prior_scale: float,
    seed: Any,
) -> Selection:
    space, random = ModelSpace(observations.spec), np.random.default_rng(seed)
    _check(observations.spec, space)
    widths, models = sorted({slab_scale, *widths}), space.all_models(MOST_ENUMERATED)
    with single_blas_thread():
        evidence = Evidence(observations, space, prior_scale)
        if models is None:
            search = Search(evidence, random)
            with progress("Searching models") as bar:
                surveys = [search.run(width, bar.update) for width in widths]
        else:
            with progress("Fitting models", total=len(models)) as bar:
                surveys = enumerated(evidence, models, widths, bar.update)

        by_width = {}
        with progress("Checking the likely models") as bar:
            for width, survey in zip(widths, surveys, strict=True):
                correction = _Correction(evidence, width, survey, random)
                correction.refine(_DRAWS if width == slab_scale else 0, bar.update)
                by_width[width] = correction.posterior(searched=models is None)
                if width == slab_scale:
                    fit = _averaged_fit(observations, correction.draws() @ evidence.to_raw.T)
    n_enumerated = None if models is None else len(models)
    return Selection(space.names, slab_scale, prior_scale, by_width, n_enumerated, fit)


class _Correction:
    """Replaces Laplace's approximation by importance sampling, in the models that matter."""

    def __init__(
        self, evidence: Evidence, width: float, survey: Survey, random: np.random.Generator
    ) -> None:
        self.evidence, self.width, self.survey, self.random = evidence, width, survey, random
        self.members = evidence.space.flags(survey.models)
        self.sampled: dict[int, Sampled] = {}  # by position among the survey's models
        self.counts = np.zeros(len(survey.models), dtype=int)
        self.variances = np.zeros(len(survey.models))
        self.log_evidence = survey.log_evidence.copy()

    @property
    def weights(self) -> Floats:
        """The survey's, corrected. Unchecked models take the typical error of the checked."""
        errors, checked = self.log_evidence - self.survey.log_evidence, self.counts > 0
        if checked.any():
            errors[~checked] = np.median(errors[checked])
        with np.errstate(divide="ignore"):
            return softmax(np.log(self.survey.weights) + errors, axis=1)

    def _inclusion(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each term's probability, and its variance from the importance sampling."""
        inclusion = np.minimum((weights * self.members).sum(axis=1), 1)
        return inclusion, (weights * (self.members - inclusion[:, None])) ** 2 @ self.variances

    def refine(self, least: int, done: Callable[[], Any]) -> None:
        """Spend more and more draws, at least `least`, until the probabilities are settled."""
        for budget in _BUDGETS:
            wanted = self._allocate(budget)
            for position in np.flatnonzero(wanted > 1.5 * self.counts).tolist():
                self._sample(position, int(wanted[position]))
                done()
            if budget >= least and self._settled():
                return

    def _allocate(self, budget: int) -> np.ndarray:
        """An even number of draws for each model; unlikely and skewed ones get extra."""
        # A few draws tend to understate the evidence, so they cannot rule a model out.
        weights = np.maximum(self.weights, self.survey.weights)
        importance = weights.max(axis=0)
        order = np.argsort(importance)
        needed = order[weights[:, order].cumsum(axis=1).max(axis=0) > _UNCHECKED]
        wanted = np.zeros(len(importance), dtype=int)
        difficulty = np.clip(self.variances * self.counts, 1, 25)
        roots = np.sqrt(importance * difficulty)[needed]
        wanted[needed] = np.maximum(2 * np.ceil(budget / 2 * roots / roots.sum()), _FEWEST_DRAWS)
        return wanted

    def _sample(self, position: int, count: int) -> None:
        proposal = self.sampled[position].proposal if position in self.sampled else None
        model = self.survey.models[position]
        sampled = self.evidence.sample(model, self.width, count, self.random, proposal)
        self.sampled[position], self.counts[position] = sampled, count
        self.log_evidence[position] = sampled.log_evidence
        self.variances[position] = sampled.variance

    def _settled(self) -> bool:
        """A variance from uneven weights is itself unsure, so these must be fairly even too."""
        weights = self.weights
        unevenness = weights.mean(axis=0) ** 2 @ self.variances
        return self._inclusion(weights)[1].max() < _SAMPLING_ERROR**2 and unevenness < 0.05**2

    def posterior(self, searched: bool) -> Posterior:
        weights = self.weights
        inclusion, variance = self._inclusion(weights)
        probabilities = weights.mean(axis=0)
        listed = np.argsort(-probabilities, kind="stable")
        if searched:  # visits tell the leaders' total, but evidence shares it out far better
            listed = np.argsort(-self.log_evidence, kind="stable")[:_LISTED_BY_SEARCH]
            probabilities[listed] = probabilities[listed].sum() * softmax(self.log_evidence[listed])
        error = np.sqrt(variance + self.survey.variance)
        return Posterior(inclusion, error, self.members[:, listed], probabilities[listed])

    def draws(self) -> Floats:
        """Draws × standardized parameters, by systematic resampling of the weighted ones."""
        space, probabilities = self.evidence.space, self.weights.mean(axis=0)
        shares = [probabilities[at] * each.shares for at, each in self.sampled.items()]
        edges = np.concatenate(shares).cumsum()
        passed = np.floor(edges / edges[-1] * _DRAWS + self.random.random()).astype(int)
        repeats = np.split(np.diff(passed, prepend=0), np.cumsum([len(s) for s in shares])[:-1])
        draws, filled = np.zeros((passed[-1], len(space.owner))), 0
        for (position, sampled), times in zip(self.sampled.items(), repeats, strict=True):
            chosen = sampled.draws.repeat(times, axis=0)
            draws[filled : filled + len(chosen), space.free(self.survey.models[position])] = chosen
            filled += len(chosen)
        return draws


def _averaged_fit(observations: Observations, params: Floats) -> Fit:
    spec = observations.spec
    draws = np.tile(spec.fixed, (len(params), 1, 1))
    draws.reshape(len(params), -1)[:, spec.cells] = params
    mean = Estimate(draws.mean(axis=0), np.empty((spec.fixed.size, 0)), math.nan, 0, True, 0)
    return Fit(spec, mean, gather_facts(observations), observations, draws=draws)


def _check(spec: Specification, space: ModelSpace) -> None:
    if not space.names:
        raise FormulaError("This model has no terms to select from. Add the candidates to it.")
    if groups := [group for side in spec.sides for group in side.groups]:
        raise FormulaError(
            f"select_terms cannot take (1 | {groups[0]}). Enter C({groups[0]}) as an ordinary "
            "term, or use fit_bayes."
        )
    if spec.weight_type == "sampling":
        raise DataError(
            "With sampling weights the likelihood is not that of the data, so models have no "
            'posterior probabilities. Test terms with fit().anova(test="Wald").'
        )
    if spec.family.n_equations > len(spec.scheme.equations):
        raise ValueError(
            "select_terms cannot estimate the guessing share. Estimate it with fit(), and then "
            "fix it, as in guessing=0.05."
        )
    if len(space.names) > MOST_TERMS or len(space.owner) > MOST_PARAMETERS:
        raise DataError(
            f"This model has {len(space.names)} terms and {len(space.owner):,} parameters, and the "
            f"limits of select_terms are {MOST_TERMS} and {MOST_PARAMETERS:,}. Leave out some "
            "terms, or merge rare levels."
        )
