"""Ask and tell."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import UNIT_CUBE, assert_problem, compute_quadratic, parse_response

MIXED_SPACE = [
    {"name": "gap", "low": -2, "high": 0.3},
    {"name": "dose", "low": 1e-19, "high": 1e-14, "log": True},
    {"name": "held", "low": 7, "high": 7},
    {"name": "trim", "size": 2, "low": 0.1, "high": 1e6},
]


def test_a_study_finds_an_optimum_and_recommends_it(create_study):
    study = create_study()
    study.run_turns(compute_quadratic, 50)
    best, recommendation = study.get()["best"], study.get("/recommendation")
    assert best["value"] == min(trial["value"] for trial in study.list_trials()) < 1e-5
    assert recommendation["x"] == pytest.approx([0.3] * 3, abs=0.01)
    assert recommendation["low"] <= compute_quadratic(recommendation["x"]) <= recommendation["high"]
    assert study.get()["counts"] == {"pending": 0, "complete": 50, "failed": 0, "abandoned": 0, "pruned": 0}


def test_create_read_list_and_delete(client):
    definition = {"name": "Strahl 2.ü", "parameters": UNIT_CUBE, "seed": 4}
    created = parse_response(client.post("/studies", json=definition), 201)
    assert (created["seed"], created["direction"], created["best"]) == (4, "minimize", None)
    assert parse_response(client.post("/studies", json=definition | {"direction": "minimize"})) == created
    assert_problem(client.post("/studies", json=definition | {"seed": 5}), 409, "study_exists", "seed")
    assert created in parse_response(client.get("/studies"))["studies"]
    assert client.delete("/studies/Strahl 2.ü").status_code == 204
    assert_problem(client.get("/studies/Strahl 2.ü"), 404, "study_not_found", "Strahl 2.ü")


def test_a_study_created_again_under_a_deleted_name_has_no_old_state(create_study, client):
    study = create_study()
    points = study.run_turns(compute_quadratic, 8)
    client.delete(f"/studies/{study.name}")
    assert study.create(client, study.name).run_turns(compute_quadratic, 8) == points


def test_the_start_comes_first_exactly_as_given(create_study):
    (trial,) = create_study(parameters=MIXED_SPACE, start={"gap": 0.1, "dose": 3e-17}).ask()
    assert (trial["trial"], trial["stage"], trial["status"], trial["fallback"]) == (0, "start", "pending", False)
    assert trial["params"] == {"gap": 0.1, "dose": 3e-17, "held": 7, "trim": pytest.approx([500000.05] * 2)}
    assert trial["x"] == [0.1, 3e-17, 7, *trial["params"]["trim"]]


def test_a_start_that_was_told_is_not_asked_for(create_study):
    study = create_study(start=[0.1, 0.2, 0.3])
    assert study.tell(x=[0.1, 0.2, 0.3], value=1)["stage"] is None
    assert [0.1, 0.2, 0.3] not in [trial["x"] for trial in study.ask(3)]


def test_values_stay_exactly_inside_their_bounds_and_reach_them(create_study):
    study = create_study(parameters=MIXED_SPACE)
    points = study.run_turns(lambda x: -x[0] - math.log10(x[1]) + (x[3] - x[4]) / 1e6, 40)
    bounds = [(-2, 0.3), (1e-19, 1e-14), (7, 7), (0.1, 1e6), (0.1, 1e6)]
    assert all(low <= value <= high for x in points for value, (low, high) in zip(x, bounds, strict=True))
    assert study.get()["best"]["x"] == [0.3, 1e-14, 7, 0.1, 1e6]


def test_a_log_parameter_is_searched_evenly(create_study):
    doses = [x[1] for x in create_study(parameters=MIXED_SPACE).run_turns(lambda _: 1, 40)]
    assert 12 <= sum(dose < 10**-16.5 for dose in doses) <= 28


def test_maximizing_the_negative_asks_for_the_same_points(create_study):
    lowest, highest = create_study(seed=3), create_study(seed=3, direction="maximize")
    assert lowest.run_turns(compute_quadratic, 30) == highest.run_turns(lambda x: -compute_quadratic(x), 30)
    assert lowest.get()["best"]["trial"] == highest.get()["best"]["trial"]
    assert lowest.get("/recommendation")["low"] == -highest.get("/recommendation")["high"]


def test_the_gradient_is_in_the_users_units(create_study):
    study = create_study(parameters=MIXED_SPACE, direction="maximize", explore=False)
    study.run_turns(lambda x: 3 * x[0] - 0.5 * math.log(x[1]) + 1e-6 * x[3], 14)
    gradient = study.get("/gradient")
    slopes = {each["name"]: each["slope"] for each in gradient["parameters"]}
    expected = {"gap": 3, "dose": -0.5 / gradient["params"]["dose"], "held": 0, "trim[0]": 1e-6, "trim[1]": 0}
    assert slopes == pytest.approx(expected, rel=0.1, abs=1e-4)
    assert sum(each["importance"] for each in gradient["parameters"]) == pytest.approx(1)


@pytest.mark.parametrize("result_count", [0, 1, 2])
def test_answers_are_served_before_there_is_a_model(create_study, result_count):
    study = create_study()
    study.tell(x=[0.9] * 3, status="failed")
    study.run_turns(compute_quadratic, result_count)
    assert (study.get("/recommendation")["x"] is None) == (result_count == 0)
    gradient = study.get("/gradient")
    assert (gradient["parameters"], bool(gradient["reason"])) == ([], True)


def test_the_budget_counts_pending_and_failed_but_not_abandoned_or_unasked(create_study):
    study = create_study(budget=4)
    study.ask(3)
    study.tell(trial=0, status="failed")
    study.tell(trial=1, status="abandoned")
    study.tell(x=[0.1] * 3, value=1)
    reply = parse_response(study.post("/ask", count=5))
    assert ([trial["trial"] for trial in reply["trials"]], reply["done"]) == ([4, 5], True)
    assert parse_response(study.post("/ask")) == {
        "trials": [],
        "done": True,
        "reason": "the budget of 4 trials is used up",
    }


def test_constants_alone_give_one_trial(create_study):
    study = create_study(parameters=[{"name": "a", "low": 2, "high": 2}])
    assert study.run_turns(sum, 3) == [[2]]
    assert parse_response(study.post("/ask"))["done"]
    assert (study.get("/recommendation")["mean"], study.get("/gradient")["parameters"]) == (2, [])


def test_tell_and_ask_equals_a_tell_then_an_ask(create_study):
    expected, study = create_study().run_turns(compute_quadratic, 10), create_study()
    (trial,) = study.ask()
    for x in expected:
        assert trial["x"] == x
        reply = study.tell(trial=trial["trial"], value=compute_quadratic(x), ask=1)
        assert (reply["trial"], reply["status"], reply["done"]) == (trial["trial"], "complete", False)
        (trial,) = reply["trials"]


def test_the_told_setting_is_stored_with_the_suggestion(create_study):
    study = create_study(parameters=MIXED_SPACE, start={"gap": 0.0973})
    (asked,) = study.ask()
    study.tell(trial=0, params={"gap": 0.1}, value=2, sem=0.5, note="=1+1")
    (trial,) = study.list_trials()
    assert (trial["x"], trial["suggested"]["x"]) == ([0.1, *asked["x"][1:]], asked["x"])
    assert (trial["sem"], trial["note"]) == (0.5, "=1+1")
    assert study.get("/recommendation")["params"]["gap"] == 0.1


def test_a_result_may_be_repeated_but_not_changed(create_study):
    study = create_study()
    study.ask()
    first = study.tell(trial=0.0, value=1)
    assert study.tell(trial=0, value=1) == first
    for change in ({"value": 2}, {"status": "failed"}, {"status": "abandoned"}, {"value": 1, "x": [0, 0, 0]}):
        assert_problem(study.post("/tell", trial=0, **change), 409, "already_told")
    assert study.list_trials() == [first]


def test_a_result_for_an_abandoned_trial_is_used(create_study):
    study = create_study()
    study.ask()
    study.tell(trial=0, status="abandoned")
    study.ask()
    study.tell(trial=0, value=4)
    assert study.get("/recommendation")["trial"] == 0


@pytest.mark.parametrize(
    "body", [{"path": "/ask", "count": 2}, {"path": "/tell", "x": [0, 0, 0], "value": 1, "ask": 1}]
)
def test_a_request_retried_with_its_key_takes_effect_once(create_study, body):
    study = create_study()
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: parse_response(study.post(key="k", **body)), range(4)))
    assert replies == [replies[0]] * 4
    assert_problem(study.post("/ask", key="k", count=7), 409, "key_reused", "'k'")
    assert len(study.list_trials()) == 2


def test_the_key_can_be_a_header(create_study, client):
    study = create_study()
    first = parse_response(client.post("/ask", json={"study": study.name}, headers={"Idempotency-Key": "k"}))
    assert parse_response(study.post("/ask", key="k")) == first


def test_trials_are_paginated(create_study):
    study = create_study()
    study.ask(5)
    study.tell(trial=3, value=0)
    first = study.get("/trials", limit=3, status="pending")
    second = study.get("/trials", limit=3, status="pending", cursor=first["next"])
    assert [trial["trial"] for trial in first["trials"] + second["trials"]] == [0, 1, 2, 4]
    assert second["next"] is None


def test_16_concurrent_asks_get_16_distinct_trials(create_study):
    study = create_study()
    study.run_turns(compute_quadratic, 6)
    with ThreadPoolExecutor(16) as pool:
        trials = list(pool.map(lambda _: study.ask()[0], range(16)))
        list(pool.map(lambda trial: study.tell(trial=trial["trial"], value=1), trials))
    assert sorted(trial["trial"] for trial in trials) == list(range(6, 22))
    assert len({tuple(trial["x"]) for trial in trials}) == 16
    assert study.get()["counts"]["complete"] == 22


def test_concurrent_studies_ask_the_same_points_as_a_single_one(create_study):
    studies = [create_study(seed=1) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda study: study.run_turns(compute_quadratic, 15), studies))
    assert runs == [create_study(seed=1).run_turns(compute_quadratic, 15)] * 4
