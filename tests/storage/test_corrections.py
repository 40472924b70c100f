"""Later tells, corrections, undoing a tell, imports, and edits of a study."""

import numpy as np
import pytest

from tests.support.api import assert_problem, compute_quadratic, parse_response

OUTCOMES = [{"name": "yield", "direction": "maximize"}, {"name": "impurity", "max": 5}]


def test_an_import_is_all_or_none_and_safe_to_retry(create_study):
    study, points = create_study(), np.random.default_rng(0).random((600, 3)).tolist()
    rows = [{"x": x, "value": compute_quadratic(x), "note": "a\tb\\N\n"} for x in points]
    response = study.send("/trials", trials=[*rows, {"x": [0, 0, 2], "value": 1}])
    assert_problem(response, 422, "invalid_input", "trials[600]", "x[2]")
    assert study.list_trials() == []
    assert [parse_response(study.send("/trials", trials=rows, key="k"))["added"] for _ in range(2)] == [600, 600]
    assert_problem(study.send("/trials", trials=rows[1:], key="k"), 409, "key_reused")
    assert [{name: trial[name] for name in rows[0]} for trial in study.list_trials()] == rows
    assert study.get()["best"]["value"] == min(row["value"] for row in rows)


def test_an_excluded_trial_is_kept_and_counts_for_nothing(create_study):
    study = create_study()
    study.tell(x=[0, 0, 0], value=1)
    study.tell(x=[1, 1, 1], value=-5)
    parse_response(study.send("/trials/1", excluded=True))
    assert (study.get()["best"]["trial"], study.get("/progress")["trial"]) == (0, [0])
    assert len(parse_response(study.send("/trials/1", excluded=False))["history"]) == 2
    assert study.get()["best"]["trial"] == 1
    failed = parse_response(study.send("/trials/1", status="failed"))
    assert (failed["value"], failed["history"][-1]["value"], study.get()["best"]["trial"]) == (None, -5, 0)
    assert_problem(study.send("/trials/1", status="complete"), 422, "invalid_input", "value")
    assert parse_response(study.send("/trials/1", value=2))["status"] == "complete"


def test_a_later_tell_adds_outcomes_but_changes_no_reading(create_study):
    study = create_study(outcomes=OUTCOMES)
    first = study.tell(x=[0, 0, 0], values={"impurity": 1, "yield": None})
    assert (first["status"], first["value"], first["feasible"], study.get()["best"]) == ("complete", None, True, None)
    assert_problem(study.post("/tell", trial=0, values={"yield": 9, "impurity": 2}), 409, "already_told")
    assert_problem(study.post("/tell", trial=0, values={"impurity": 1}, sem=1), 422, "invalid_input", "'yield'")
    second = study.tell(trial=0, value=9, sem=0.5)
    assert (second["values"], second["revision"]) == ({"yield": 9, "impurity": 1}, first["revision"] + 1)
    assert study.tell(trial=0, values={"impurity": 1}) == second == study.get()["best"]
    parse_response(study.send("", outcomes=[{"name": "cost", "max": 3}]))
    assert (study.get("/trials/0")["feasible"], study.get()["best"]) == (None, None)
    assert study.tell(trial=0, values={"cost": 2}) == study.get()["best"]
    corrected = parse_response(study.send("/trials/0", values={"yield": None}))
    assert (corrected["values"], corrected["sem"]) == ({"impurity": 1, "cost": 2}, None)


def test_a_correction_of_an_outdated_revision_is_refused(create_study):
    study = create_study()
    revision = study.tell(x=[0, 0, 0], value=1)["revision"]
    corrected = parse_response(study.send("/trials/0", params={"x[1]": 0.5}, revision=revision))
    assert_problem(study.send("/trials/0", value=2, revision=revision), 409, "trial_changed")
    assert (study.get("/trials/0"), corrected["x"]) == (corrected, [0, 0.5, 0])


def test_a_tell_is_undone_unless_the_trial_has_changed(create_study):
    study = create_study()
    (asked,) = study.ask()
    assert_problem(study.send("/trials/0/undo", revision=0), 422, "invalid_input", "no tell")
    told = study.tell(trial=0, x=[1, 1, 1], value=1, note="wrong vial")
    assert_problem(study.send("/trials/0/undo", revision=asked["revision"]), 409, "trial_changed")
    undone = parse_response(study.send("/trials/0/undo", revision=told["revision"]))
    assert undone == study.get("/trials/0") == asked | {"history": undone["history"], "revision": 2}
    assert (undone["history"][0]["note"], study.get()["best"]) == ("wrong vial", None)
    parse_response(study.send("/trials/0/undo", revision=study.tell(trial=0, status="failed")["revision"]))
    corrected = parse_response(study.send("/trials/0", value=3))
    assert_problem(study.send("/trials/0/undo", revision=corrected["revision"]), 409, "trial_changed", "corrected")


def test_a_result_for_a_study_that_was_replaced_is_refused(create_study, client):
    study = create_study()
    (old,) = study.ask()
    client.delete(f"/studies/{study.name}").raise_for_status()
    (new,) = create_study(name=study.name).ask()
    body = {"trial": 0, "value": 1, "study_id": old["study_id"]}
    assert_problem(study.post("/tell", **body), 409, "study_replaced")
    assert_problem(study.send("/trials", trials=[body]), 409, "study_replaced")
    assert study.tell(**body | {"study_id": new["study_id"]})["value"] == 1


def test_a_paused_study_takes_results_and_gives_no_trials(create_study):
    study = create_study(budget=1)
    study.ask()
    assert parse_response(study.send("", paused=True, budget=None))["budget"] is None
    response = study.tell(trial=0, value=1, ask=1)
    assert (response["trials"], response["done"], "paused" in response["reason"]) == ([], False, True)
    parse_response(study.send("", paused=False))
    assert len(study.ask()) == 1


@pytest.mark.parametrize(
    ("subpath", "first", "second"), [("/trials/0", {"value": 5}, {"value": 6}), ("", {"budget": 5}, {"budget": 6})]
)
def test_a_retried_change_does_not_undo_a_later_one(create_study, subpath, first, second):
    study = create_study()
    study.tell(x=[0, 0, 0], value=1)
    response = parse_response(study.send(subpath, key="k", **first))
    later = parse_response(study.send(subpath, **second))
    assert parse_response(study.send(subpath, key="k", **first)) == response
    assert study.get(subpath) == later
