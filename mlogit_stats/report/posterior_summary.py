"""The summary of a Bayesian fit."""

from mlogit_stats.bayes.posterior import parameters
from mlogit_stats.bayes.priors import GUESSING_BETA, SPREAD_RATE, SPREAD_SHAPE
from mlogit_stats.bayes.tables import describe, tidy
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.report.document import Document, Row, Section, Table
from mlogit_stats.report.explanations import method_notes
from mlogit_stats.report.numbers import format_count, format_fixed, format_number
from mlogit_stats.report.summary import data_facts, heading

_MOST_LEVELS = 30


def posterior_summary(fit: Fit, alpha: float = 0.05) -> Document:
    spec, posterior = fit.spec, fit.posterior
    groups = [group for side in spec.sides for group in side.coded_groups]
    long = {group.factor: group.columns for group in groups if len(group.columns) > _MOST_LEVELS}
    facts = [
        *data_facts(fit),
        *{f"Levels of {group.factor}": str(len(group.columns)) for group in groups}.items(),
        ("Chains", str(posterior.chains)),
        ("Draws per chain", str(posterior.diverging.shape[1])),
        ("Warm-up per chain", str(posterior.tune)),
        ("Divergences", format_count(posterior.diverging.sum())),
        ("Seed", str(posterior.seed)),
    ]
    scale = "Estimates are on the scale of log odds. " if spec.scheme.log_odds else ""
    notes = [
        f"{scale}The HDI is the shortest interval that holds {100 - 100 * alpha:g}% of the draws, "
        "and ESS is the bulk effective sample size.",
        _priors(fit, bool(groups)),
        *method_notes(fit),
    ]
    if long:
        notes.append(f"The deflections of {', '.join(long)} are too many to list: see tidy().")
    return Document(
        title=f"{spec.scheme.title} of {spec.response.name} (Bayesian)",
        alerts=fit.alerts,
        facts=facts,
        tables=[_table(fit, alpha, {column for columns in long.values() for column in columns})],
        notes=notes,
    )


def group_sentences(fit: Fit, alpha: float) -> list[str]:
    """How far each group's levels differ, in each equation."""
    spec = fit.spec
    if not fit.posterior.group_sd.size:
        return []
    values = describe(fit, fit.posterior.group_sd, alpha)
    rows = zip(values["estimate"], values["conf_low"], values["conf_high"], strict=True)
    scale = "log odds" if spec.scheme.log_odds else "linear predictors"
    sentences = []
    for split, side in zip(spec.scheme.equations, spec.sides, strict=True):
        for group in side.groups:
            mean, low, high = (format_number(value, 2, 2) for value in next(rows))
            sentences.append(
                f"Between levels of {group}, the {scale} of {heading(spec, split)} vary with a "
                f"standard deviation of {mean} ({100 - 100 * alpha:g}% HDI {low} to {high})."
            )
    return [
        *sentences,
        "Comparisons above are within a level, and any odds are an average level's.",
    ]


def _table(fit: Fit, alpha: float, hidden: set[int]) -> Table:
    spec, splits = fit.spec, fit.spec.scheme.equations
    columns = ["estimate", "std_error", "mode", "conf_low", "conf_high", "ess_bulk", "r_hat"]
    values = tidy(fit, False, alpha)[columns].to_numpy().tolist()
    rows: list[Row | Section] = []
    equation = None
    for parameter, (*numbers, ess, r_hat) in zip(parameters(spec), values, strict=True):
        if parameter.equation != equation:
            equation = parameter.equation
            rows.append(Section(heading(spec, splits[equation]) if equation < len(splits) else ""))
        if parameter.column not in hidden:
            cells = [format_number(number, 3, 2) for number in numbers]
            rows.append(Row(parameter.term, [*cells, format_fixed(ess, 0), format_fixed(r_hat, 3)]))
    return Table(["Mean", "SD", "Mode", "HDI low", "HDI high", "ESS", "R-hat"], rows)


def _priors(fit: Fit, grouped: bool) -> str:
    spec, posterior = fit.spec, fit.posterior
    priors = [f"Normal(0, sd {posterior.prior_scale:g}) on each standardized coefficient"]
    if spec.scheme.tree is None and posterior.prior_reference != str(spec.scheme.reference):
        priors[0] += f" against {posterior.prior_reference}, the reference that was fitted"
    if grouped:
        priors.append(f"Gamma(shape {SPREAD_SHAPE}, rate {SPREAD_RATE}) on each group's sd")
    if spec.family.n_equations > len(spec.sides):
        priors.append("Beta({:g}, {:g}) on the guessing share".format(*GUESSING_BETA))
    return f"Priors: {'; '.join(priors)}."
