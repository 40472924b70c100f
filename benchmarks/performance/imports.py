"""The time of a large import, in each form that users send."""

import json
import uuid
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx
import numpy as np
import pandas as pd

from benchmarks.harness.service import define_unit_cube
from benchmarks.performance.load import DIM, SQLITE_URL, start_temporary_server
from benchmarks.real.task import Json

_CHOICE_COUNT = 5
_SOLVENTS = ["water", "ethanol", "toluene"]


class ImportBody(NamedTuple):
    """The body of an import, and the parameters of its study."""

    parameters: list[Json]
    content_type: str
    content: str


def create_bodies(row_count: int) -> dict[str, ImportBody]:
    """Return imports of `row_count` random results with `DIM` parameters, by their description."""
    rng, floats = np.random.default_rng(0), define_unit_cube(DIM)
    numbers = pd.DataFrame(
        rng.random((row_count, DIM + 1)).round(6), columns=[*(f"x[{i}]" for i in range(DIM)), "value"]
    )
    choices = [{"name": f"c{i}", "type": "choice", "values": _SOLVENTS} for i in range(_CHOICE_COUNT)]
    words = {str(choice["name"]): rng.choice(_SOLVENTS, row_count) for choice in choices}
    mixed = numbers.drop(columns=numbers.columns[DIM - _CHOICE_COUNT : DIM]).assign(**words, note="day shift")
    rows = [{"x": row[:-1], "value": row[-1]} for row in numbers.to_numpy().tolist()]
    return {
        "CSV of numbers": ImportBody(floats, "text/csv", numbers.to_csv(index=False)),
        "CSV with choices and notes": ImportBody(
            [*define_unit_cube(DIM - _CHOICE_COUNT), *choices], "text/csv", mixed.to_csv(index=False)
        ),
        "JSON": ImportBody(floats, "application/json", json.dumps({"trials": rows})),
    }


def _time_import(client: httpx.Client, body: ImportBody) -> float:
    name, headers = uuid.uuid4().hex, {"Content-Type": body.content_type}
    client.post("/studies", json={"name": name, "parameters": body.parameters}).raise_for_status()
    response = client.post(f"/studies/{name}/trials", content=body.content, headers=headers).raise_for_status()
    return 1000 * response.elapsed.total_seconds()


def time_imports(program: Path, bodies: dict[str, ImportBody], repeat_count: int) -> dict[str, float]:
    """Return the median milliseconds that a server of the executable `program` takes for each of `bodies`."""
    with start_temporary_server(SQLITE_URL, program=program) as server:
        return {
            name: median(_time_import(server.client, body) for _ in range(repeat_count))
            for name, body in bodies.items()
        }
