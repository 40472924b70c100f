"""How the search reacts to corrections, edits, imports and trials that are never told."""

import io
import json
import math
import zipfile

import numpy as np
import pytest

from tests.support.api import UNIT_CUBE, assert_problem, compute_quadratic, parse_response


def test_a_typo_is_corrected_and_the_search_recovers(create_study):
    study = create_study(direction="maximize", start=[0.9] * 3)
    study.run_turns(lambda x: 87 if x == [0.9] * 3 else -compute_quadratic(x), 8)
    assert_problem(study.post("/tell", trial=0, value=-2.16), 409, "already_told", f"/studies/{study.name}/trials/0")
    corrected = parse_response(study.send("/trials/0", value=-2.16))
    assert (corrected["value"], [version["value"] for version in corrected["history"]]) == (-2.16, [87])
    assert parse_response(study.send("/trials/0", value=-2.16)) == corrected == study.get("/trials/0")
    study.run_turns(lambda x: -compute_quadratic(x), 25)
    assert -1e-2 < study.get()["best"]["value"] <= 0


def test_narrowed_bounds_keep_the_old_trials_which_still_guide(create_study):
    study = create_study(start=[0.1] * 3, budget=31)
    study.run_turns(compute_quadratic, 30)
    (pending,), before = study.ask(), study.list_trials()
    parse_response(study.send("", parameters=[{"name": "x", "low": 0.5}], budget=60))
    assert study.list_trials() == before
    study.tell(trial=pending["trial"], x=pending["x"], value=compute_quadratic(pending["x"]))
    assert np.min(study.run_turns(compute_quadratic, 8)) >= 0.5
    assert study.get()["best"]["x"] == pytest.approx([0.5] * 3, abs=0.01)
    assert_problem(study.send("", parameters=[{"name": "x", "low": 2}]), 422, "invalid_input", "'x'", "above")
    assert_problem(study.send("", parameters=[{"name": "x", "size": 4}]), 422, "invalid_input", "size")
    first_definition = {"name": study.name, "parameters": UNIT_CUBE, "start": [0.1] * 3, "budget": 31}
    assert parse_response(study.client.post("/studies", json=first_definition))["budget"] == 60


def test_trials_that_are_never_told_do_not_block_the_search(create_study):
    study = create_study()
    study.ask(20)
    study.run_turns(compute_quadratic, 45)
    assert study.get()["best"]["value"] < 1e-4


def has_search_state(study):
    with zipfile.ZipFile(io.BytesIO(study.download("/export"))) as archive:
        return json.loads(archive.read("study.json"))["state"] is not None


@pytest.mark.parametrize(
    ("subpath", "body", "is_kept"),
    [
        ("/trials", {"trials": [{"x": [0, 0, 0], "value": 9}]}, True),
        ("/trials", {"trials": [{"x": [0, 0, 0], "value": -9}]}, False),
        ("/trials/0", {"note": "checked"}, True),
        ("/trials/0", {"value": 9}, False),
        ("/trials/0", {"excluded": True}, False),
        ("/trials/0/undo", {"revision": 1}, False),
    ],
)
def test_a_new_best_or_a_changed_result_resets_the_search_state(create_study, subpath, body, is_kept):
    study = create_study()
    study.run_turns(compute_quadratic, 1)
    parse_response(study.send(subpath, **body))
    assert has_search_state(study) == is_kept


def test_the_search_continues_from_the_best_imported_trial(create_study):
    study, points = create_study(start=[1] * 3), np.random.default_rng(0).random((200, 3)).tolist()
    study.run_turns(compute_quadratic, 2)
    parse_response(study.send("/trials", trials=[{"x": x, "value": compute_quadratic(x)} for x in points]))
    best = study.get()["best"]
    assert math.dist(study.run_turns(compute_quadratic, 6)[0], best["x"]) < 0.3
    assert study.get()["best"]["value"] < 0.1 * best["value"]
