"""Study ids, summaries, sources, edits and the rig's position."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import UNIT_CUBE, StudyClient, assert_problem, compute_quadratic, parse_response

MAGNET = [{"name": "magnet", "low": 0, "high": 100, "max_move": 1}]


def get_summary(study):
    (summary,) = [
        each for each in parse_response(study.client.get("/summaries"))["studies"] if each["name"] == study.name
    ]
    return summary


def test_a_tell_for_a_replaced_study_is_refused(create_study, client):
    study = create_study()
    (old,) = study.ask()
    assert old["study_id"] == study.get()["study_id"]
    client.delete(f"/studies/{study.name}")
    (new,) = StudyClient.create(client, study.name).ask()
    assert_problem(study.post("/tell", trial=0, value=1, study_id=old["study_id"], ask=1), 409, "study_replaced")
    assert study.list_trials() == [new]
    assert study.tell(trial=0, value=1, study_id=new["study_id"])["status"] == "complete"


def test_a_summary_agrees_with_the_study(create_study):
    study = create_study(budget=3, direction="maximize")
    summary = get_summary(study)
    assert (summary["best_value"], summary["last_activity_at"]) == (None, study.get()["created_at"])
    study.ask(3)
    study.tell(trial=0, status="abandoned")
    assert (get_summary(study)["done"], study.get()["budget_used"]) == (False, 2)
    study.ask()
    for index, value in enumerate([1, 3, 2, 2.5, 1.5, 1e300]):  # the last is an overload code
        study.tell(x=[index / 10] * 3, value=value)
    summary, described = get_summary(study), study.get()
    assert (summary["best_value"], summary["done"]) == (described["best"]["value"], True) == (3, True)
    assert summary["counts"] == described["counts"]
    parse_response(study.send("/trials/5", excluded=True))
    assert get_summary(study)["best_value"] == 2.5
    assert get_summary(study)["last_activity_at"] > summary["last_activity_at"]


def test_a_study_keeps_its_sources_results_after_their_deletion(create_study, client):
    source = create_study()
    source.run_turns(compute_quadratic, 6)
    kept, expected = create_study(sources=[source.name]), create_study(sources=[source.name])
    expected_points = expected.run_turns(compute_quadratic, 4)
    client.delete(f"/studies/{source.name}")
    assert kept.run_turns(compute_quadratic, 4) == expected_points
    definition = {"name": kept.name, "parameters": UNIT_CUBE, "sources": [source.name]}
    parse_response(client.post("/studies", json=definition), 200)
    response = client.post("/studies", json=definition | {"name": "has no source"})
    assert_problem(response, 404, "study_not_found", "sources", source.name)
    assert client.get("/studies/has no source").status_code == 404


def test_concurrent_edits_are_all_applied(create_study):
    study = create_study(parameters=[{"name": f"p{index}", "low": 0, "high": 1} for index in range(8)])
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(lambda index: study.send("", parameters=[{"name": f"p{index}", "high": 2}]), range(8))
        assert [response.status_code for response in responses] == [200] * 8
    assert [parameter["high"] for parameter in study.get()["parameters"]] == [2] * 8


def test_an_edit_updates_the_best_trial_and_its_retry_changes_nothing(create_study):
    study = create_study(parameters=[{"name": "a", "low": 0, "high": 1}])
    for value in (0.1, 0.7):
        study.tell(x=[value], value=value)
    edit = {"key": "narrow", "parameters": [{"name": "a", "low": 0.5}]}
    narrowed = parse_response(study.send("", **edit))
    assert narrowed["best"]["trial"] == 1
    assert parse_response(study.send("", parameters=[{"name": "a", "low": 0}]))["best"]["trial"] == 0
    assert parse_response(study.send("", **edit)) == narrowed
    assert study.get()["parameters"][0]["low"] == 0


def test_moves_count_from_current_params_until_a_later_trial_is_tried(create_study):
    study = create_study(parameters=MAGNET, start={"magnet": 10})
    study.run_turns(sum, 3)
    request = {"current_params": {"magnet": 60}, "key": "moved"}
    (trial,) = parse_response(study.post("/ask", **request))["trials"]
    assert trial["x"] == pytest.approx([60], abs=1)
    study.tell(trial=trial["trial"], status="abandoned")
    (trial,) = study.ask()
    assert trial["x"] == pytest.approx([60], abs=1)
    study.tell(trial=trial["trial"], value=1, x=[80])
    parse_response(study.post("/ask", **request))  # a retry must not move the rig back
    assert study.ask()[0]["x"] == pytest.approx([80], abs=1)


def test_current_params_are_kept_by_an_ask_that_gives_no_trial(create_study):
    study = create_study(parameters=MAGNET, start={"magnet": 10})
    parse_response(study.send("", paused=True))
    assert parse_response(study.post("/ask", current_params={"magnet": 60}))["trials"] == []
    parse_response(study.send("", paused=False))
    assert study.ask()[0]["x"] == pytest.approx([60], abs=1)


def test_a_tell_is_refused_for_invalid_ask_options_but_not_for_a_conflict(create_study):
    parameters = [{"name": "a", "low": 0, "high": 1}, {"name": "b", "low": 0, "high": 1, "max_move": 0.1}]
    constraint = {"weights": {"a": 1, "b": 1}, "min": 1, "max": 1}
    study = create_study(parameters=parameters, constraints=[constraint], start={"a": 0.5, "b": 0.5})
    before = study.ask()
    for options in (
        {"ask": 1, "current_params": {"c": 0}},
        {"ask": 1, "fixed": {"c": 0}},
        {"current_params": {"a": 0}},
    ):
        assert_problem(study.post("/tell", trial=0, value=1, **options), 422, "invalid_input")
    assert_problem(study.post("/ask", fixed={"a": 0.05}), 409, "move_conflict", "'b'")
    assert study.list_trials() == before
    response = study.tell(trial=0, value=1, ask=1, fixed={"a": 0.05})
    assert (response["status"], response["trials"], response["done"]) == ("complete", [], False)
    assert "max_move" in response["reason"]
