"""The jobs that describe how the parameters affect an outcome: over the whole space, and at the recommendation."""

import numpy as np

from grape_core.space import Array
from service.domain.parameter import Parameter
from service.domain.parameter_space import ParameterSpace
from service.schemas.answers import (
    CurvePoint,
    Effects,
    Estimate,
    Gradient,
    ModelFit,
    NearOptimalRange,
    ParameterEffect,
    Slope,
    ValidationPoint,
)
from service.schemas.common import format_point_fields
from service.storage import trials
from service.workers import process, reasons
from service.workers.analysis import Analysis, read_analysis
lazy from grape_core.inference import effects, gradient

MAX_CURVE_COUNT = 50  # the most important parameters get a curve
CURVE_POINT_COUNT = 21
MAX_VALIDATION_POINTS = 200
MIN_EFFECTS_COUNT_RANGE = (8, 30)  # results; within it, two more than there are parameters
MIN_R_SQUARED = 0.2


def _list_curve_entries(parameter: Parameter, current: float) -> Array:
    """Return the entries of `x` along the curve of `parameter`, in order. They include `current`."""
    if parameter.values:
        return np.array([i for i in parameter.ranked_indices if i not in parameter.retired_indices], float)
    low, high = parameter.bounds[0], parameter.highest_entry
    fractions = np.linspace(0, 1, CURVE_POINT_COUNT)
    entries = np.geomspace(low, high, CURVE_POINT_COUNT) if parameter.log else low * (1 - fractions) + high * fractions
    if parameter.spacing:
        is_short = parameter.step_count < CURVE_POINT_COUNT
        levels = range(parameter.step_count + 1) if is_short else np.rint((entries - low) / parameter.spacing).tolist()
        entries = np.array([parameter.compute_level(int(level)) for level in levels])
    return np.union1d(entries.clip(low, high), [current])


def _vary_entry(space: ParameterSpace, x: Array, index: int, entries: Array) -> Array:
    """Return the coordinates (m, d) of `x` with its entry `index` at each of `entries`, or NaN where none is allowed.

    Under linear constraints the other parameters move as little as needed.
    """
    encoder = space.encoder
    varied = np.tile(
        np.where(np.isnan(x), encoder.decode_entries(encoder.encode_points(x[None]))[0], x), (len(entries), 1)
    )
    varied[:, index] = entries
    varied = space.rules.clear_inactive_entries(varied)
    points = encoder.encode_points(varied)
    for row in np.flatnonzero(~space.contains_points(varied)):
        held = encoder.encode_entries(np.where(np.arange(len(x)) == index, entries[row], np.nan))
        box = encoder.search_space.fix_axes(held)
        moved = box.project_points(points[[row]])
        is_allowed = space.constraints and not space.rules.find_forbidden_points(varied[[row]])[0]
        points[row] = moved[0] if is_allowed and box.contains_points(moved)[0] else np.nan
    return points


def _find_range_end(parameter: Parameter, entries: Array, margins: Array) -> float:
    """Return the entry at which `margins` first falls below 0, going from `entries[0]` along `entries`."""
    if not len(outside := np.flatnonzero(margins < 0)):
        return float(entries[-1])
    (inner, outer), (above, below) = entries[outside[0] - 1 :][:2], margins[outside[0] - 1 :][:2]
    fraction = above / (above - below)
    end = float(inner * (1 - fraction) + outer * fraction)
    if not parameter.spacing or not fraction:
        return end
    level = (end - parameter.bounds[0]) / parameter.spacing
    return parameter.compute_level(int(np.floor(level + 1e-9) if outer > inner else np.ceil(level - 1e-9)))


def _find_range(parameter: Parameter, entries: Array, margins: Array, current: float) -> NearOptimalRange:
    """Return the values with a margin of at least 0; of a number, the interval of them around `current`."""
    margins = np.where(entries == current, margins.clip(min=0), margins)
    if parameter.values:
        return NearOptimalRange(values=[parameter.values[int(entry)] for entry in entries[margins >= 0]])
    index = int(np.flatnonzero(entries == current)[0])
    return NearOptimalRange(
        low=_find_range_end(parameter, entries[index::-1], margins[index::-1]),
        high=_find_range_end(parameter, entries[index:], margins[index:]),
    )


def _format_entry(parameter: Parameter, entry: float) -> object:
    if parameter.values:
        return parameter.values[int(entry)]
    return int(entry) if parameter.type == "int" else float(entry)


def _add_curves(analysis: Analysis, outcome: int, x: Array, described: dict[int, ParameterEffect]) -> None:
    """Give each of `described`, by index in `x`, its curve through the recommended `x` and its near-optimal range."""
    space = analysis.study.definition.space
    all_entries = {index: _list_curve_entries(space.entry_parameters[index], x[index]) for index in described}
    points = np.vstack([_vary_entry(space, x, index, entries) for index, entries in all_entries.items()])
    is_allowed, margins = ~np.isnan(points).any(1), np.full(len(points), -np.inf)
    recommended = space.encoder.encode_points(x)
    margins[is_allowed] = effects.compute_optimality_margins(analysis.model, outcome, points[is_allowed], recommended)
    allowed_rows: list[int] = np.flatnonzero(is_allowed).tolist()
    estimates = dict(zip(allowed_rows, analysis.estimate_outcome(outcome, points[is_allowed]), strict=True))
    start = 0
    for index, entries in all_entries.items():
        parameter = space.entry_parameters[index]
        described[index].near_optimal_range = _find_range(parameter, entries, margins[start:][: len(entries)], x[index])
        described[index].curve = [
            CurvePoint(value=_format_entry(parameter, entry), **dict(estimates.get(row, Estimate())))
            for row, entry in enumerate(entries, start)
            if parameter.values or row in estimates
        ]
        start += len(entries)


def _describe_parameters(analysis: Analysis, outcome: int, x: Array | None) -> list[ParameterEffect]:
    space = analysis.study.definition.space
    importances = effects.compute_importances(analysis.model, outcome, space.encoder.axis_entries)
    importances = np.pad(importances, (0, len(space.labels) - len(importances)))
    described = [
        ParameterEffect(name=name, importance=each) for name, each in zip(space.labels, importances, strict=True)
    ]
    if x is not None:
        order = np.argsort(-importances, kind="stable")
        _add_curves(analysis, outcome, x, {i: described[i] for i in order[~np.isnan(x[order])][:MAX_CURVE_COUNT]})
    return described


def _describe_fit(analysis: Analysis, outcome: int) -> ModelFit:
    validation, sign = effects.cross_validate(analysis.model, outcome), analysis.signs[outcome]
    count = len(validation.rows)
    points = [
        ValidationPoint(
            trial=analysis.numbers[validation.rows[i]],
            observed=sign * validation.readings[i],
            predicted=sign * validation.predictions[i],
        )
        for i in np.linspace(0, count - 1, min(count, MAX_VALIDATION_POINTS)).round().astype(int)
    ]
    return ModelFit(r_squared=validation.r_squared, coverage=validation.coverage, noise=validation.noise, points=points)


def _describe_effects(analysis: Analysis, outcome: int, x: Array | None) -> Effects:
    definition, model = analysis.study.definition, analysis.model.get_outcome_model(outcome)
    reply = Effects(outcome=definition.outcome_set.names[outcome])
    parameter_count = 0 if definition.pool else int(definition.space.encoder.is_variable.sum())
    if len(model.rows) < (min_count := int(np.clip(parameter_count + 2, *MIN_EFFECTS_COUNT_RANGE))):
        reply.reason = reasons.describe_too_few_results(len(model.rows), min_count)
    elif not model.fits:
        reply.reason = reasons.describe_missing_model(model)
    else:
        reply.fit = _describe_fit(analysis, outcome)
        reply.parameters = [] if definition.pool else _describe_parameters(analysis, outcome, x)
        reply.reason = reasons.POOR_FIT if reply.parameters and reply.fit.r_squared < MIN_R_SQUARED else None
    return reply


def _read_recommended_trial(name: str, outcome_name: str | None) -> tuple[Analysis, int, trials.TrialRow | None]:
    """Return the analysis of the study `name`, the index of its outcome `outcome_name`, and the recommended trial."""
    with process.begin_transaction() as connection:
        analysis = read_analysis(connection, name)
        outcome, ranking = analysis.find_outcome_index(outcome_name), analysis.ranking
        if ranking is None:
            return analysis, outcome, None
        return analysis, outcome, trials.get_trial(connection, analysis.study, int(analysis.numbers[ranking.rows[0]]))


def compute_effects(name: str, outcome_name: str | None) -> Effects:
    """Return the effects on the outcome `outcome_name`, by default the first objective, of the study `name`."""
    analysis, outcome, row = _read_recommended_trial(name, outcome_name)
    x = None if row is None else row.x
    return analysis.get_answer(("effects", outcome), lambda: _describe_effects(analysis, outcome, x))


def _compute_switch_change(analysis: Analysis, outcome: int, x: Array, index: int) -> float:
    """Return the root mean square change of `outcome` if the choice at `index` of `x` takes another value."""
    space = analysis.study.definition.space
    entries = _list_curve_entries(space.entry_parameters[index], x[index])
    points = _vary_entry(space, x, index, np.append(x[index], entries[entries != x[index]]))
    means = analysis.model.get_outcome_model(outcome).predict_smooth_means(points[~np.isnan(points).any(1)])
    return float(np.hypot.reduce(means / 2 - means[0] / 2) / np.sqrt(max(len(means) - 1, 1)) * 2)


def _describe_slopes(analysis: Analysis, outcome: int, x: Array, axis_slopes: Array) -> list[Slope]:
    """Return the slope of each entry of `x`, from the mean and the interval (3, d) along each axis."""
    space, sign = analysis.study.definition.space, analysis.signs[outcome]
    means, *ends = (space.encoder.convert_slopes(sign * row, x) + 0.0 for row in axis_slopes)
    is_active = space.encoder.is_variable & ~np.isnan(x)
    is_unordered = np.array([each.type == "choice" and not each.ordered for each in space.entry_parameters])
    changes = np.abs(space.encoder.sum_per_entry(axis_slopes[0])) * is_active
    for index in np.flatnonzero(is_unordered & is_active).tolist():
        changes[index] = _compute_switch_change(analysis, outcome, x, index)
    squares = np.square(changes / (changes.max() or 1))
    rows = np.where(is_unordered | np.isnan(x), np.array(None), [means, np.minimum(*ends), np.maximum(*ends)])
    return [
        Slope(name=label, slope=slope, low=low, high=high, importance=importance)
        for label, slope, low, high, importance in zip(space.labels, *rows, squares / (squares.sum() or 1), strict=True)
    ]


def _describe_gradient(analysis: Analysis, outcome: int, row: trials.TrialRow) -> Gradient:
    definition, model, point = analysis.study.definition, analysis.model, analysis.encoder.encode_points(row.x)
    reply = Gradient(**format_point_fields(definition, row.x, row.candidate))
    if reason := reasons.describe_missing_model(model.get_outcome_model(outcome)):
        return reply.model_copy(update={"reason": reason})
    report, first = gradient.describe_gradient(model, outcome, point), analysis.dataset.objectives[0].outcome
    reply.parameters = [] if definition.pool else _describe_slopes(analysis, outcome, row.x, report.slopes)
    reply.descent_probability, reply.expected_progress = report.descent_probability, report.expected_progress
    reply.noise = report.noise
    if analysis.ranking and model.get_outcome_model(first).fits:
        first_report = report if outcome == first else gradient.describe_gradient(model, first, point)
        reply.converged = gradient.has_converged(model, analysis.ranking, first_report)
    return reply


def compute_gradient(name: str, outcome_name: str | None) -> Gradient:
    """Return the gradient of the outcome `outcome_name`, by default the first objective, at the recommendation."""
    analysis, outcome, row = _read_recommended_trial(name, outcome_name)
    if row is None:
        return Gradient(reason=reasons.describe_no_eligible_trial(analysis.dataset))
    return analysis.get_answer(("gradient", outcome), lambda: _describe_gradient(analysis, outcome, row))
