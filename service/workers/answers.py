"""The jobs that recommend a setting and predict outcomes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from grape_core.space import Array, Box
from service.errors import InvalidInputError, prefix_errors
from service.schemas.answers import Alternative, Predictions, Recommendation, StopAdvice
from service.schemas.common import format_point_fields
from service.schemas.trials import Setting, Trial
from service.storage import candidates, trials
from service.workers import process, reasons
from service.workers.analysis import Analysis, read_analysis
lazy from grape_core.inference import recommendation, stopping


def _read_trials(connection: sa.Connection, analysis: Analysis, rows: Sequence[int]) -> list[Trial]:
    """Return the trials of the dataset's `rows`, in that order."""
    numbers = analysis.numbers[list(rows)].tolist()
    stored = {row.number: row for row in trials.list_trials_by_number(connection, analysis.study, numbers)}
    return [Trial.from_row(stored[number], analysis.study) for number in numbers]


def _advise_stop(analysis: Analysis, ranking: recommendation.Ranking) -> StopAdvice:
    decision = stopping.decide_stop(analysis.model, ranking)
    return StopAdvice(
        recommended=decision.verdict == "stop",
        reason=reasons.describe_stop(decision, len(analysis.dataset.objectives)),
        regret_bound=decision.regret_bound,
    )


def _apply_fixed(
    analysis: Analysis, ranking: recommendation.Ranking, entries: Array, space: Box
) -> tuple[recommendation.Ranking | None, Array | None]:
    """Return the ranking of the results that have the fixed `entries`, and an untried point if that is better."""
    dataset = analysis.dataset
    values = analysis.study.definition.space.encoder.encode_entries(entries)
    has_values = (np.isnan(values) | (np.abs(dataset.points - values) <= 1e-12)).all(1)
    rows = np.flatnonzero(dataset.is_eligible & has_values)
    matching = recommendation.rank_results(analysis.model, rows) if len(rows) else None
    if not analysis.model.has_enough_results:
        return matching, None
    tried = dataset.points[matching.rows[:1] if matching else rows]
    best = recommendation.find_best_point(analysis.model, space, ranking, tried)
    return matching, None if best is None or (tried == best).all(1).any() else best


def _describe_settings(
    connection: sa.Connection, analysis: Analysis, ranking: recommendation.Ranking | None, untried: Array | None
) -> dict[str, Any]:
    """Return the fields of the recommended point, `untried` or else the first of `ranking`, and its alternatives."""
    points = analysis.dataset.points
    rows = [int(ranking.rows[0])] if ranking and untried is None else []
    point = points[rows[0]] if untried is None else untried
    alternatives = recommendation.select_alternatives(analysis.model, ranking, point) if ranking else []
    prediction, *others = analysis.predict_points(np.vstack([point, points[alternatives]]))
    stored = _read_trials(connection, analysis, rows + alternatives)
    fields = (dict(stored[0]) if rows else {}) | dict(prediction)
    fields["alternatives"] = [
        Alternative.model_validate(dict(trial) | dict(other))
        for trial, other in zip(stored[len(rows) :], others, strict=True)
    ]
    return fields


def compute_recommendation(name: str, fixed: Mapping[str, object]) -> Recommendation:
    """Return the recommendation of the study `name`, among the points that have the values `fixed`."""
    with process.begin_transaction() as connection:
        analysis = read_analysis(connection, name)
        definition, untried = analysis.study.definition, None
        if fixed and definition.pool:
            raise InvalidInputError("fixed: a pool has no parameters; leave it out")
        entries, space = definition.space.fix_parameters("fixed", fixed) if fixed else (np.zeros(0), None)
        reply: dict[str, Any] = {"front": [] if len(analysis.dataset.objectives) > 1 else None}
        if (overall := analysis.ranking) is None:
            reason = reasons.describe_no_eligible_trial(analysis.dataset)
            return Recommendation(**reply, reason=reason, stop=StopAdvice(reason=reason))
        reply["stop"], ranking = analysis.get_answer("stop", lambda: _advise_stop(analysis, overall)), analysis.ranking
        if space is not None:
            ranking, untried = analysis.get_answer(
                ("fixed", entries.tobytes()), lambda: _apply_fixed(analysis, overall, entries, space)
            )
        if ranking is None and untried is None:
            return Recommendation(**reply, reason=reasons.NO_FIXED_POINT)
        reply |= _describe_settings(connection, analysis, ranking, untried)
        if untried is not None:
            reply |= format_point_fields(definition, definition.space.decode_points(untried[None], entries)[0], None)
        if ranking and reply["front"] is not None:
            reply["front"] = _read_trials(connection, analysis, sorted(ranking.find_front()))
        reply["reason"] = reasons.describe_missing_model(analysis.model.objective_models[0])
        return Recommendation.model_validate(reply)


def _parse_setting(connection: sa.Connection, analysis: Analysis, setting: Setting) -> Array:
    """Return the point of `setting` in its stored form. It must lie inside the bounds."""
    definition = analysis.study.definition
    given = [name for name in ("params", "x", "candidate") if getattr(setting, name) is not None]
    allowed = ["candidate"] if definition.pool else ["params", "x"]
    if len(given) != 1 or given[0] not in allowed:
        raise InvalidInputError(f"expected exactly one field, {' or '.join(allowed)}; got {given}")
    if setting.candidate is None:
        return definition.space.parse_point(given[0], getattr(setting, given[0]))
    (row,) = candidates.get_candidates_by_id(connection, analysis.study, [setting.candidate], "candidate")
    return np.array([row.number], float)


def compute_predictions(name: str, settings: Sequence[Setting]) -> Predictions:
    """Return the estimates of the outcomes of the study `name` at each of `settings`."""
    with process.begin_transaction() as connection:
        analysis, x = read_analysis(connection, name), []
        for index, setting in enumerate(settings):
            with prefix_errors(f"points[{index}]"):
                x.append(_parse_setting(connection, analysis, setting))
    return Predictions(
        predictions=analysis.predict_points(analysis.encoder.encode_points(np.array(x))),
        reason=reasons.describe_missing_model(analysis.model.objective_models[0]),
    )
