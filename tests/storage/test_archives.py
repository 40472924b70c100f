"""A restored study behaves like its original."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.api import UNIT_CUBE, assert_problem, encode_npy, parse_response
from tests.support.records import (
    create_eventful_study,
    edit_zip,
    import_table,
    measure_awkward_outcomes,
    post_archive,
    restore_archive,
)

FIXTURES = sorted((Path(__file__).parent / "archives").glob("*.zip"))
CONDITIONAL_PARAMETERS = [
    {"name": "kind", "type": "choice", "values": ["a", "b"]},
    {"name": "size", "low": 0, "high": 9, "when": {"kind": ["b"]}},
    {"name": "heat", "low": 0, "high": 9},
]


def read_members(content):
    """Return the lines or the bytes of each member, without the study's name."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members |= {name: [*map(json.loads, text.splitlines())] for name, text in members.items() if ".json" in name}
    del members["study.json"][0]["definition"]["name"]
    return members


def assert_restores_whole(study, client):
    """Return a restored copy of `study`, having checked that nothing was lost."""
    content = study.download("/export")
    copy = restore_archive(client, content)
    assert copy.list_trials() == study.list_trials()
    assert copy.get() | {"name": study.name, "revision": 0} == study.get() | {"revision": 0}
    assert read_members(copy.download("/export")) == read_members(content)
    return copy


def test_a_study_moves_to_another_database_and_asks_the_same(create_study, dialect, request):
    study = create_eventful_study(create_study, budget=14)
    study.run_turns(measure_awkward_outcomes, 1)
    copy = assert_restores_whole(study, request.getfixturevalue("sqlite_client"))
    assert copy.run_turns(measure_awkward_outcomes, 4) == study.run_turns(measure_awkward_outcomes, 4)
    assert parse_response(copy.post("/ask"))["done"]


def test_a_pool_moves_with_its_withdrawals(create_study, client):
    study, vectors = create_study(pool={"dim": 60}), np.random.default_rng(0).normal(size=(12, 60))
    parse_response(study.send("/candidates", *encode_npy(vectors)))
    parse_response(study.send("/candidates/withdraw", ids=["3", 4]))
    study.run_turns(lambda name: vectors[int(name), 0], 4)
    copy = assert_restores_whole(study, client)
    assert copy.get("/candidates") == study.get("/candidates")
    first, second = (each.run_turns(lambda name: vectors[int(name), 0], 7) for each in (study, copy))
    assert (first, len(first)) == (second, 6)


def test_the_first_definition_and_the_sources_are_kept(create_study, client):
    source = create_study()
    source.tell(x=[0.1, 0.2, 0.3], value=4)
    study = create_study(sources=[source.name])
    parse_response(study.send("", budget=9))
    content = study.download("/export")
    for name in (source.name, study.name):
        client.delete(f"/studies/{name}").raise_for_status()
    parse_response(post_archive(client, content, study.name), 201)
    assert_problem(post_archive(client, content, study.name), 409, "study_exists", "?name=")
    first_definition = {"name": study.name, "parameters": UNIT_CUBE, "sources": [source.name]}
    assert parse_response(client.post("/studies", json=first_definition))["budget"] == 9
    assert read_members(study.download("/export"))["sources.jsonl"][0]["results"][0]["values"] == {"value": 4}


def test_the_rig_stays_where_it_was(create_study, client):
    study = create_study(parameters=[{"name": "magnet", "low": 0, "high": 100, "max_move": 1}], start=[10])
    study.tell(trial=study.ask()[0]["trial"], x=[30], value=1)
    parse_response(study.send("/trials/0", x=[60]))
    assert abs(assert_restores_whole(study, client).ask()[0]["x"][0] - 30) <= 1
    (trial,) = parse_response(study.post("/ask", current_params={"magnet": 80}))["trials"]
    study.tell(trial=trial["trial"], status="abandoned")
    assert abs(assert_restores_whole(study, client).ask()[0]["x"][0] - 80) <= 1


def test_the_largest_data_can_be_corrected_exported_and_restored(create_study, client):
    study, text = create_study(pool={"dim": 1}), "é" * 30_000
    parse_response(study.send("/candidates", candidates=[{"id": "p", "vector": [1], "data": {"prompt": text}}]))
    study.tell(candidate="p", value=1, data={"answer": text})
    assert_problem(study.post("/tell", trial=0, value=1, data={"log": text}), 422, "invalid_input", "data", "limit")
    parse_response(study.send("/trials/0", value=2))
    copy = assert_restores_whole(study, client)
    assert import_table(copy, study.download("/trials.csv")) == (0, 0, 1, 0)


def send_random_request(study, rng):
    """Send one request that writes, which the server may refuse."""
    number, kind = int(rng.integers(len(study.list_trials()))), str(rng.choice(["a", "b", "c"]))
    params = {"kind": kind, "heat": rng.uniform(0, 9)} | ({"size": rng.uniform(0, 9)} if kind == "b" else {})
    values = {name: rng.normal() for name in ("yield", "cost", "late") if rng.random() < 0.6}
    annotations = {
        "note": str(rng.choice(["", "NA", " 1,5", "-"])),
        "data": [None, [], {"k": 1e-7}, "[]"][rng.integers(4)],
    }
    status = str(rng.choice(["failed", "abandoned", "pruned"]))
    path, body = [
        ("/tell", {"trial": number, "values": values} | annotations),
        ("/tell", {"trial": number, "params": params, "values": values, "sem": dict.fromkeys(values, 0.1)}),
        ("/tell", {"trial": number, "status": status}),
        ("/report", {"trial": number, "step": int(rng.integers(1, 5)), "values": values}),
        ("/trials", {"trials": [{"params": params, "status": "pending"}]}),
        (f"/trials/{number}", {"params": params} | annotations),
        (f"/trials/{number}", {"values": {"yield": None} | values, "excluded": rng.random() < 0.5}),
        (f"/trials/{number}", {"status": status}),
        (f"/trials/{number}/undo", {"revision": study.get(f"/trials/{number}")["revision"]}),
        ("", {"parameters": [{"name": "kind", "values": ["b", "c"]}, {"name": "heat", "high": rng.uniform(3, 9)}]}),
        ("", {"outcomes": [{"name": "late", "max": 1}]}),
    ][rng.integers(11)]
    response = study.post(path, **body) if path in {"/tell", "/report"} else study.send(path, **body)
    assert response.status_code in {200, 409, 422}, response.text


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_accepted_can_be_exported_restored_and_corrected(create_study, client, dialect, seed):
    rng = np.random.default_rng([seed, len(dialect)])
    outcomes = [{"name": "yield", "target": 0.5}, {"name": "cost", "max": 1}]
    study = create_study(parameters=CONDITIONAL_PARAMETERS, outcomes=outcomes, max_steps=4)
    study.ask(4)
    for _ in range(50):
        send_random_request(study, rng)
    copy, trials = assert_restores_whole(study, client), study.list_trials()
    assert sum(bool(trial["history"]) for trial in trials) > 1
    assert import_table(copy, study.download("/trials.csv")) == (0, 0, len(trials), 0)
    assert parse_response(copy.send("/trials", trials=trials))["unchanged"] == len(trials)
    for trial in trials:
        assert parse_response(copy.send(f"/trials/{trial['trial']}", note="checked"))["x"] == trial["x"]


def test_a_damaged_archive_is_refused(create_study, client):
    study = create_study(pool={"dim": 1})
    parse_response(study.send("/candidates", "id,a\np,1\nq,2"))
    study.tell(candidate="p", value=1)
    content, rng = edit_zip(study.download("/export"), None, None), np.random.default_rng(0)
    edits = [None, lambda member: member[:-9], lambda member: b"\xff" + member, lambda _: b"[]"]
    damaged = [edit_zip(content, name, edit) for name in read_members(content) for edit in edits]
    damaged += [content[:-30], edit_zip(content, "trials.jsonl", lambda lines: lines * 2)]
    for each in damaged:
        assert_problem(post_archive(client, each), 422, "invalid_input")
    for index in rng.integers(len(content), size=40):
        response = post_archive(client, content[:index] + bytes([content[index] ^ 0x55]) + content[index + 1 :])
        assert response.status_code == 422 or parse_response(response, 201)["best"]["value"] == 1
    later = edit_zip(content, "study.json", lambda header: header.replace(b'"format": 2', b'"format": 3'))
    assert_problem(post_archive(client, later), 422, "invalid_input", "format 3", "later release")


def assert_contains(actual, expected):
    """Later formats may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(actual[name], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_an_archive_of_each_format_opens_whole(client, path):
    study, expected = restore_archive(client, path.read_bytes()), read_members(path.read_bytes())
    del expected["study.json"][0]["format"]
    assert_contains(read_members(study.download("/export")), expected)
    parse_response(study.send("/trials/0", note="checked"))
    assert not study.ask()[0]["fallback"]
