"""Replies as tables and sentences."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from grape_client import replies
from grape_client.cli.output import format_cell, print_line, print_table
from grape_client.replies import Json, Trial

MAX_PARAMETER_COLUMNS = 8

_STATUSES: tuple[replies.Status, ...] = ("pending", "complete", "failed", "abandoned", "pruned")


def _format_exactly(value: object) -> str:
    """Format `value` with all of its digits, since users copy settings into instruments."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _get_settings(point: Mapping[str, Any]) -> Json:
    if point["params"] is not None:
        return dict(point["params"])
    return {"candidate": point["candidate"]} | ({} if point.get("data") is None else {"data": point["data"]})


def _list_keys(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _format_interval(estimate: Mapping[str, Any]) -> str:
    return "" if estimate["low"] is None else f"{format_cell(estimate['low'])} to {format_cell(estimate['high'])}"


def _format_estimate(estimate: Mapping[str, Any]) -> str:
    interval = _format_interval(estimate)
    return format_cell(estimate["mean"]) + (f" (95%: {interval})" if interval else "")


def print_records(records: Sequence[Mapping[str, Any]]) -> None:
    """Print a column for each key that has a value in any of `records`."""
    keys = [key for key in _list_keys(records) if any(record.get(key) is not None for record in records)]
    print_table([key.replace("_", " ") for key in keys], [[record.get(key) for key in keys] for record in records])


def print_fields(fields: Mapping[str, Any]) -> None:
    """Print a row for each of `fields` that is not empty."""
    rows = [[name, _format_exactly(value)] for name, value in fields.items() if value not in (None, [], {})]
    print_table(["field", "value"], rows)


def print_studies(studies: Iterable[replies.StudyInfo]) -> None:
    """Print a row for each study."""
    rows = [
        [
            study["name"],
            study["direction"],
            *(study["counts"][status] for status in _STATUSES),
            study["budget"],
            study["best"] and study["best"]["value"],
        ]
        for study in studies
    ]
    print_table(["study", "direction", *_STATUSES, "budget", "best"], rows)


def print_definition(study: replies.StudyInfo) -> None:
    """Print a study's fields, then a table of its parameters and one of its outcomes."""
    print_fields({name: value for name, value in study.items() if name not in {"parameters", "outcomes", "best"}})
    for records in filter(None, (study["parameters"], study["outcomes"])):
        print()
        print_records([{"name": each["name"]} | _omit_false(each) for each in records])


def _omit_false(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not False}


def print_points(points: Mapping[str, Mapping[str, Any]]) -> None:
    """Print a column for each of `points`, by title. An inactive parameter has an empty cell."""
    settings = list(map(_get_settings, points.values()))
    rows = [
        [name, *(_format_exactly(each[name]) if name in each else "" for each in settings)]
        for name in _list_keys(settings)
    ]
    print_table(["", *points], rows)


def print_asked(asked: replies.Asked) -> None:
    """Print the trials of an ask, and why there are fewer than were requested."""
    if asked["trials"]:
        print_points({f"trial {trial['trial']}": trial for trial in asked["trials"]})
    if asked["reason"]:
        print_line(asked["reason"])


def print_trials(trials: Sequence[Trial]) -> None:
    """Print a row for each trial, with up to `MAX_PARAMETER_COLUMNS` of its scalar parameters."""
    results = [trial["values"] or ({} if trial["value"] is None else {"value": trial["value"]}) for trial in trials]
    settings = [
        {name: value for name, value in _get_settings(trial).items() if not isinstance(value, list)} for trial in trials
    ]
    outcomes, names = _list_keys(results), _list_keys(settings)[:MAX_PARAMETER_COLUMNS]
    rows = [
        [
            trial["trial"],
            _describe_status(trial),
            trial["stage"],
            *map(result.get, outcomes),
            *map(setting.get, names),
            trial["note"],
        ]
        for trial, result, setting in zip(trials, results, settings, strict=True)
    ]
    print_table(["trial", "status", "stage", *outcomes, *names, "note"], rows)


def _describe_status(trial: Trial) -> str:
    return "excluded" if trial["excluded"] else "infeasible" if trial["feasible"] is False else trial["status"]


def print_recommendation(best: Trial | None, recommendation: replies.Recommendation) -> None:
    """Print the best reading, the recommendation with its alternatives, the front and the advice on stopping."""
    if recommendation["params"] is None and recommendation["candidate"] is None:
        print_line(recommendation["reason"] or "There is no result yet that meets the limits.")
        return
    if best:
        print(f"Best reading: {format_cell(best['value'])}, in trial {best['trial']}.")
    subject = "this untried setting" if recommendation["trial"] is None else f"trial {recommendation['trial']}"
    print(f"Use {subject}: expect {_format_estimate(recommendation)}.")
    print_points({"setting": recommendation})
    if len(recommendation["outcomes"] or {}) > 1:
        print()
        print_predictions([recommendation])
    if recommendation["front"]:
        print("\nPareto front:")
        print_trials(recommendation["front"])
    for alternative in recommendation["alternatives"]:
        print(f"Alternative: trial {alternative['trial']}, expect {_format_estimate(alternative)}.")
    for sentence in filter(
        None, [recommendation["reason"], recommendation["stop"] and recommendation["stop"]["reason"]]
    ):
        print_line(sentence)


def print_predictions(predictions: Sequence[replies.Prediction]) -> None:
    """Print a row for each outcome of each prediction."""
    has_limits = any(prediction["feasible_probability"] not in {None, 1} for prediction in predictions)
    records = [
        {
            "point": index if len(predictions) > 1 else None,
            "outcome": name,
            "mean": estimate["mean"],
            "95% interval": _format_interval(estimate),
            "feasible probability": prediction["feasible_probability"] if has_limits else None,
        }
        for index, prediction in enumerate(predictions)
        for name, estimate in (prediction["outcomes"] or {}).items()
    ]
    if records:
        print_records(records)


def print_effects(effects: replies.Effects) -> None:
    """Print the parameters, most important first, and the quality of the model's fit."""
    rows = []
    for effect in sorted(effects["parameters"], key=lambda each: -each["importance"]):
        near_optimal = effect["near_optimal_range"]
        values = near_optimal and (near_optimal["values"] or _format_interval(near_optimal))
        rows.append([effect["name"], f"{effect['importance']:.1%}", values])
    if rows:
        print_table(["parameter", "importance", "near-optimal values"], rows)
    if fit := effects["fit"]:
        print(f"Cross-validated R2 {fit['r_squared']:.2f}, coverage {fit['coverage']:.0%}, noise {fit['noise']:.3g}.")
    if effects["reason"]:
        print_line(effects["reason"])


def print_gradient(gradient: replies.Gradient) -> None:
    """Print each parameter's slope at the recommendation."""
    rows = [
        [slope["name"], slope["slope"], _format_interval(slope), f"{slope['importance']:.1%}"]
        for slope in gradient["parameters"]
    ]
    print_table(["parameter", "slope", "95% interval", "local importance"], rows)
    print()
    print_records([{name: value for name, value in gradient.items() if isinstance(value, float | bool)}])
    if gradient["reason"]:
        print_line(gradient["reason"])


def print_progress(progress: replies.Progress) -> None:
    """Print a row for each complete trial, with the best value so far or the hypervolume."""
    summaries = {"best so far": progress["best"], "hypervolume": progress["hypervolume"]}
    columns: list[tuple[str, Sequence[object]]] = [("trial", progress["trial"]), ("stage", progress["stage"])]
    columns += [*progress["values"].items(), *((title, column) for title, column in summaries.items() if column)]
    print_table([title for title, _ in columns], zip(*(column for _, column in columns), strict=True))


def print_import(reply: Mapping[str, Any]) -> None:
    """Print the counts of an import, then its notices."""
    print_records([{name: value for name, value in reply.items() if name not in {"notices", "preview"}}])
    for notice in reply.get("notices", []):
        print_line(notice)
