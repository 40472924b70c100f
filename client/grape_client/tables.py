"""Conversions between request bodies and files, DataFrames and arrays. pandas and numpy load only on demand."""

import io
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

lazy import numpy as np
lazy import pandas as pd

from grape_client.replies import Json, StudyInfo, Trial
from grape_client.transport import CSV_TYPE, NPY_TYPE, Upload, encode_json

# Names the column of `data` in a DataFrame of trials. A table holds it as JSON, so that the text "17" stays text.
_DATA_COLUMN_ATTRIBUTE = "grape_data_column"


class ArrayLike(Protocol):
    """A numpy array, a torch tensor or a pandas object."""

    def __array__(self) -> Any: ...


type Table = Iterable[Mapping[str, Any]] | ArrayLike | str | os.PathLike[str]
type Points = Iterable[Mapping[str, Any] | Sequence[float]] | Mapping[str, Any] | ArrayLike


def is_dataframe(table: object) -> bool:
    """Return whether `table` is a pandas DataFrame, without importing pandas."""
    return "pandas" in sys.modules and isinstance(table, pd.DataFrame)


def is_array(table: object) -> bool:
    """Return whether `table` is an array or tensor."""
    return hasattr(table, "__array__") and not is_dataframe(table)


def flatten_params(params: Mapping[str, Any]) -> Json:
    """Replace each block of `params` with its entries, under labels such as `trim[0]`."""
    flat: Json = {}
    for name, value in params.items():
        flat |= {f"{name}[{i}]": entry for i, entry in enumerate(value)} if isinstance(value, list) else {name: value}
    return flat


def list_parameter_labels(info: StudyInfo) -> list[str]:
    """Return the label of each entry of `x`."""
    sizes = {parameter["name"]: parameter.get("size") for parameter in info["parameters"]}
    return list(flatten_params({name: size and [None] * size for name, size in sizes.items()}))


def list_outcome_names(info: StudyInfo) -> list[str]:
    """Return the names of the outcomes. A study that declares none has the outcome "value"."""
    return [outcome["name"] for outcome in info["outcomes"]] or ["value"]


def encode_table(field: str, table: Any) -> Json | Upload:
    """Return the request body for a path, a DataFrame, or rows, which are sent as a list in `field`."""
    if isinstance(table, str | os.PathLike):
        return Upload.from_file(table)
    if is_dataframe(table):
        return _encode_dataframe(table)
    if isinstance(table, Mapping):
        raise TypeError(f"{field}: expected a list of rows, a DataFrame, an array or a path, got one dictionary")
    return {field: list(table)}


def _encode_dataframe(frame: pd.DataFrame) -> Upload:
    """Encode `frame` as CSV, so that its columns follow the rules of a file. A named index counts as a column."""
    frame = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        is_data = frame.columns[index] == frame.attrs.get(_DATA_COLUMN_ATTRIBUTE)
        if is_data or pd.api.types.is_object_dtype(dtype):
            json_types = (dict, list, str, bool) if is_data else (dict, list)
            cells = [encode_json(cell) if isinstance(cell, json_types) else cell for cell in frame.iloc[:, index]]
            frame.isetitem(index, pd.array(cells, dtype=object))
    has_named_index = any(name is not None and name not in frame.columns for name in frame.index.names)
    return Upload(frame.to_csv(index=has_named_index).encode(), f"{CSV_TYPE}; charset=utf-8")


def encode_vectors(vectors: Any) -> Upload:
    """Encode an array of shape (candidate_count, dim) as a .npy file."""
    np.save(file := io.BytesIO(), np.asarray(vectors), allow_pickle=False)
    return Upload(file.getvalue(), NPY_TYPE)


def _replace_nan(row: Iterable[float]) -> list[float | None]:
    return [None if math.isnan(entry) else entry for entry in row]


def convert_array_to_trials(table: Any, values: Any, info: StudyInfo) -> list[Json]:
    """Convert arrays to rows like tells.

    Args:
        table: Shape (row_count, dim), with rows like `x`. If `values` is None, the outcomes follow in each row.
        values: Shape (row_count,) or (row_count, outcome_count), or None. NaN is an unmeasured outcome, and a row
            without any outcome is a failed trial.
        info: The study.
    """
    dim, names = len(list_parameter_labels(info)), list_outcome_names(info)
    arrays = [np.asarray(array, dtype=float) for array in (table, values) if array is not None]
    shapes = " and ".join(str(array.shape) for array in arrays)
    if any(array.ndim not in {1, 2} or len(array) != len(arrays[0]) for array in arrays):
        raise ValueError(f"trials: expected a row for each trial in each array, got shape {shapes}")
    matrix = np.column_stack(arrays)
    if matrix.shape[1] != dim + len(names) or (values is not None and arrays[0].size != len(matrix) * dim):
        raise ValueError(f"trials: expected {dim} columns for x, then {len(names)} for {names}, got shape {shapes}")
    rows = []
    for row in map(_replace_nan, matrix.tolist()):
        measured = {name: value for name, value in zip(names, row[dim:], strict=True) if value is not None}
        rows.append({"x": row[:dim]} | ({"values": measured} if measured else {"status": "failed"}))
    return rows


def convert_dataframe_to_points(frame: Any, info: StudyInfo) -> list[Json]:
    """Return a point for each row of `frame`. Columns that name no parameter are ignored."""
    if info["pool"]:
        return [{"candidate": candidate} for candidate in frame["candidate"].tolist()]
    labels = list_parameter_labels(info) + [parameter["name"] for parameter in info["parameters"]]
    prefixed = {f"params.{label}": label for label in labels if f"params.{label}" in frame.columns}
    columns = {label: label for label in labels if label in frame.columns and label not in prefixed.values()} | prefixed
    records = frame[list(columns)].to_dict("records")
    return [
        {"params": {columns[title]: cell for title, cell in record.items() if pd.isna(cell) is not True}}
        for record in records
    ]


def convert_to_point(point: Any) -> Json:
    """Return the API's form of `params`, a row like `x`, a candidate's id, a trial or a recommendation."""
    if isinstance(point, str):
        return {"candidate": point}
    if not isinstance(point, Mapping):
        return {"x": [None if entry is None or math.isnan(entry) else entry for entry in point]}
    if isinstance(point.get("params"), Mapping):
        return {"params": point["params"]} if "trial" in point else dict(point)
    if point.get("candidate") is not None and (len(point) == 1 or "trial" in point):
        return {"candidate": point["candidate"]}
    if point.keys() == {"x"} and not isinstance(point["x"], str) and isinstance(point["x"], Iterable):
        return dict(point)
    return {"params": point}


def create_dataframe(trials: Sequence[Trial], info: StudyInfo) -> pd.DataFrame:
    """Return a row for each trial, with the column names of the CSV export."""
    columns: dict[str, list[Any]] = {}
    used_titles: set[str] = set()

    def add_column(title: str, prefix: str, cells: list[Any]) -> str:
        while title.casefold() in used_titles:
            title = f"{prefix}.{title}"
        used_titles.add(title.casefold())
        columns[title] = cells
        return title

    # The results and the parameters are added first, so that only the trial's own fields take a prefix.
    names = list_outcome_names(info)
    values = [trial["values"] or {"value": trial["value"]} for trial in trials]
    sems = [trial["sem"] if isinstance(trial["sem"], dict) else {"value": trial["sem"]} for trial in trials]
    results = [add_column(name, "values", [row.get(name) for row in values]) for name in names]
    sem_titles = {name: f"{name} sem" if info["outcomes"] else "sem" for name in names}
    results += [add_column(title, "sem", [row.get(name) for row in sems]) for name, title in sem_titles.items()]
    points = [flatten_params(trial["params"] or {}) for trial in trials]
    settings = [
        add_column(label, "params", [row.get(label) for row in points]) for label in list_parameter_labels(info)
    ]
    records: Sequence[Mapping[str, Any]] = trials
    leading_fields = ["trial", "status", "stage", *(["candidate"] if info["pool"] else [])]
    trailing_fields = ["note", "data", "excluded", "fallback", "asked_at", "told_at"]
    titles = {
        field: add_column(field, "trial", [record[field] for record in records])
        for field in leading_fields + trailing_fields
    }
    order = [*map(titles.__getitem__, leading_fields), *settings, *results, *map(titles.__getitem__, trailing_fields)]
    frame = pd.DataFrame({title: columns[title] for title in order}).astype(dict.fromkeys(results, float))
    for field in ("asked_at", "told_at"):
        frame[titles[field]] = pd.to_datetime(frame[titles[field]], format="ISO8601", utc=True)
    frame.attrs[_DATA_COLUMN_ATTRIBUTE] = titles["data"]
    return frame
