"""Plotly figures of a study's replies. Plotly interprets HTML tags in labels, so every name is escaped."""

import math
from collections.abc import Collection, Mapping, Sequence
from html import escape
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from grape_client.replies import Effects, ParameterEffect, Progress, StudyInfo

MAX_CURVE_COLUMNS = 3

_PRIMARY_COLOR, _ACCENT_COLOR, _MUTED_COLOR = "#6a3d9a", "#e08214", "#a0a0a0"
_INTERVAL_COLOR = "rgba(106, 61, 154, 0.2)"
_TEMPLATE = "plotly_white"


def _escape_label(label: object) -> str:
    return escape(str(label), quote=False)


def _group_trials(progress: Progress, front: Collection[int] = ()) -> list[tuple[str, dict[str, str], list[int]]]:
    """Return the legend label, the marker and the indices into `progress` of each non-empty group of trials."""
    groups: dict[str, list[int]] = {"trials": [], "not eligible": [], "front": []}
    for index, (number, is_eligible) in enumerate(zip(progress["trial"], progress["eligible"], strict=True)):
        groups["front" if number in front else "trials" if is_eligible else "not eligible"].append(index)
    markers = [{"color": _PRIMARY_COLOR}, {"color": _MUTED_COLOR, "symbol": "x"}, {"color": _ACCENT_COLOR}]
    return [(name, marker, rows) for (name, rows), marker in zip(groups.items(), markers, strict=True) if rows]


def _select_rows(column: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    return [column[row] for row in rows]


def plot_history(progress: Progress) -> go.Figure:
    """Plot each result and the best value so far, or the hypervolume of several objectives, by trial number."""
    figure = go.Figure(layout={"template": _TEMPLATE, "xaxis_title": "trial"})
    line = {"x": progress["trial"], "mode": "lines", "line": {"shape": "hv", "color": _ACCENT_COLOR}}
    if len(progress["values"]) > 1:
        figure.add_scatter(y=progress["hypervolume"], name="hypervolume", **line)
        return figure.update_layout(yaxis_title="hypervolume")
    ((name, values),) = progress["values"].items()
    for label, marker, rows in _group_trials(progress):
        x, y = _select_rows(progress["trial"], rows), _select_rows(values, rows)
        figure.add_scatter(x=x, y=y, mode="markers", marker=marker, name=label)
    figure.add_scatter(y=progress["best"], name="best so far", **line)
    return figure.update_layout(yaxis_title=_escape_label(name))


def plot_front(progress: Progress, front: Collection[int]) -> go.Figure:
    """Plot the readings of the objectives against each other, and mark the trials whose numbers are in `front`."""
    values = {_escape_label(name): column for name, column in progress["values"].items()}
    if len(values) < 2:
        raise ValueError(f"plot_front: expected at least 2 objectives, got {len(values)}; use plot_history")
    figure = go.Figure(layout={"template": _TEMPLATE})
    for label, marker, rows in _group_trials(progress, front):
        style = {"name": label, "marker": marker, "text": [f"trial {progress['trial'][row]}" for row in rows]}
        columns = {name: _select_rows(column, rows) for name, column in values.items()}
        if len(columns) == 2:
            x, y = columns.values()
            figure.add_scatter(x=x, y=y, mode="markers", **style)
        else:
            figure.add_splom(dimensions=[{"label": name, "values": each} for name, each in columns.items()], **style)
    if len(values) == 2:
        x_title, y_title = values
        figure.update_layout(xaxis_title=x_title, yaxis_title=y_title)
    return figure


def plot_effects(effects: Effects, info: StudyInfo, max_parameters: int) -> go.Figure:
    """Plot the curve and its 95% interval for each of the `max_parameters` most important parameters."""
    ranked = sorted((each for each in effects["parameters"] if each["curve"]), key=lambda each: -each["importance"])
    ranked = ranked[:max_parameters]
    if not ranked:
        title = effects["reason"] or "The study has no parameters."
        return go.Figure(layout={"template": _TEMPLATE, "title": _escape_label(title)})
    column_count = min(len(ranked), MAX_CURVE_COLUMNS)
    row_count = math.ceil(len(ranked) / column_count)
    titles = [f"{_escape_label(each['name'])} (importance {each['importance']:.0%})" for each in ranked]
    figure = make_subplots(row_count, column_count, shared_yaxes="all", subplot_titles=titles)
    parameters = {parameter["name"]: parameter for parameter in info["parameters"]}
    for index, effect in enumerate(ranked):
        parameter = parameters.get(effect["name"]) or parameters[effect["name"].rpartition("[")[0]]
        cell = {"row": index // column_count + 1, "col": index % column_count + 1}
        is_choice = parameter["type"] == "choice"
        for trace in _create_choice_traces(effect) if is_choice else _create_curve_traces(effect):
            figure.add_trace(trace, **cell)
        figure.update_xaxes(type="category" if is_choice else "log" if parameter.get("log") else "linear", **cell)
    figure.update_yaxes(title=_escape_label(effects["outcome"]), col=1)
    return figure.update_layout(template=_TEMPLATE, showlegend=False, height=120 + 260 * row_count)


def _split_curve(effect: ParameterEffect) -> list[list[Any]]:
    """Return the values, means, lows and highs of a curve, without its forbidden points, which have no estimate."""
    points: list[Mapping[str, Any]] = [point for point in effect["curve"] if point["low"] is not None]
    return [[point[key] for point in points] for key in ("value", "mean", "low", "high")]


def _create_curve_traces(effect: ParameterEffect) -> list[go.Scatter]:
    x, means, lows, highs = _split_curve(effect)
    band = {"fill": "toself", "fillcolor": _INTERVAL_COLOR, "mode": "none", "hoverinfo": "skip"}
    return [
        go.Scatter(x=x + x[::-1], y=highs + lows[::-1], name="95% interval", **band),
        go.Scatter(x=x, y=means, mode="lines", line_color=_PRIMARY_COLOR, name=_escape_label(effect["name"])),
    ]


def _create_choice_traces(effect: ParameterEffect) -> list[go.Scatter]:
    x, means, lows, highs = _split_curve(effect)
    errors = {
        "array": [high - mean for high, mean in zip(highs, means, strict=True)],
        "arrayminus": [mean - low for low, mean in zip(lows, means, strict=True)],
    }
    style = {"mode": "markers", "marker_color": _PRIMARY_COLOR, "name": _escape_label(effect["name"])}
    return [go.Scatter(x=list(map(_escape_label, x)), y=means, error_y=errors, **style)]
