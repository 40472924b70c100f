"""The recommendation, predictions, effects, the gradient and the progress, on imported results with known truth."""

import json

import numpy as np
import pytest

from service.schemas.answers import MAX_PREDICTED_POINTS
from tests.support.api import assert_problem, compute_quadratic, encode_npy, parse_response

ROUTES = ("/recommendation", "/effects", "/gradient", "/progress")
YIELD_AND_IMPURITY = [{"name": "yield", "direction": "maximize"}, {"name": "impurity", "max": 0.6}]
TWO_OBJECTIVES = [{"name": "a", "direction": "minimize"}, {"name": "b", "direction": "minimize"}]


def define_unit_ranges(*names):
    return [{"name": name, "low": 0, "high": 1} for name in names]


def import_results(study, points, objective, **fields):
    """Import `objective` at each of `points`: a list like `x`, a dict like `params`, or a candidate's id."""
    rows = []
    for point in points.tolist() if isinstance(points, np.ndarray) else points:
        result = objective(point)
        key = {dict: "params", list: "x", str: "candidate"}[type(point)]
        rows.append({key: point, "values" if isinstance(result, dict) else "value": result} | fields)
    parse_response(study.send("/trials", trials=rows))
    return study


def sample_points(count, dim=3, seed=0):
    return np.random.default_rng(seed).random((count, dim))


def add_noise(objective, sd, seed=1):
    rng = np.random.default_rng(seed)
    return lambda point: objective(point) + rng.normal(0, sd)


def predict(study, *points):
    return parse_response(study.send("/predict", points=list(points)))["predictions"]


def index_by_name(entries):
    return {entry["name"]: entry for entry in entries}


@pytest.mark.parametrize("count", [0, 1, 4])
def test_too_few_results_are_explained(create_study, count):
    study = create_study()
    if count:
        import_results(study, sample_points(count), compute_quadratic)
    recommendation, effects, gradient = (study.get(route) for route in ROUTES[:3])
    best = study.get()["best"] or {"trial": None, "value": None}
    assert (recommendation["trial"], recommendation["mean"]) == (best["trial"], best["value"])
    assert (recommendation["low"], recommendation["stop"]["recommended"]) == (None, False)
    assert (effects["parameters"], effects["fit"], gradient["parameters"]) == ([], None, [])
    predictions = parse_response(study.send("/predict", points=[{"x": [0.5] * 3}]))
    assert predictions["predictions"][0]["mean"] is None
    assert all(reply["reason"] for reply in (recommendation, effects, gradient, predictions))


def test_equal_readings_get_no_interval(create_study):
    study = import_results(create_study(), sample_points(12), lambda _: 7)
    recommendation = study.get("/recommendation")
    assert (recommendation["mean"], recommendation["low"], recommendation["stop"]["recommended"]) == (7, None, False)
    assert "not varied" in study.get("/effects")["reason"]


def test_noiseless_pool_recommends_best_reading(create_study):
    vectors = np.random.default_rng(0).normal(size=(200, 8))
    study = create_study(pool={"dim": 8}, direction="maximize")
    parse_response(study.send("/candidates", *encode_npy(vectors)))
    import_results(study, [*map(str, range(30))], lambda candidate: vectors[int(candidate), 0])
    recommendation, best = study.get("/recommendation"), vectors[:30, 0].argmax()
    assert (recommendation["candidate"], recommendation["mean"]) == (str(best), vectors[best, 0])
    assert all(each["candidate"] not in {None, str(best)} for each in recommendation["alternatives"])
    (prediction,) = predict(study, {"candidate": "150"})
    assert prediction["low"] < vectors[150, 0] < prediction["high"] < prediction["low"] + 1
    assert (study.get("/effects")["parameters"], study.get("/gradient")["parameters"]) == ([], [])
    assert study.get("/effects")["fit"]["r_squared"] > 0.9
    assert_problem(study.send("/predict", points=[{"x": [0.0]}]), 422, "invalid_input", "points[0]", "candidate")


def test_noiseless_rough_grid_recommends_best_reading(create_study):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(6, 1, 1)) + rng.normal(size=(6, 6, 6))
    study = create_study(parameters=[{"name": name, "type": "choice", "values": list("uvwxyz")} for name in "abc"])
    import_results(study, rng.permutation(np.argwhere(np.ones_like(table)))[:50], lambda x: table[*x])
    recommendation, best = study.get("/recommendation"), study.get()["best"]
    assert (recommendation["trial"], recommendation["mean"]) == (best["trial"], best["value"])


def test_noisy_recommendation_is_not_the_lucky_reading(create_study):
    study = import_results(create_study(), sample_points(80), add_noise(compute_quadratic, 0.15))
    study.tell(x=[1.0, 0.3, 0.3], value=-0.4)  # the truth is 0.49
    recommendation = study.get("/recommendation")
    assert recommendation["trial"] != study.get()["best"]["trial"] == 80
    assert recommendation["mean"] == pytest.approx(compute_quadratic(recommendation["x"]), abs=0.15)
    assert recommendation["high"] - recommendation["low"] < 3 * 0.15
    assert study.get("/effects")["fit"]["noise"] == pytest.approx(0.15, rel=0.3)
    points = np.array([each["x"] for each in [recommendation, *recommendation["alternatives"]]])
    assert np.sort(np.abs(points[:, None] - points).max(2))[:, 1].min() > 0.1
    means = [each["mean"] for each in [recommendation, *recommendation["alternatives"]]]
    assert (len(means), means) == (6, sorted(means))


def test_maximizing_mirrors_minimizing(create_study):
    lowest = import_results(create_study(), sample_points(20), add_noise(compute_quadratic, 0.1))
    noisy = add_noise(compute_quadratic, 0.1)
    highest = import_results(create_study(direction="maximize"), sample_points(20), lambda x: -noisy(x))
    low, high = lowest.get("/recommendation"), highest.get("/recommendation")
    assert (low["trial"], low["mean"], low["low"]) == (high["trial"], -high["mean"], -high["high"])
    low, high = (study.get("/gradient")["parameters"][0] for study in (lowest, highest))
    assert (low["slope"], low["low"]) == (-high["slope"], -high["high"])


def test_recommendation_truly_meets_noisy_limit(create_study):
    rng = np.random.default_rng(0)
    study = create_study(parameters=define_unit_ranges("heat"), outcomes=YIELD_AND_IMPURITY)
    import_results(study, sample_points(80, 1), lambda x: {"yield": x[0], "impurity": x[0] + rng.normal(0, 0.1)})
    recommendation = study.get("/recommendation")
    assert study.get()["best"]["x"][0] > 0.6 > recommendation["x"][0] > 0.5
    assert recommendation["feasible_probability"] >= 0.9
    impurity = recommendation["outcomes"]["impurity"]
    assert impurity["low"] < recommendation["x"][0] < impurity["high"]
    safe, unsafe = (each["feasible_probability"] for each in predict(study, {"x": [0.2]}, {"x": [0.9]}))
    assert safe > 0.99 > 0.01 > unsafe
    assert study.get("/gradient", outcome="impurity")["parameters"][0]["slope"] == pytest.approx(1, abs=0.6)


def test_front_uses_estimates(create_study):
    rng, study = (
        np.random.default_rng(0),
        create_study(parameters=define_unit_ranges("u", "v"), outcomes=TWO_OBJECTIVES),
    )
    compute_values = lambda x: {"a": x[0] + x[1] + rng.normal(0, 0.2), "b": 1 - x[0] + x[1] + rng.normal(0, 0.2)}  # noqa: E731
    import_results(study, sample_points(100, 2), compute_values)
    study.tell(x=[0.5, 0.4], values={"a": 0.4, "b": 0.4})  # the truth is 0.9 for both
    recommendation = study.get("/recommendation")
    distances = [trial["x"][1] for trial in recommendation["front"]]  # from the true front, where v is 0
    assert 100 in set(study.get("/progress")["front"]) - {trial["trial"] for trial in recommendation["front"]}
    assert len(distances) > 8
    assert max(distances) < 0.25
    assert recommendation["trial"] in [trial["trial"] for trial in recommendation["front"]]
    assert 0.2 < recommendation["x"][0] < 0.8


def test_only_eligible_trials_are_answers(create_study):
    constraints = [{"weights": {"a": 1, "b": 1}, "max": 1}]
    study = create_study(parameters=define_unit_ranges("a", "b"), constraints=constraints, direction="maximize")
    study.tell(x=[0.2, 0.1], value=9.91e37)
    assert (study.get("/recommendation")["trial"], study.get("/progress")["best"]) == (None, [None])
    import_results(study, [[0.1, 0.1], [0.2, 0.3], [0.5, 0.25], [0.3, 0.1], [0.1, 0.5], [0.9, 0.8]], sum)
    study.tell(x=[0.4, 0.4], status="failed")
    progress = study.get("/progress")
    assert (study.get("/recommendation")["trial"], study.get("/recommendation")["mean"]) == (3, 0.75)
    assert (progress["eligible"], progress["failed"]) == ([False] + [True] * 5 + [False], [7])
    assert progress["best"] == [None, 0.2, 0.5, 0.75, 0.75, 0.75, 0.75]


def test_overload_code_is_not_on_front(create_study):
    study = create_study(outcomes=TWO_OBJECTIVES)
    import_results(study, sample_points(5), lambda x: {"a": x[0], "b": 1 - x[0]})
    study.tell(x=[0.5] * 3, values={"a": -9.9e37, "b": -9.9e37})
    assert study.get("/progress")["front"] == [each["trial"] for each in study.get("/recommendation")["front"]]
    assert study.get("/progress")["front"] == [0, 1, 2, 3, 4]


def test_discovery_is_not_taken_for_outlier(create_study):
    study = create_study(outcomes=[YIELD_AND_IMPURITY[0], {"name": "impurity", "max": 5}])
    import_results(study, sample_points(6), lambda x: {"yield": 3 * x[0], "impurity": 0.008 * x[1]})
    study.tell(x=[0.9, 0.1, 0.5], values={"yield": 81, "impurity": 2.4})
    assert (study.get("/recommendation")["trial"], study.get("/recommendation")["mean"]) == (6, 81)


def test_target_and_missing_outcomes_keep_their_units(create_study):
    study = create_study(outcomes=[{"name": "viscosity", "target": 50}, {"name": "color"}, {"name": "odor"}])
    points = sample_points(30)
    import_results(study, points, lambda x: {"viscosity": 100 * x[0]} | ({"color": x[1]} if x[2] > 0.4 else {}))
    study.tell(x=[0.5, 0.5, 0.5], values={"color": 0.5})
    recommendation, best = study.get("/recommendation"), np.abs(points[:, 0] - 0.5).argmin()
    assert (recommendation["trial"], recommendation["mean"]) == (best, 100 * points[best, 0])
    assert recommendation["outcomes"]["color"]["mean"] == pytest.approx(points[best, 1], abs=0.03)
    assert recommendation["outcomes"]["odor"]["mean"] is None
    progress = study.get("/progress")
    assert (progress["best"][-1], progress["values"]["viscosity"][-1]) == (100 * points[best, 0], None)
    near_optimal = study.get("/effects")["parameters"][0]["near_optimal_range"]
    assert 0.4 < near_optimal["low"] < 0.5 < near_optimal["high"] < 0.6
    assert study.get("/effects", outcome="color")["parameters"][1]["importance"] > 0.95


def test_fixed_finds_untried_optimum(create_study):
    study = create_study(parameters=define_unit_ranges("room", "heat"))
    import_results(study, sample_points(40, 2), lambda x: (x[1] - x[0]) ** 2 + x[0])
    recommendation = study.get("/recommendation", fixed=json.dumps({"room": 0.7}))
    assert (recommendation["trial"], recommendation["values"], recommendation["params"]["room"]) == (None, None, 0.7)
    assert recommendation["params"]["heat"] == pytest.approx(0.7, abs=0.03)
    assert recommendation["mean"] == pytest.approx(0.7, abs=0.01)
    study.tell(x=[0.25, 0.25], value=0.25 - 1e-3)
    assert study.get("/recommendation", fixed='{"room": 0.25}')["trial"] == 40


@pytest.mark.parametrize(
    ("route", "query", "word"),
    [
        ("recommendation", {"fixed": "{"}, "fixed"),
        ("recommendation", {"fixed": "[1]"}, "fixed"),
        ("recommendation", {"fixed": '{"nobody": 1}'}, "nobody"),
        ("recommendation", {"fixed": '{"x[0]": NaN}'}, "fixed"),
        ("recommendation", {"fixed": '{"x[0]": 2}'}, "bounds"),
        ("effects", {"outcome": "nothing"}, "nothing"),
        ("gradient", {"outcome": "nothing"}, "nothing"),
    ],
)
def test_bad_query_names_cause(client, create_study, route, query, word):
    response = client.get(f"/studies/{create_study().name}/{route}", params=query)
    assert response.status_code in {400, 422}
    assert word in response.json()["detail"]


@pytest.mark.parametrize(
    ("points", "word"),
    [
        ([{"x": [0.5] * 3}, {"x": [0.5]}], "points[1]"),
        ([{"x": [0.5, 0.5, 2]}], "bounds"),
        ([{"params": {"x[0]": 0.5}}], "missing"),
        ([{}], "params or x"),
        ([{"candidate": "a"}], "params or x"),
        ([{"x": [0.5] * 3}] * (MAX_PREDICTED_POINTS + 1), str(MAX_PREDICTED_POINTS)),
    ],
)
def test_bad_points_name_cause(create_study, points, word):
    assert_problem(create_study().send("/predict", points=points), 422, "invalid_input", word)


def test_effects_of_mixed_space(create_study):
    parameters = [
        {"name": "heat", "low": 20, "high": 120},
        {"name": "rate", "low": 1e-4, "high": 1, "log": True},
        {"name": "solvent", "type": "choice", "values": ["water", "ethanol", "toluene"]},
        {"name": "cycles", "type": "int", "low": 1, "high": 5},
        {"name": "constant", "low": 3, "high": 3},
    ]
    u = sample_points(70, 4)
    points = np.column_stack(
        [20 + 100 * u[:, 0], 1e-4 ** u[:, 1], (3 * u[:, 2]) // 1, 1 + 5 * u[:, 3] // 1, 3 + 0 * u[:, 0]]
    )
    study = create_study(parameters=parameters)
    import_results(study, points, lambda x: ((x[0] - 70) / 25) ** 2 + (x[2] == 2) * 1.5 - np.log10(x[1]) / 4)
    reply, variances = study.get("/effects"), np.array([64 / 45, 1 / 12, 0.5, 0, 0])
    assert [each["importance"] for each in reply["parameters"]] == pytest.approx(variances / variances.sum(), abs=0.05)
    effects = index_by_name(reply["parameters"])
    assert 55 < effects["heat"]["near_optimal_range"]["low"] < 70 < effects["heat"]["near_optimal_range"]["high"] < 85
    assert effects["solvent"]["near_optimal_range"]["values"] == ["water", "ethanol"]
    assert [point["value"] for point in effects["cycles"]["curve"]] == [1, 2, 3, 4, 5]
    assert effects["cycles"]["near_optimal_range"] == {"low": 1, "high": 5, "values": None}
    water, _, toluene = (point["mean"] for point in effects["solvent"]["curve"])
    assert toluene - water == pytest.approx(1.5, abs=0.05)
    assert (reply["fit"]["r_squared"] > 0.98, len(reply["fit"]["points"])) == (True, 70)
    gradient = study.get("/gradient")
    slopes = index_by_name(gradient["parameters"])
    assert slopes["rate"]["slope"] == pytest.approx(-0.25 / np.log(10) / gradient["params"]["rate"], rel=0.2)
    assert (slopes["solvent"]["slope"], slopes["constant"]["importance"]) == (None, 0)
    assert slopes["solvent"]["importance"] > 0.05


def test_conditional_embedded_and_forbidden_space(create_study):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(20, 3))
    parameters = [
        {"name": "optimizer", "type": "choice", "values": ["sgd", "adam", "lion"]},
        {"name": "momentum", "low": 0, "high": 1, "when": {"optimizer": ["sgd"]}},
        {"name": "prompt", "type": "choice", "values": [f"p{i}" for i in range(20)], "vectors": vectors.tolist()},
    ]
    study = create_study(parameters=parameters, forbidden=[{"optimizer": ["lion"], "prompt": ["p0"]}])
    points = [{"optimizer": "sgd", "momentum": rng.random(), "prompt": f"p{i}"} for i in range(20)]
    points += [{"optimizer": name, "prompt": f"p{i}"} for name in ("adam", "lion") for i in range(12)]
    compute_cost = lambda p: 2 * p.get("momentum", -1) + np.abs(vectors[int(p["prompt"][1:])] - vectors[0]).sum() / 4  # noqa: E731
    import_results(study, points, lambda p: compute_cost(p) - 0.1 * (p["optimizer"] == "lion"))
    assert study.get("/recommendation")["params"] != {"optimizer": "lion", "prompt": "p0"}
    fixed = study.get("/recommendation", fixed='{"optimizer": "lion"}')["params"]
    assert (fixed.keys(), fixed["prompt"] != "p0") == ({"optimizer", "prompt"}, True)
    effects = index_by_name(study.get("/effects")["parameters"])
    assert effects["optimizer"]["importance"] > 0.7 > effects["momentum"]["importance"] > 0.01
    assert (effects["momentum"]["curve"], len(effects["prompt"]["curve"])) == ([], 20)
    assert index_by_name(study.get("/gradient")["parameters"])["momentum"]["slope"] is None


def test_curves_of_mixture_stay_on_constraint(create_study):
    study = create_study(constraints=[{"weights": {"x": 1}, "min": 1, "max": 1}])
    import_results(study, np.random.default_rng(0).dirichlet([1] * 3, 30), lambda x: (x[0] - 0.4) ** 2)
    curve = study.get("/effects")["parameters"][0]["curve"]
    assert len(curve) > 15
    assert [point["mean"] for point in curve[:-4]] == pytest.approx(
        [(p["value"] - 0.4) ** 2 for p in curve[:-4]], abs=0.03
    )


def test_pruned_trial_is_never_recommended(create_study):
    study = create_study(max_steps=10)
    for index, x in enumerate(sample_points(12).tolist()):
        reports = [{"step": step, "value": x[0] + 1 / step - (index == 11)} for step in (1, 2, 4)]
        result = {"status": "pruned"} if index > 8 else {"value": x[0] + 0.1}
        parse_response(study.send("/trials", trials=[{"x": x, "reports": reports} | result]))
    recommendation, best = study.get("/recommendation"), study.get()["best"]
    assert recommendation["trial"] < 9
    assert recommendation["low"] <= recommendation["x"][0] + 0.1 <= recommendation["high"]
    assert (best["trial"] < 9, study.get("/progress")["pruned"]) == (True, [9, 10, 11])
    assert [point["trial"] for point in study.get("/effects")["fit"]["points"]] == [*range(9)]


def test_drift_estimates_the_present(create_study):
    study, times = create_study(parameters=define_unit_ranges("knob"), drift=True), iter(np.linspace(0, 1, 80))
    import_results(study, sample_points(80, 1), lambda x: (x[0] - 0.2 - 0.6 * (t := next(times))) ** 2 + t)
    recommendation = study.get("/recommendation")
    assert (recommendation["x"][0], recommendation["mean"]) == pytest.approx((0.8, 1), abs=0.05)
    assert (recommendation["stop"]["recommended"], study.get("/gradient")["converged"]) == (False, False)
    assert study.get("/effects")["parameters"][0]["importance"] == 1


def test_told_sem_of_zero_gives_exact_interval(create_study):
    study = import_results(create_study(), sample_points(12), add_noise(compute_quadratic, 0.3), sem=0)
    recommendation = study.get("/recommendation")
    assert recommendation["low"] == recommendation["high"] == study.get()["best"]["value"]


@pytest.mark.parametrize("scale", [1e-300, 1e35, 8e307])
def test_extreme_units_give_finite_answers(create_study, scale):
    study = import_results(create_study(), sample_points(15), lambda x: scale * (2 * x[0] - 1) * 2 * x[1])
    recommendation = study.get("/recommendation")
    assert recommendation["low"] <= recommendation["mean"] == study.get()["best"]["value"] <= recommendation["high"]
    assert sum(each["importance"] for each in study.get("/effects")["parameters"]) == pytest.approx(1)
    assert 0 <= study.get("/gradient")["descent_probability"] <= 1


def test_answers_follow_results_and_do_not_change_asks(create_study):
    read, unread = (import_results(create_study(), sample_points(15), compute_quadratic) for _ in range(2))
    answers = [read.get(route) for route in ROUTES]
    assert read.ask()[0]["x"] == unread.ask()[0]["x"]
    assert answers == [read.get(route) for route in ROUTES] == [unread.get(route) for route in ROUTES]
    best = answers[0]["trial"]
    parse_response(read.send(f"/trials/{best}", data={"sample": 4}))
    assert read.get("/recommendation")["data"] == {"sample": 4}
    parse_response(read.send(f"/trials/{best}", excluded=True))
    assert read.get("/recommendation")["trial"] not in {best, None}


@pytest.mark.parametrize("seed", range(8))
def test_degenerate_results_give_eligible_answers(create_study, seed):
    """Points repeat or nearly do, and readings tie, are missing or span many orders of magnitude."""
    rng = np.random.default_rng(seed)
    outcomes = [{"name": "a", "direction": "minimize"}, {"name": "b", "max": 1} | ({"target": 0.5} if seed % 2 else {})]
    study = create_study(outcomes=outcomes, drift=seed == 3, repeats=seed == 4)
    distinct = sample_points([1, 2, 4, 30][seed % 4], seed=seed)
    points = distinct[rng.integers(len(distinct), size=14)] * (1 - (seed > 3) * 1e-13 * rng.random((14, 3)))
    readings = [rng.integers(3, size=(14, 2)), np.exp(15 * rng.normal(size=(14, 2))), points[:, :2]][seed % 3]
    for index, (x, (a, b)) in enumerate(zip(points.tolist(), readings.tolist(), strict=True)):
        study.tell(x=x, values={"a": a} | ({"b": b} if index % 5 else {}), sem=[None, 0, 1e-9, 1e9][index * seed % 4])
    recommendation, _, _, progress = (study.get(route) for route in ROUTES)
    for each in [recommendation, *recommendation["alternatives"], *(recommendation["front"] or [])]:
        assert progress["eligible"][each["trial"]]
    assert 0 <= predict(study, {"x": [0.5] * 3})[0]["feasible_probability"] <= 1
    assert study.get("/recommendation", fixed='{"x[0]": 0.5}')["x"][0] == 0.5
