"""Intermediate reports and early stopping."""

import pytest

from tests.support.api import assert_problem, parse_response
from tests.support.records import restore_archive

MAX_STEPS = 12


def report_value(study, trial, step, **body):
    return parse_response(study.post("/report", trial=trial, step=step, **body))["stop"]


def run_curve(study, trial, final, sign=1):
    """Report a curve that converges to `final`. Return the step at which it was stopped, if any."""
    steps = range(1, MAX_STEPS + 1)
    return next((step for step in steps if report_value(study, trial, step, value=sign * (final + 1 / step))), None)


def create_study_with_curves(create_study, sign=1):
    """Return a study with 7 of 7 trials asked for, of which 0 to 3 are complete and have curves."""
    study = create_study(max_steps=MAX_STEPS, budget=7, direction="minimize" if sign > 0 else "maximize")
    study.ask(7)
    for trial, final in enumerate([1.3, 1.2, 1.1, 1.0]):
        assert run_curve(study, trial, final, sign) is None
        study.tell(trial=trial, value=sign * (final + 1 / MAX_STEPS))
    return study


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hopeless_trial_is_pruned_and_a_promising_one_is_not(create_study, sign):
    study = create_study_with_curves(create_study, sign)
    step = run_curve(study, 4, 9, sign)
    assert step < MAX_STEPS / 2
    assert run_curve(study, 5, 0.5, sign) is None
    pruned = study.get("/trials/4")
    assert (pruned["status"], pruned["value"], len(pruned["reports"])) == ("pruned", None, step)
    assert report_value(study, 4, step, value=sign * (9 + 1 / step))  # a retry gets the same answer
    summary = study.get()
    assert (summary["counts"]["pruned"], summary["counts"]["failed"], summary["best"]["trial"]) == (1, 0, 3)
    assert parse_response(study.post("/ask"))["done"]
    assert_problem(study.post("/tell", trial=4, status="abandoned"), 409, "already_told", "pruned")
    assert study.tell(trial=4, value=0)["status"] == "complete"
    assert study.get()["best"]["trial"] == 4


def test_pruning_follows_corrections_and_survives_a_restore(create_study, client):
    study = create_study_with_curves(create_study)
    copy = restore_archive(client, study.download("/export"))
    assert run_curve(copy, 4, 9) == run_curve(study, 4, 9) is not None
    assert copy.get("/curves") == study.get("/curves")
    for trial in range(2):
        parse_response(study.send(f"/trials/{trial}", excluded=True))
    assert run_curve(study, 5, 9) is None  # too few curves are left to predict from


def test_a_report_is_safe_to_retry_and_never_changes(create_study):
    study = create_study(max_steps=5)
    (trial,) = study.ask()
    for step, key in [(4, "k"), (4, "k"), (2, None), (2, None)]:
        assert not report_value(study, 0, step, value=step / 8, key=key, study_id=trial["study_id"])
    assert_problem(study.post("/report", trial=0, step=2, value=0.3), 409, "already_told", "0.25", "step 2")
    assert_problem(study.post("/report", trial=0, step=3, value=1, key="k"), 409, "key_reused")
    assert_problem(study.post("/report", trial=0, step=3, value=1, study_id="other"), 409, "study_replaced")
    assert_problem(study.post("/report", trial=1, step=3, value=1), 404, "trial_not_found")
    for step in (0, 6):
        assert_problem(study.post("/report", trial=0, step=step, value=1), 422, "invalid_input", "step", "5")
    assert study.tell(trial=0, value=1)["reports"] == [{"step": 2, "value": 0.25}, {"step": 4, "value": 0.5}]
    assert not report_value(study, 0, 2, value=0.25)
    assert_problem(study.post("/report", trial=0, step=5, value=1), 409, "already_told", "complete")
    assert study.get("/curves") == {
        "curves": [{"trial": 0, "status": "complete", "steps": [2, 4], "values": [0.25, 0.5]}]
    }


def test_reports_take_named_outcomes_and_one_that_is_added_later(create_study):
    study = create_study(max_steps=5, outcomes=[{"name": "loss", "direction": "minimize"}])
    study.ask()
    report_value(study, 0, 1, values={"loss": 3})
    parse_response(study.send("", outcomes=[{"name": "memory", "max": 8}]))
    report_value(study, 0, 1, values={"memory": 4})
    report_value(study, 0, 2, values={"memory": 5})
    assert study.get("/trials/0")["reports"] == [
        {"step": 1, "value": 3, "values": {"loss": 3, "memory": 4}},
        {"step": 2, "value": None, "values": {"memory": 5}},
    ]
    assert study.get("/curves", trial=0)["curves"][0]["steps"] == [1]


def test_a_study_without_max_steps_takes_no_report(create_study):
    assert_problem(create_study().post("/report", trial=0, step=1, value=1), 422, "invalid_input", "max_steps")
