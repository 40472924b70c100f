"""One rule decides which trials can be `best`, on the front, in the hypervolume and recommended."""

import numpy as np
import pytest

from tests.support.api import parse_response
from tests.support.spaces import is_allowed

PARAMETERS = [
    {"name": "a", "low": 0, "high": 1},
    {"name": "gas", "type": "choice", "values": ["Ar", "He", "Ne"]},
    {"name": "is_hot", "type": "choice", "values": [False, True]},
    {"name": "b", "low": 0, "high": 1, "when": {"is_hot": [True]}},
]
OBJECTIVES = {
    "maximum": [{"name": "y", "direction": "maximize"}],
    "target": [{"name": "y", "target": 0.5}],
    "front": [{"name": "y", "direction": "maximize"}, {"name": "z", "target": 0.2}],
}


def compute_costs(definition, trial):
    """Return the objectives to minimize, or None if the manual says that `trial` cannot be the answer."""
    if trial["status"] != "complete" or trial["excluded"] or not is_allowed(definition, trial["params"]):
        return None
    costs = []
    for outcome in definition["outcomes"]:
        value, target, limit = trial["values"].get(outcome["name"]), outcome.get("target"), outcome["max"]
        if outcome["direction"] is None and target is None and limit is None:
            continue
        if value is None or abs(value) > 1e37 or (limit is not None and value > limit):
            return None
        costs += [-value] if outcome["direction"] else [] if target is None else [abs(value - target)]
    return costs


def draw_result(rng, definition):
    gas, is_hot = str(rng.choice(["Ar", "He", "Ne"])), bool(rng.integers(2))
    high = definition["parameters"][0]["high"]
    values = {outcome["name"]: rng.random() for outcome in definition["outcomes"]}
    name, draw = rng.choice([*values]), rng.random()
    if draw < 0.15:
        values[name] = rng.choice([9.9e37, -9.9e37, 9.91e37])
    elif draw < 0.3:
        del values[name]
    return {"params": {"a": high * rng.random(), "gas": gas, "is_hot": is_hot, "b": rng.random()}, "values": values}


def draw_edit(rng):
    edits = [
        {"parameters": [{"name": "a", "high": rng.uniform(0.5, 1)}]},
        {"parameters": [{"name": "gas", "values": rng.permutation(["Ar", "He", "Ne"])[:2].tolist()}]},
        {"constraints": [{"weights": {"a": 1, "b": 1}, "max": rng.uniform(0.6, 1.4)}]},
        {"constraints": None, "forbidden": None},
        {"forbidden": [{"gas": ["Ar", "He"], "is_hot": [bool(rng.integers(2))]}]},
        {"outcomes": [{"name": "impurity", "max": rng.uniform(0.5, 1)}]},
        {"outcomes": [{"name": "late", "max": rng.choice([None, 0.9])}]},
    ]
    return rng.choice(edits)


def take_random_action(study, rng):
    definition, draw = study.get(), rng.random()
    if draw < 0.35:
        study.tell(**draw_result(rng, definition))
    elif draw < 0.5:
        parse_response(study.send("/trials", trials=[draw_result(rng, definition) for _ in range(3)]))
    elif draw < 0.7 and (best := definition["best"] or next(iter(study.list_trials()), None)):
        corrections = [{"excluded": not best["excluded"]}, {"values": {"y": rng.random()}}, {"status": "failed"}]
        parse_response(study.send(f"/trials/{best['trial']}", **rng.choice(corrections)))
    else:
        parse_response(study.send("", **draw_edit(rng)))


@pytest.mark.parametrize(("seed", "objectives"), list(enumerate([*OBJECTIVES] * 2)))
def test_the_answer_is_eligible_after_any_sequence_of_requests(create_study, seed, objectives):
    rng = np.random.default_rng(seed)
    study = create_study(parameters=PARAMETERS, outcomes=[*OBJECTIVES[objectives], {"name": "impurity", "max": 0.8}])
    answered_count = 0
    for turn in range(1, 41):
        take_random_action(study, rng)
        definition, progress = study.get(), study.get("/progress")
        costs = {trial["trial"]: cost for trial in study.list_trials() if (cost := compute_costs(definition, trial))}
        answered_count += bool(costs)
        assert [number for number, flag in zip(progress["trial"], progress["eligible"], strict=True) if flag] == [
            *costs
        ]
        if objectives == "front":
            front = [n for n, own in costs.items() if not any(np.less(other, own).all() for other in costs.values())]
            assert progress["front"] == front
        else:
            assert (definition["best"] or {}).get("trial") == min(costs, key=costs.get, default=None)
        if turn % 20 == 0:
            assert study.get("/recommendation")["trial"] in (costs or [None])
            (trial,) = study.ask()
            assert is_allowed(definition, trial["params"])
            assert not trial["fallback"]
    assert answered_count > 15


@pytest.mark.parametrize("code", [9.91e37, 1.7e308])
def test_an_overload_code_is_never_the_best_value(create_study, code):
    study = create_study(direction="maximize")
    for index, value in enumerate([0, 0, 0, 0, code]):
        study.tell(x=[index / 5] * 3, value=value)
    assert study.get()["best"]["trial"] == 0
    assert study.get("/recommendation")["trial"] in range(4)


def test_a_rounded_mixture_meets_its_equality(create_study):
    study = create_study(constraints=[{"weights": {"x": 1}, "min": 1, "max": 1}])
    study.tell(x=[0.333] * 3, value=1)
    study.tell(x=[0.33] * 3, value=0)
    assert study.get()["best"]["trial"] == 0
