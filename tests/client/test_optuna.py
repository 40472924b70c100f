"""The Optuna sampler and pruner, first against Optuna's own suite."""

import math
import pickle
import random

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler
from optuna.testing import pytest_samplers
from optuna.trial import TrialState

from grape_client.optuna import GrapePruner, GrapeSampler
from grape_client.optuna.space import infer_space
from tests.client.helpers import count_statuses, create_name

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

NUMERIC_PAIRS = [
    (FloatDistribution(-1, 1), IntDistribution(1, 10, log=True)),
    (FloatDistribution(1e-7, 1, log=True), IntDistribution(3, 9, step=2)),
    (FloatDistribution(-10, 10, step=0.5), IntDistribution(3, 10)),
]


class TestOptunaSuite(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self, server):
        return lambda: GrapeSampler(server.url)

    # Optuna runs this on all 36 pairs of distributions. Here each distribution is in one pair.
    @pytest.mark.parametrize("pair", NUMERIC_PAIRS)
    def test_sample_relative_numerical(self, sampler, pair):
        super().test_sample_relative_numerical(sampler, *pair)


class RecordingSampler(RandomSampler):
    def __init__(self):
        super().__init__(0)
        self.started, self.sampled = [], []

    def before_trial(self, study, trial):
        self.started.append(trial.number)

    def sample_independent(self, study, trial, param_name, param_distribution):
        self.sampled.append((trial.number, param_name))
        return super().sample_independent(study, trial, param_name, param_distribution)


@pytest.fixture
def fallback():
    return RecordingSampler()


@pytest.fixture
def create_study(server, fallback):
    def create(**options):
        sampler = options.pop("sampler", None) or GrapeSampler(server.url, fallback=fallback)
        return optuna.create_study(**{"study_name": create_name(), "sampler": sampler} | options)

    return create


@pytest.fixture
def list_mirrors(grape):
    def list_for_study(study):
        return [grape.study(info["name"]) for info in grape.studies() if study.study_name[-32:] in info["name"]]

    return list_for_study


def compute_parabola(trial, low=-1, high=1):
    return (trial.suggest_float("x", low, high) - 0.3) ** 2


def compute_branches(trial):
    """The minimum is 0, at model = network, solver = sgd, momentum = 0.8, rate = 0.01."""
    trial.suggest_categorical("scaler", [None, "standard"])
    if trial.suggest_categorical("model", ["tree", "network"]) == "tree":
        return 0.5 + abs(trial.suggest_int("depth", 1, 200) - 60) / 200
    solver = trial.suggest_categorical("solver", ["adam", "sgd"])
    error = (math.log10(trial.suggest_float("rate", 1e-4, 1, log=True)) + 2) ** 2 / 10
    return error + ((trial.suggest_float("momentum", 0, 1) - 0.8) ** 2 if solver == "sgd" else 0.1)


def infer_conditions(objective):
    study = optuna.create_study(sampler=RandomSampler(0))
    study.optimize(objective, 40, catch=[OSError])
    return {parameter["name"]: parameter.get("when") for parameter in infer_space(study.trials).create_definition()}


def test_nested_branches_become_conditions():
    tree, network = {"model": ["0: 'tree'"]}, {"model": ["1: 'network'"]}
    expected = {"scaler": None, "model": None, "depth": tree, "solver": network, "rate": network}
    assert infer_conditions(compute_branches) == expected | {"momentum": {"solver": ["1: 'sgd'"]}}


def test_loops_conjunctions_and_float_branches():
    def objective(trial):
        layer_count, has_bias = trial.suggest_int("layers", 1, 3), trial.suggest_categorical("bias", [False, True])
        if trial.number % 7 == 3:
            raise OSError
        for layer in range(layer_count):
            trial.suggest_int(f"width {layer}", 1, 500)
        if has_bias and layer_count == 2:
            trial.suggest_float("both", 0, 1)
        return trial.suggest_float("gate", 0, 1) > 0.5 and trial.suggest_float("gated", 0, 1)

    conditions = {name: when for name, when in infer_conditions(objective).items() if when}
    both = {"layers": [2], "bias": ["1: True"]}
    assert conditions == {"width 1": {"layers": [2, 3]}, "width 2": {"layers": [3]}, "both": both}


@pytest.mark.parametrize("seed", range(20))
def test_inferred_space_keeps_every_value_of_a_random_tree(seed):
    def suggest_subtree(trial, path):
        rng = random.Random(f"{seed} {path}")
        for index in range(rng.randint(len(path) == 0, 2) if len(path) < 9 else 0):
            if rng.random() < 0.4:
                trial.suggest_float(f"{path}f{index}", 0, 1)
            else:
                choice = trial.suggest_categorical(f"{path}c{index}", "abc"[: rng.randint(2, 3)])
                suggest_subtree(trial, f"{path}c{index}{choice}")
        return 0

    study = optuna.create_study(sampler=RandomSampler(seed))
    study.optimize(lambda trial: suggest_subtree(trial, ""), 25)
    space = infer_space(study.trials)
    assert all(map(space.explains_trial, study.trials))
    for trial in study.trials:
        active = {
            name for name, entry in zip(space.parameters, space.encode_trial(trial), strict=True) if entry is not None
        }
        assert active == trial.params.keys()


def test_branches_are_optimized(create_study, fallback, list_mirrors):
    study = create_study()
    study.optimize(compute_branches, 40)
    assert study.best_value < 0.01
    assert len(fallback.sampled) <= 12
    assert fallback.started == list(range(40))
    assert all("pending" not in count_statuses(mirror) for mirror in list_mirrors(study))


def test_existing_study_moves_over_and_processes_share_its_mirror(server, list_mirrors, tmp_path):
    def objective(trial):
        value = compute_parabola(trial) + (trial.suggest_categorical("kind", [None, "1", 1]) != "1")
        if trial.number % 7 == 5:
            raise optuna.TrialPruned
        return -value

    options = {"storage": f"sqlite:///{tmp_path}/optuna.db", "study_name": f"a/b {create_name()}"}
    optuna.create_study(**options, direction="maximize", sampler=RandomSampler(0)).optimize(objective, 8)
    for _ in range(2):
        study = optuna.load_study(**options, sampler=pickle.loads(pickle.dumps(GrapeSampler(server.url, seed=None))))
        study.optimize(objective, 7)
    assert study.best_value > -0.01
    (mirror,) = list_mirrors(study)
    assert [trial["value"] for trial in mirror.trials()] == [trial.value for trial in study.trials]


def test_second_study_does_not_replay_the_first(server, create_study):
    sampler = GrapeSampler(server.url)
    for sign in (1, -1):
        study = create_study(sampler=sampler, study_name="same")
        study.optimize(lambda trial, sign=sign: sign * trial.suggest_float("x", -1, 1), 8)
        assert study.best_value < -0.9


@pytest.mark.parametrize(("low", "high", "expected"), [(-3, 3, 0.3), (0.5, 0.9, 0.5), (5, 6, 5)])
def test_changed_range_is_searched(create_study, fallback, list_mirrors, low, high, expected):
    study = create_study()
    study.optimize(lambda trial: compute_parabola(trial, -1, 0), 5)
    study.optimize(lambda trial: compute_parabola(trial, low, high), 10)
    assert min(study.trials[5:], key=lambda trial: trial.value).params["x"] == pytest.approx(expected, abs=0.05)
    assert {number for number, _ in fallback.sampled} <= {0, 5}
    assert count_statuses(list_mirrors(study)[-1]) == {"complete": 15}


def test_range_that_depends_on_another_parameter_is_searched(create_study, fallback, list_mirrors):
    def objective(trial):
        upper = trial.suggest_float("upper", 1, 10)
        return (upper - 4) ** 2 / 10 + (trial.suggest_float("lower", 0, upper) / upper - 0.7) ** 2

    study = create_study()
    study.optimize(objective, 25)
    assert study.best_value < 0.005
    assert max(number for number, _ in fallback.sampled) <= 4
    assert len(list_mirrors(study)) <= 4


@pytest.mark.parametrize("uses_function", [False, True])
def test_constraints_steer_the_search(server, create_study, uses_function):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if not uses_function:
            trial.set_constraint("floor", 0.6 - x)
        return x

    constraints_func = (lambda trial: [0.6 - trial.params["x"]]) if uses_function else None
    study = create_study(sampler=GrapeSampler(server.url, constraints_func=constraints_func))
    study.optimize(objective, 15)
    assert 0.6 <= study.best_value < 0.62


def test_heartbeat_retry_is_a_trial_of_its_own(create_study, list_mirrors):
    study = create_study()
    study.optimize(compute_parabola, 3)
    stale = study.ask({"x": FloatDistribution(-1, 1)})
    study._storage.set_trial_state_values(stale._trial_id, TrialState.FAIL)  # as Optuna's heartbeat check does
    optuna.storages.RetryHeartbeatStaleTrialCallback()(study, study.trials[-1])
    study.optimize(compute_parabola, 3)
    (mirror,) = list_mirrors(study)
    assert count_statuses(mirror) == {"complete": 6, "failed": 1}
    assert study.trials[4].params == stale.params


@pytest.mark.filterwarnings("ignore:Fixed parameter x")
def test_enqueued_values_are_fixed_in_the_ask(create_study, list_mirrors):
    study = create_study()
    space = {"x": FloatDistribution(-1, 1), "kind": CategoricalDistribution(["a", "b"]), "y": FloatDistribution(0, 1)}
    for enqueued in ({}, {"x": 0.125, "kind": "b"}, {"x": 7}, {}):
        study.enqueue_trial(enqueued)
        study.tell(study.ask(space), 1)
    (mirror,) = list_mirrors(study)
    assert (mirror.get_trial(1)["x"][:2], mirror.get_trial(1)["suggested"]) == ([0.125, 1], None)
    assert [trial["x"][0] for trial in mirror.trials("complete")] == [trial.params["x"] for trial in study.trials]


def test_any_seed_works_and_repeats(server, create_study):
    def list_points(seed):
        study = create_study(sampler=GrapeSampler(server.url, seed=seed))
        study.optimize(compute_parabola, 3)
        return tuple(trial.params["x"] for trial in study.trials)

    assert list_points(2**64 - 1) == list_points(2**64 - 1)
    assert len({list_points(seed) for seed in (None, None, 1, 2**32 + 1, -1)}) == 5


@pytest.mark.parametrize("pruner", [GrapePruner(), optuna.pruners.MedianPruner()], ids=["grape", "median"])
def test_pruned_trials_are_mirrored_with_their_curves(create_study, list_mirrors, pruner):
    def objective(trial):
        final = compute_parabola(trial) + trial.suggest_float("y", 0, 1, step=0.01)
        if trial.number >= 20:
            trial.suggest_float("added later", 0, 1)
        for step in range(10):
            trial.report(value := final + 0.2 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    study = create_study(pruner=pruner)
    study.optimize(objective, 23)
    pruned_count = len(study.get_trials(states=[TrialState.PRUNED]))
    assert (pruned_count > 0, study.best_value < 0.05) == (True, True)
    mirrors = list_mirrors(study)
    assert count_statuses(mirrors[-1]) == {"complete": 23 - pruned_count, "pruned": pruned_count}
    assert all(trial["reports"] and trial["status"] != "pending" for mirror in mirrors for trial in mirror.trials())


def test_long_curve_is_thinned(create_study, list_mirrors):
    def objective(trial):
        for step in range(1000):
            trial.report(step, step)
        return compute_parabola(trial)

    study = create_study()
    study.optimize(objective, 2)
    expected = [(index + 1, 5 * index) for index in range(199)]
    for trial in list_mirrors(study)[0].trials():
        assert [(report["step"], report["value"]) for report in trial["reports"]][:199] == expected


def test_pruner_needs_the_sampler():
    with pytest.raises(TypeError, match="needs a GrapeSampler"):
        optuna.create_study(pruner=GrapePruner()).ask().should_prune()
