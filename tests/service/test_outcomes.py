"""Limits, safe limits, targets, missing outcomes, several objectives, and drift."""

import math

import numpy as np
import pytest

from tests.support.api import assert_problem, compute_quadratic, encode_npy, parse_response
from tests.support.fallback import force_fallback

LIMITED = [{"name": "cost", "direction": "minimize"}, {"name": "impurity", "max": 0.04}]
OBJECTIVES = [{"name": "near", "direction": "minimize"}, {"name": "far", "direction": "maximize"}]


def test_the_search_finds_a_small_feasible_region_and_the_best_point_on_its_edge(create_study):
    study = create_study(parameters=[{"name": "x", "size": 5, "low": 0, "high": 1}], outcomes=LIMITED, start=[0.1] * 5)

    def measure(x):
        return {"cost": sum(x), "impurity": math.dist(x, [0.7] * 5) ** 2}

    study.run_turns(measure, 2)  # the start and the middle of the box
    assert (study.get()["best"], study.get("/recommendation")["x"], study.get("/progress")["best"]) == (
        None,
        None,
        [None] * 2,
    )
    study.run_turns(measure, 71)
    for chosen in (study.get()["best"], study.get("/recommendation")):
        assert chosen["values"]["impurity"] <= 0.04
        assert chosen["values"]["cost"] == pytest.approx(3.5 - 0.2 * 5**0.5, abs=0.01)
    slopes = [each["slope"] for each in study.get("/gradient", outcome="impurity")["parameters"]]
    assert slopes == pytest.approx([-0.4 / 5**0.5] * 5, abs=0.06)


def test_an_outcome_may_be_measured_later(create_study):
    study = create_study(outcomes=LIMITED)
    study.ask(2)
    assert_problem(study.post("/tell", trial=0, values={}), 422, "invalid_input", "values", "at least one")
    assert_problem(study.post("/tell", trial=0, values={"cost": 1, "purity": 2}), 422, "invalid_input", "'purity'")
    response = study.post("/tell", trial=0, values={"cost": "nan"})
    assert_problem(response, 422, "invalid_input", "values.cost", '"failed"')
    trials = [study.tell(trial=0, value=1), study.tell(trial=1, values={"impurity": 0.01})]
    assert [(trial["status"], trial["value"], trial["feasible"]) for trial in trials] == [
        ("complete", 1, None),
        ("complete", None, True),
    ]
    assert study.get()["best"] is None
    assert study.tell(trial=0, values={"impurity": 0.04})["feasible"]
    assert study.get()["best"]["values"] == {"cost": 1, "impurity": 0.04}


def test_a_target_is_hit_and_can_be_changed(create_study):
    study = create_study(outcomes=[{"name": "viscosity", "target": 50}])
    for target, turn_count in [(50, 20), (20, 10)]:
        parse_response(study.send("", outcomes=[{"name": "viscosity", "target": target}]))
        study.run_turns(lambda x: 10 * math.exp(sum(x)), turn_count)
        assert study.get()["best"]["value"] == pytest.approx(target, abs=1)


SAFE = [{"name": "power", "direction": "maximize", "min": 0.5, "safe": True}]


def assert_waiting(study, trial_count, count=3):
    reply = parse_response(study.post("/ask", count=count))
    assert (len(reply["trials"]), reply["done"]) == (trial_count, False)
    assert "safe" in reply["reason"]
    return reply["trials"]


@pytest.mark.parametrize("is_fallback", [False, True])
def test_a_safe_study_asks_only_near_what_is_known_to_be_safe(create_study, is_fallback):
    with force_fallback(is_fallback):
        assert_waiting(create_study(outcomes=SAFE), 0)
        study = create_study(outcomes=SAFE, start=[0.9] * 3)
        assert assert_waiting(study, 1)[0]["x"] == [0.9] * 3
        assert_waiting(study, 0)
        study.tell(trial=0, value=0.4)
        study.tell(x=[0.6] * 3, value=9.9e37)
        assert_waiting(study, 0)
        study.tell(x=[0.1] * 3, value=0.7)
        assert [math.dist(trial["x"], [0.1] * 3) < 0.1 for trial in study.ask(3)] == [True] * 3


def test_a_safe_pool_begins_at_its_start(create_study):
    study = create_study(outcomes=SAFE, pool={"dim": 2}, start="7")
    parse_response(study.send("/candidates", *encode_npy(np.random.default_rng(0).random((20, 2)))))
    assert assert_waiting(study, 1)[0]["candidate"] == "7"
    study.tell(trial=0, value=1)
    with force_fallback():
        assert_waiting(study, 0)


def test_the_front_and_its_hypervolume(create_study):
    study = create_study(outcomes=OBJECTIVES)
    study.run_turns(lambda x: {"near": math.dist(x, [0.2] * 3) ** 2, "far": -(math.dist(x, [0.8] * 3) ** 2)}, 60)
    costs = {trial["trial"]: (trial["values"]["near"], -trial["values"]["far"]) for trial in study.list_trials()}
    dominated = {
        n for n, own in costs.items() for other in costs.values() if other != own and np.less_equal(other, own).all()
    }
    recommendation, progress = study.get("/recommendation"), study.get("/progress")
    assert (
        [trial["trial"] for trial in recommendation["front"]] == progress["front"] == sorted(costs.keys() - dominated)
    )
    assert recommendation["x"] == pytest.approx([0.5] * 3, abs=0.1)
    near, far = np.array(sorted(costs[number] for number in progress["front"])).T
    assert near.min() < 0.02
    assert far.min() < 0.02
    assert np.median(near**0.5 + far**0.5) == pytest.approx(
        0.6 * 3**0.5, rel=0.01
    )  # on the line between the two optima
    area = np.diff([*near, progress["reference"]["near"]]) @ (-progress["reference"]["far"] - far)
    assert progress["hypervolume"][-1] == pytest.approx(area)
    assert progress["hypervolume"] == sorted(progress["hypervolume"])


@pytest.mark.parametrize("has_pool", [False, True])
def test_four_objectives_and_a_limit_work_together(create_study, has_pool):
    outcomes = [{"name": name, "direction": "minimize"} for name in "abcd"] + [{"name": "e", "min": 0.2, "max": 0.8}]
    study, vectors = (
        create_study(outcomes=outcomes, **{"pool": {"dim": 3}} if has_pool else {}),
        np.random.default_rng(0).random((200, 3)),
    )
    if has_pool:
        parse_response(study.send("/candidates", *encode_npy(vectors)))

    def measure(point):
        x = vectors[int(point)].tolist() if has_pool else point
        return {"a": x[0], "b": x[1], "c": compute_quadratic(x), "d": 5, "e": x[2]}

    study.run_turns(measure, 15)
    study.run_turns(measure, 2, count=8)
    assert all(0.2 <= trial["values"]["e"] <= 0.8 for trial in study.get("/recommendation")["front"])


def test_with_drift_the_search_tracks_a_moving_optimum(create_study):
    study, times = create_study(drift=True), iter(range(1000))
    study.run_turns(lambda x: compute_quadratic(np.array(x) - 0.002 * next(times)), 150)
    assert study.get("/recommendation")["x"] == pytest.approx([0.6] * 3, abs=0.03)
    assert not study.get("/gradient")["converged"]
