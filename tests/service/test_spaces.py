"""Searches in mixed, constrained, conditional and embedded spaces, and in spaces that are edited."""

import itertools
import logging
import math

import numpy as np
import pytest
import sqlalchemy as sa

from tests.support.api import assert_problem, compute_quadratic, parse_response
from tests.support.fallback import force_fallback

TENTHS = [{"name": name, "low": 0, "high": 1, "step": 0.1} for name in "ab"]


def declare_block(size, **fields):
    return {"name": "x", "size": size, "low": 0, "high": 1} | fields


def declare_choice(name, values, **fields):
    return {"name": name, "type": "choice", "values": [*values]} | fields


def test_a_mixed_space_is_searched_and_shown_in_its_own_terms(create_study):
    parameters = [
        {"name": "heat", "low": 20, "high": 80},
        {"name": "layers", "type": "int", "low": 1, "high": 1000, "log": True},
        {"name": "gap", "low": 0.1, "high": 1.05, "step": 0.1},
        declare_choice("foil", ["gold", 2, 2.5, False]),
        declare_choice("grade", ["low", "mid", "high"], ordered=True),
        declare_choice("held", ["only"]),
    ]

    def compute_loss(x):
        return (x[0] / 30 - 1) ** 2 + math.log(x[1] / 20) ** 2 / 4 + 3 * (x[2] - 0.7) ** 2 + [1, 2, 0, 1][x[3]] - x[4]

    study = create_study(parameters=parameters, start={"foil": False, "layers": 3})
    points = study.run_turns(compute_loss, 70)
    assert points[0][1:4:2] == [3, 3]
    assert all(type(x[1]) is int and x[2] == round(x[2], 1) <= 1 for x in points)
    expected = {"gap": 0.7, "foil": 2.5, "grade": "high", "held": "only"}
    assert study.get()["best"]["params"] == expected | {
        "heat": pytest.approx(30, abs=3),
        "layers": pytest.approx(20, abs=5),
    }
    response = study.post("/tell", params=expected | {"heat": 30, "layers": 2, "foil": 0}, value=1)
    assert_problem(response, 422, "invalid_input", "'foil'")
    assert_problem(study.post("/tell", x=[30, 2.5, 0.7, 0, 0, 0], value=1), 422, "invalid_input", "'layers'", "whole")


@pytest.mark.parametrize(("count", "is_fallback"), [(1, False), (7, False), (7, True)])
def test_a_finite_space_gives_each_allowed_point_once_and_is_then_done(create_study, count, is_fallback):
    parameters = [
        declare_choice("c", "wxyz", retired=["w"]),
        declare_choice("d", "uvw", vectors=[[0], [0], [1]], when={"c": ["x", "y"]}),
        TENTHS[0] | {"when": {"d": ["u"]}},
        TENTHS[1],
    ]
    study = create_study(
        parameters=parameters,
        constraints=[{"weights": {"a": 1, "b": 1}, "max": 0.2}],
        forbidden=[{"c": ["y"], "d": ["v"]}],
    )
    sums = [(a / 10, b / 10) for a, b in itertools.product(range(3), repeat=2) if a + b <= 2]
    expected = [[c, 0, a, b] for c in (1, 2) for a, b in sums]
    expected += [[c, d, None, b / 10] for c, d in [(1, 1), (1, 2), (2, 2), (3, None)] for b in range(3)]
    with force_fallback(is_fallback):
        while not (reply := parse_response(study.post("/ask", count=count)))["done"]:
            for trial in reply["trials"]:
                assert trial["fallback"] == is_fallback
                study.tell(trial=trial["trial"], value=compute_quadratic([entry or 0 for entry in trial["x"]]))
    assert reply["reason"] == "no untried point is left"
    assert sorted(str([None if v is None else float(v) for v in t["x"]]) for t in study.list_trials()) == sorted(
        str([None if v is None else float(v) for v in x]) for x in expected
    )


def test_a_space_of_constants_has_one_point(create_study):
    study = create_study(parameters=[declare_choice("c", "x"), declare_block(1, low=1)])
    reply = parse_response(study.post("/ask", count=2))
    assert ([trial["x"] for trial in reply["trials"]], reply["done"]) == ([[0, 1]], True)


def test_a_work_limit_is_an_error_and_never_done(create_study):
    rng = np.random.default_rng(0)
    weights, start = rng.integers(1, 100, (3, 30)), rng.integers(2, size=30)
    constraints = [
        {"weights": {"x": row.tolist()}} | dict.fromkeys(["min", "max"], int(row @ start)) for row in weights
    ]
    study = create_study(parameters=[declare_block(30, type="int")], constraints=constraints, start=start.tolist())
    with force_fallback():
        assert study.ask()[0]["x"] == start.tolist()
        assert_problem(study.post("/ask"), 409, "search_limit", "there may be one")


def test_thirty_parameters_of_twenty_levels(create_study):
    study = create_study(parameters=[declare_block(30, type="int", high=19)])
    points = study.run_turns(lambda x: compute_quadratic(np.array(x) / 19), 100)
    assert len({tuple(x) for x in points}) == 100
    assert study.get()["best"]["value"] < 0.3 * compute_quadratic([0.5] * 30)


def test_a_mixture_is_optimized_on_its_simplex(create_study):
    target = np.array([0.5, 0.3, 0.2, 0, 0, 0])
    study = create_study(parameters=[declare_block(6)], constraints=[{"weights": {"x": 1}, "min": 1, "max": 1}])
    points = study.run_turns(lambda x: float(((x - target) ** 2).sum()), 50)
    assert points[0] == pytest.approx([1 / 6] * 6)
    assert np.sum(points, axis=1) == pytest.approx(1, abs=1e-10)
    assert study.get()["best"]["x"] == pytest.approx(target, abs=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_every_ask_meets_random_constraints_and_max_move(create_study, seed):
    rng = np.random.default_rng(seed)
    kinds = [{}, {"log": True}, {"type": "int"}, {"step": 0.25}, {"type": "int", "log": True}, {"max_move": 2}]
    kinds.append({"type": "int", "max_move": 3})
    parameters = [{"name": f"p{i}", "low": 1, "high": 21} | rng.choice(kinds) for i in range(6)]
    weights = rng.integers(-3, 4, (3, 6)) * rng.choice([1, 0.1, 1e6], (3, 1))
    totals, widths = weights @ rng.integers(1, 22, 6), np.abs(weights).sum(1) * rng.choice([0, 1e-4, 3], 3)
    lows = np.where(rng.random(3) < 0.6, totals, -np.inf)
    constraints = [
        {"weights": {f"p{i}": w for i, w in enumerate(row)}, "min": low if low > -np.inf else None, "max": high}
        for row, low, high in zip(weights, lows, totals + widths, strict=True)
    ]
    study = create_study(parameters=parameters, constraints=constraints)
    points = np.array(study.run_turns(compute_quadratic, 8) + study.run_turns(compute_quadratic, 2, count=3))
    slack = 1e-9 * np.abs(weights).sum(1)
    assert ((lows - slack <= points @ weights.T) & (points @ weights.T <= totals + widths + slack)).all()
    assert ((points >= 1) & (points <= 21)).all()
    assert not (points[:, ["type" in each or "step" in each for each in parameters]] % 0.25).any()
    assert (np.abs(np.diff(points, axis=0)) <= [each.get("max_move", 20) for each in parameters]).all()


def test_the_best_setting_follows_a_fixed_value(create_study):
    study, errors = create_study(parameters=[{"name": "room", "low": 15, "high": 25}, declare_block(2)]), []
    for room in np.random.default_rng(0).uniform(15, 25, 60).round(1).tolist():
        (trial,) = parse_response(study.post("/ask", fixed={"room": room}))["trials"]
        assert trial["params"]["room"] == room
        errors.append(math.dist(trial["params"]["x"], [(room - 14) / 12, 0.4]))
        study.tell(trial=trial["trial"], value=errors[-1] ** 2 + room / 50)
    assert np.quantile(errors[-20:], 0.25) < 0.04
    before = study.list_trials()
    response = study.post("/tell", x=[20, 0, 0], value=1, ask=1, fixed={"room": 30})
    assert_problem(response, 422, "invalid_input", "fixed", "'room'")
    assert_problem(study.post("/ask", fixed={"rom": 20}), 422, "invalid_input", "fixed", "'rom'")
    assert study.list_trials() == before


def test_the_search_finds_the_best_branch_and_tunes_it(create_study):
    parameters = [
        declare_choice("model", ["linear", "tree", "net"]),
        {"name": "depth", "type": "int", "low": 1, "high": 9, "when": {"model": ["tree"]}},
        declare_choice("optimizer", ["sgd", "adam"], when={"model": ["net"]}),
        {"name": "momentum", "low": 0, "high": 1, "when": {"optimizer": ["sgd"]}},
    ]

    def compute_loss(x):
        model, depth, optimizer, momentum = x
        return [1, (depth or 0) / 20 + 0.6, 0.5 if optimizer else (momentum or 0) ** 2 - 1.6 * (momentum or 0) + 0.64][
            model
        ]

    study = create_study(parameters=parameters)
    points = study.run_turns(compute_loss, 30)
    assert len({str(x) for x in points}) == 30
    assert study.get()["best"]["params"] == {
        "model": "net",
        "optimizer": "sgd",
        "momentum": pytest.approx(0.8, abs=0.05),
    }


def test_similar_vectors_share_evidence(create_study):
    rng = np.random.default_rng(0)
    latent = rng.random((400, 3))
    losses = ((latent - 0.3) ** 2).sum(1)
    prompt = declare_choice("prompt", range(400), vectors=(latent @ rng.normal(size=(3, 64))).tolist())
    study = create_study(parameters=[prompt, {"name": "temperature", "low": 0, "high": 2}])
    points = study.run_turns(lambda x: losses[x[0]] + (x[1] - 0.7) ** 2, 35)
    # Sampling at random, 8 of the last 20 prompts would be in the best tenth once in 2,000 runs.
    assert sum(losses[x[0]] <= np.quantile(losses, 0.1) for x in points[-20:]) >= 8


def test_after_an_edit_a_new_value_is_tried_and_a_retired_one_is_not(create_study):
    study = create_study(parameters=[declare_choice("gas", ["Ar", "He", "Ne"]), declare_block(2)])

    def compute_loss(x):
        return [0, 0.2, 0.3, -0.1][x[0]] + compute_quadratic(x[1:])

    study.run_turns(compute_loss, 20)
    before = study.list_trials()
    edited = parse_response(study.send("", parameters=[{"name": "gas", "values": ["Xe", "He", "Ne"]}]))
    assert edited["parameters"][0]["retired"] == ["Ar"]
    assert study.list_trials() == before
    points = study.run_turns(compute_loss, 2, count=3)
    assert points[0][0] == 3
    assert 0 not in [x[0] for x in points]
    assert study.get()["best"]["value"] < -0.05  # the other parameters did not have to be learned again
    assert_problem(study.post("/ask", fixed={"gas": "Ar"}), 422, "invalid_input", "fixed", "retired")


def test_an_unreadable_search_state_is_logged_and_rebuilt(create_study, sqlite_url, caplog):
    study = create_study()
    study.run_turns(compute_quadratic, 6)
    engine = sa.create_engine(sqlite_url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.text("UPDATE studies SET state = '{}', spares = NULL WHERE name = :n"), {"n": study.name})
    with caplog.at_level(logging.WARNING):
        assert len(study.run_turns(compute_quadratic, 2)) == 2
    assert [record.study for record in caplog.records if "search state" in record.getMessage()] == [study.name]
