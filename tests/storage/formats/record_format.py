"""Writes the fixtures of the current formats: `python -m tests.storage.formats.record_format DIRECTORY`."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from service.application.administration import back_up_database
from tests.support.api import StudyClient, compute_quadratic, open_embedded_client, parse_response

PARAMETERS = [
    {"name": "gap", "low": 0, "high": 1},
    {"name": "foil", "type": "choice", "values": ["gold", "tin", "none"]},
]
ROWS = {"content": "gap,foil,value\n0.25,tin,4\n0.75,gold,5\n", "headers": {"Content-Type": "text/csv"}}
VECTORS = [{"id": f"c{index}", "vector": [index, 1.5]} for index in range(3)]
REQUESTS = [
    ("/studies", {"json": {"name": "rig", "parameters": PARAMETERS, "direction": "maximize", "budget": 30}}),
    ("/ask", {"json": {"study": "rig", "count": 2, "fixed": {"foil": "tin"}}}),
    ("/tell", {"json": {"study": "rig", "trial": 0, "value": 1.5, "sem": 0.1, "data": {"sample": []}}}),
    ("/tell", {"json": {"study": "rig", "trial": 1, "x": [0.5, 0], "value": 2, "ask": 1}}),
    ("/studies/rig/trials", ROWS),
    ("/studies/rig/trials/0", {"json": {"value": 2.5, "note": "mistyped"}}),
    ("/studies/rig", {"json": {"parameters": [{"name": "gap", "high": 2}], "budget": None}}),
    ("/studies", {"json": {"name": "pool", "pool": {"dim": 2}, "outcomes": [{"name": "a", "direction": "minimize"}]}}),
    ("/studies/pool/candidates", {"json": {"candidates": VECTORS}}),
    ("/studies/pool/candidates/withdraw", {"json": {"ids": ["c1"]}}),
    ("/studies", {"json": {"name": "net", "parameters": PARAMETERS, "max_steps": 4, "sources": ["rig"]}}),
    ("/ask", {"json": {"study": "net", "current_params": {"gap": 0.5}}}),
    ("/report", {"json": {"study": "net", "trial": 0, "step": 1, "value": 3}}),
    ("/tell", {"json": {"study": "net", "trial": 0, "value": 2}}),
]


def record_requests(client, directory):
    """Send a keyed request of every kind. Later releases must repeat the responses."""
    records = []
    for index, (path, options) in enumerate(REQUESTS):
        request = options | {"url": path, "headers": options.get("headers", {}) | {"Idempotency-Key": f"k{index}"}}
        response = client.post(**request).raise_for_status()
        records.append({"request": request, "status": response.status_code, "response": response.json()})
    (directory / "requests.json").write_text(json.dumps(records))


def record_studies(client, directory):
    """Run studies that use every stored column and both searches. Later releases must continue them."""
    box = StudyClient.create(client, "box")
    box.run_turns(compute_quadratic, 12)
    wide = StudyClient.create(
        client, "wide", parameters=[{"name": "x", "size": 20, "low": 0, "high": 1}], explore=False
    )
    wide.run_turns(compute_quadratic, 4)
    pool = StudyClient.create(client, "pool", pool={"dim": 2})
    parse_response(
        pool.send("/candidates", candidates=[{"id": index, "vector": [index, index % 5]} for index in range(20)])
    )
    pool.run_turns(float, 8)
    mixture = StudyClient.create(
        client,
        "mixture",
        parameters=[
            {"name": "x", "size": 3, "low": 0, "high": 1, "max_move": 0.3},
            {"name": "foil", "type": "choice", "values": ["gold", "tin"]},
            {"name": "layers", "type": "int", "low": 1, "high": 4, "when": {"foil": ["tin"]}},
        ],
        outcomes=[{"name": "cost", "direction": "minimize"}, {"name": "heat", "max": 2}],
        sources=["box"],
        max_steps=3,
    )
    mixture.run_turns(lambda x: {"cost": compute_quadratic(x[:3]), "heat": sum(x[:3])}, 12)
    (trial,) = parse_response(mixture.post("/ask", current_params={"x": [0.5, 0.5, 0.5]}))["trials"]
    parse_response(mixture.post("/report", trial=trial["trial"], step=1, value=0.4))
    parse_response(mixture.send("/trials/3", params={"x": [0.1, 0.2, 0.3]}, note="mistyped"))
    mixture.ask()
    (directory / "mixture.zip").write_bytes(mixture.download("/export"))
    expected = {study.name: {"trials": study.list_trials()} for study in (box, wide, pool, mixture)}
    (directory / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    (output_directory := Path(sys.argv[1])).mkdir()
    for record, filename in [(record_requests, "requests.sqlite"), (record_studies, "database.sqlite")]:
        with TemporaryDirectory() as temporary, open_embedded_client(url := f"sqlite:///{temporary}/grape.db") as api:
            record(api, output_directory)
            back_up_database(url, output_directory / filename)
