"""Prefetched probes: when they are used, and what invalidates them."""

import io
import json
import uuid
import zipfile

import numpy as np
import pytest

from tests.support.api import StudyClient, compute_quadratic, parse_response

PARAMETERS = [{"name": "x", "size": 12, "low": 0, "high": 1}]


def read_header(study):
    return json.loads(zipfile.ZipFile(io.BytesIO(study.download("/export"))).read("study.json"))


def read_prefetched_points(study):
    return np.reshape(read_header(study)["spares"] or [], (-1, 13))[:, 1:].tolist()


def restore_copy(study, **changes):
    original, file = zipfile.ZipFile(io.BytesIO(study.download("/export"))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("study.json", json.dumps(read_header(study) | changes))
        archive.writestr("trials.jsonl", original.read("trials.jsonl"))
    path, headers = f"/restore?name={uuid.uuid4().hex}", {"Content-Type": "application/zip"}
    return StudyClient(
        study.client, parse_response(study.client.post(path, content=file.getvalue(), headers=headers), 201)["name"]
    )


def advance_to_prefetch(study):
    """Ask until at least three points are prefetched, and return the pending trial before them."""
    for _ in range(30):
        (trial,) = study.ask()
        if len(read_prefetched_points(study)) >= 3:
            return trial
        study.tell(trial=trial["trial"], value=compute_quadratic(trial["x"]))
    raise AssertionError("no probes were prefetched")


def test_each_prefetched_point_is_used_once_in_order_even_if_an_ask_is_sent_again(create_study):
    advance_to_prefetch(study := create_study(parameters=PARAMETERS, explore=False))
    prefetched, first = read_prefetched_points(study), parse_response(study.post("/ask", key="k"))
    assert parse_response(study.post("/ask", key="k")) == first
    assert [first["trials"][0]["x"], *study.run_turns(compute_quadratic, len(prefetched) - 1)] == prefetched
    assert not read_prefetched_points(study)


INVALIDATING_REQUESTS = {
    "a failure": lambda study, trial: study.tell(trial=trial, status="failed"),
    "a point that nobody asked for": lambda study, _: study.tell(x=[0.3] * 12, value=0),
    "a correction": lambda study, _: parse_response(study.send("/trials/0", value=0)),
    "new bounds": lambda study, _: parse_response(study.send("", parameters=[PARAMETERS[0] | {"high": 0.4}])),
    "a batch": lambda study, _: study.ask(2),
    "a fixed value": lambda study, _: parse_response(study.post("/ask", fixed={"x[0]": 0.9})),
}


@pytest.mark.parametrize("request_name", INVALIDATING_REQUESTS)
def test_new_information_invalidates_prefetched_points(create_study, request_name):
    trial = advance_to_prefetch(study := create_study(parameters=PARAMETERS, explore=False))
    prefetched = read_prefetched_points(study)
    INVALIDATING_REQUESTS[request_name](study, trial["trial"])
    study.run_turns(compute_quadratic, 3)
    assert not [each for each in study.list_trials() if each["x"] in prefetched]


def test_invalidated_points_do_not_count_as_probes(create_study):
    study = create_study(parameters=PARAMETERS, explore=False)
    for _ in range(30):
        (trial,) = study.ask()
        study.tell(trial=trial["trial"], status="abandoned")
        study.tell(x=trial["x"], value=compute_quadratic(trial["x"]))
    assert 3 <= [each["stage"] for each in study.list_trials()].count("step") <= 6


@pytest.mark.parametrize("is_told_late", [False, True])
def test_prefetched_points_never_exceed_the_budget(create_study, is_told_late):
    asked = advance_to_prefetch(create_study(parameters=PARAMETERS, explore=False))["trial"] + 1
    study = create_study(parameters=PARAMETERS, explore=False, budget=asked + 1)
    study.run_turns(compute_quadratic, asked - 2)
    (trial,) = study.ask()
    study.tell(
        trial=trial["trial"], **{"status": "abandoned"} if is_told_late else {"value": compute_quadratic(trial["x"])}
    )
    study.ask()
    study.tell(trial=trial["trial"], value=compute_quadratic(trial["x"]))
    study.run_turns(compute_quadratic, 5)
    assert len(study.list_trials()) == asked + 1


def test_prefetched_points_are_restored_unless_invalid(create_study):
    advance_to_prefetch(study := create_study(parameters=PARAMETERS, explore=False))
    numbers = read_header(study)["spares"]
    for damaged in (numbers[:-1], [numbers[0], 7, *numbers[2:]]):
        assert not read_prefetched_points(restore_copy(study, spares=damaged))
    assert restore_copy(study).run_turns(compute_quadratic, 8) == study.run_turns(compute_quadratic, 8)


@pytest.mark.parametrize("move", ["none", "told", "abandoned", "current_params"])
def test_a_prefetched_point_is_used_only_within_max_move(create_study, move):
    study = create_study(parameters=[PARAMETERS[0] | {"max_move": 0.1}], start=[0.8] * 12, explore=False)
    trial, moved = advance_to_prefetch(study), [0.1] * 12
    prefetched = read_prefetched_points(study)
    if move == "told":
        study.tell(trial=trial["trial"], x=moved, value=1)
    if move == "abandoned":
        study.tell(trial=trial["trial"], status="abandoned")
    options = {"current_params": {"x": moved}} if move == "current_params" else {}
    (asked,) = parse_response(study.post("/ask", **options))["trials"]
    assert (asked["x"] == prefetched[0]) == (move == "none")
