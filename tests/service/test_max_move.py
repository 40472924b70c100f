"""`max_move` counts from the rig's real position, in the search, in prefetched points and in the fallback."""

import numpy as np
import pytest

from tests.support.api import assert_problem, compute_quadratic, parse_response
from tests.support.fallback import force_fallback

MAGNET = {"name": "magnet", "low": 0, "high": 100, "max_move": 1}
SHARES = [{"name": "a", "low": 0, "high": 1}, {"name": "b", "low": 0, "high": 1, "max_move": 0.1}]
MIXTURE = [{"weights": {"a": 1, "b": 1}, "min": 1, "max": 1}]


@pytest.fixture(params=["search", "fallback"])
def planner(request):
    with force_fallback(request.param == "fallback"):
        yield request.param


def ask_params(study, **options):
    (trial,) = parse_response(study.post("/ask", **options))["trials"]
    return trial["params"]


def test_an_unasked_result_does_not_move_the_rig(create_study, planner):
    study = create_study(parameters=[MAGNET], start={"magnet": 10})
    study.tell(params={"magnet": 10}, value=1)
    study.tell(params={"magnet": 80}, value=0)
    assert 9 <= ask_params(study)["magnet"] <= 11


@pytest.mark.parametrize(
    ("tell", "correction", "expected_position"),
    [
        ({"x": [30], "value": 1}, {"x": [70]}, 30),
        ({"x": [30], "value": 1}, {"status": "abandoned"}, 30),
        ({"status": "abandoned"}, {"x": [70], "value": 1}, 10),
    ],
)
def test_the_tell_moves_the_rig_and_its_correction_does_not(create_study, tell, correction, expected_position):
    study = create_study(parameters=[MAGNET], start={"magnet": 10})
    study.ask()
    study.tell(trial=0, **tell)
    parse_response(study.send("/trials/0", **correction))
    assert abs(ask_params(study)["magnet"] - expected_position) <= 1


def test_a_conflict_with_a_fixed_value_is_named(create_study, planner):
    study = create_study(parameters=[MAGNET, *SHARES], constraints=MIXTURE, start={"magnet": 10, "a": 0.5})
    study.ask()
    response = study.post("/ask", fixed={"a": 0.05})
    assert_problem(response, 409, "move_conflict", "constraints[0]", "'a' is fixed", "'b' is at 0.5", "current_params")
    assert "magnet" not in response.json()["detail"]
    assert len(study.list_trials()) == 1
    assert ask_params(study, fixed={"b": 0.95})["a"] == pytest.approx(0.05)


def test_bounds_out_of_reach_are_a_conflict_until_the_rig_is_moved(create_study, planner):
    study = create_study(parameters=[MAGNET], start={"magnet": 10})
    parse_response(study.send("", parameters=[{"name": "magnet", "low": 50}]))
    assert_problem(study.post("/ask"), 409, "move_conflict", "'magnet' is at 10", "50 to 100")
    assert 50 <= ask_params(study, current_params={"magnet": 49.25})["magnet"] <= 50.25
    study.tell(trial=0, status="abandoned")
    assert 50 <= ask_params(study)["magnet"] <= 50.25
    assert_problem(study.post("/ask", current_params={"magnat": 1}), 422, "invalid_input", "current_params", "'magnat'")


def test_an_inactive_parameter_stays_where_it_was_last_set(create_study, planner):
    parameters = [{"name": "is_on", "type": "choice", "values": [False, True]}, MAGNET | {"when": {"is_on": [True]}}]
    study = create_study(parameters=[*parameters, SHARES[0]], start={"magnet": 10})
    for turn in range(8):
        ask_params(study, fixed={"is_on": turn % 2 == 0})
        study.tell(trial=turn, value=-turn)
    points = [trial["params"] for trial in study.list_trials() + study.ask(10)]
    positions = [10] + [params["magnet"] for params in points if params["is_on"]]
    assert len(positions) >= 5
    assert np.abs(np.diff(positions)).max() <= 1


def test_the_search_reaches_a_distant_optimum_in_small_moves(create_study):
    study = create_study(parameters=[{"name": "x", "size": 4, "low": 0, "high": 1, "max_move": 0.05}], start=[0.9] * 4)
    points = study.run_turns(compute_quadratic, 70) + study.run_turns(compute_quadratic, 1, count=12)
    assert np.abs(np.diff(points, axis=0)).max() <= 0.05
    assert study.get()["best"]["value"] < 1e-2


class Rig:
    """Sends random requests, and tracks the position that the manual defines."""

    def __init__(self, study, rng, start):
        self.study, self.rng, self.base = study, rng, np.array(start, float)
        self.settings = {}  # by trial number, of the trials that moved the rig since `base`
        self.pending, self.low, self.max_move = [], np.ones(len(start)), np.full(len(start), 3.0)

    @property
    def position(self):
        return np.array(self.settings[max(self.settings)], float) if self.settings else self.base

    def draw_point(self):
        return self.rng.integers(self.low, 22).tolist()

    def ask(self, **options):
        position = np.array(options["current_params"]["x"], float) if "current_params" in options else self.position
        with force_fallback(self.rng.random() < 0.25):
            response = self.study.post("/ask", **options)
        is_limited = np.arange(len(position)) >= ("fixed" in options)
        if (self.low - position > self.max_move)[is_limited].any():
            return assert_problem(response, 409, "move_conflict")
        if "current_params" in options:
            self.base, self.settings = position, {}
        for trial in parse_response(response)["trials"]:
            assert (np.abs(trial["x"] - self.position) <= self.max_move)[is_limited].all()
            assert (trial["x"] >= self.low).all()
            self.settings[trial["trial"]] = trial["x"]
            self.pending.append(trial)
        return None

    def tell(self):
        trial, draw = self.pending.pop(self.rng.integers(len(self.pending))), self.rng.random()
        number, x = trial["trial"], self.draw_point() if draw > 0.8 else trial["x"]
        if draw < 0.2:
            self.study.tell(trial=number, status="abandoned")
            self.settings.pop(number, None)
            return
        self.study.tell(trial=number, x=x, value=compute_quadratic(np.divide(x, 20)))
        if number in self.settings:
            self.settings[number] = x
        if self.rng.random() < 0.25:
            corrections = [{"x": self.draw_point()}, {"excluded": True}, {"status": "abandoned"}]
            parse_response(self.study.send(f"/trials/{number}", **self.rng.choice(corrections)))

    def take_random_action(self):
        draw = self.rng.random()
        if draw < 0.4 and self.pending:
            self.tell()
        elif draw < 0.75:
            self.ask(count=int(self.rng.choice([1, 1, 1, 3])))
        elif draw < 0.8:
            self.ask(fixed={"x[0]": self.draw_point()[0]})
        elif draw < 0.86:
            self.ask(current_params={"x": self.draw_point()})
        elif draw < 0.9:
            self.study.tell(x=self.draw_point(), value=0)
        elif draw < 0.95:
            parse_response(self.study.send("/trials", trials=[{"x": self.draw_point(), "value": 1, "stage": "step"}]))
        else:
            self.low[:], self.max_move[:] = self.rng.integers(1, 9), self.rng.integers(1, 5)
            change = {"name": "x", "low": self.low[0], "max_move": self.max_move[0]}
            parse_response(self.study.send("", parameters=[change]))


@pytest.mark.parametrize(("seed", "kind"), list(enumerate([{}, {"log": True}, {"type": "int"}, {"step": 0.25}])))
def test_every_ask_is_within_max_move_after_any_sequence_of_requests(create_study, seed, kind):
    parameter = {"name": "x", "size": 9, "low": 1, "high": 21, "max_move": 3} | kind
    study = create_study(parameters=[parameter], start=[18] * 9, explore=seed > 0)  # a local search prefetches
    rig = Rig(study, np.random.default_rng(seed), [18] * 9)
    for _ in range(70):
        rig.take_random_action()
    assert len(rig.study.list_trials()) > 25
