"""Problems with mixed spaces, linear constraints, limited outcomes or several objectives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import moocore
import numpy as np
lazy import gymnasium

from benchmarks.harness.run import StopRun
from benchmarks.problems import functions
from benchmarks.problems.functions import Array
from benchmarks.real.laboratory import load_grid
from benchmarks.real.task import Json


@dataclass
class LabRun:
    """A callable from `x` to its outcomes: objectives to minimize, then outcomes that must not exceed 0.

    It raises StopRun at `budget`. `true_values` holds the objective, or the negated hypervolume if there are several.
    `reference_point` has an entry for each objective, and is also the score of an infeasible point.
    """

    parameters: list[Json]
    compute_outcomes: Callable[[Array], Sequence[float]]
    start: Array
    budget: int = 150
    constraints: list[Json] = field(default_factory=list)
    limit_count: int = 0
    reference_point: Sequence[float] = (np.inf,)
    seed: int = 0
    true_values: list[float] = field(default_factory=list)
    _objective_vectors: list[Array] = field(default_factory=list)

    @property
    def objective_count(self) -> int:
        return len(self.reference_point)

    @property
    def linear_constraints(self) -> tuple[Array, Array, Array]:
        """The arrays (weights, low, high) of low <= weights @ x <= high."""
        weights = [[entry["weights"].get(p["name"], 0) for p in self.parameters] for entry in self.constraints]
        low = np.array([entry.get("min", -np.inf) for entry in self.constraints])
        high = np.array([entry.get("max", np.inf) for entry in self.constraints])
        return np.reshape(weights, (len(low), len(self.parameters))).astype(float), low, high

    def __call__(self, x: Array) -> Array:
        outcomes, (weights, low, high) = np.array(self.compute_outcomes(np.asarray(x, float))), self.linear_constraints
        objectives, limited = np.split(outcomes, [self.objective_count])
        is_feasible = (limited <= 0).all() and (abs(weights @ x - (weights @ x).clip(low, high)) < 1e-6).all()
        self._objective_vectors.append(objectives if is_feasible else np.array(self.reference_point))
        if self.objective_count > 1:
            self.true_values.append(-moocore.hypervolume(self._objective_vectors, ref=self.reference_point))
        else:
            self.true_values.append(float(self._objective_vectors[-1][0]))
        if len(self.true_values) >= self.budget:
            raise StopRun
        return outcomes


def define_floats(dim: int) -> list[Json]:
    """Return the parameters x0, x1, ..., each from 0 to 1."""
    return [{"name": f"x{i}", "low": 0, "high": 1} for i in range(dim)]


def _sample_start(dim: int, seed: int) -> Array:
    return np.random.default_rng([seed, 0]).uniform(0.25, 0.75, dim)


def _create_arylation(seed: int, data_directory: Path) -> LabRun:
    task = load_grid("arylation", data_directory)
    start = np.random.default_rng(seed).integers([len(parameter["values"]) for parameter in task.parameters])

    def compute_outcomes(x: Array) -> list[float]:
        return [task.evaluate({p["name"]: p["values"][int(i)] for p, i in zip(task.parameters, x, strict=True)})]

    return LabRun(task.parameters, compute_outcomes, start.astype(float), 60)


def _create_mixed(factory: functions.Factory, counts: tuple[int, int, int], seed: int, _: Path) -> LabRun:
    """Discretize a continuous function. `counts` are its floats, ints of 10 levels and choices of 4 permuted levels."""
    (float_count, int_count, choice_count), rng = counts, np.random.default_rng([seed, 6])
    objective = factory(sum(counts), seed)
    levels = rng.permuted(np.tile([0.2, 0.4, 0.6, 0.8], (choice_count, 1)), axis=1)
    parameters = define_floats(float_count)
    parameters += [{"name": f"n{i}", "type": "int", "low": 0, "high": 9} for i in range(int_count)]
    parameters += [{"name": f"c{i}", "type": "choice", "values": [*"abcd"]} for i in range(choice_count)]

    def compute_outcomes(x: Array) -> list[float]:
        floats, ints, indices = np.split(x, [float_count, float_count + int_count])
        return [objective(np.concatenate([floats, ints / 9, levels[np.arange(choice_count), indices.astype(int)]]))]

    start = [_sample_start(float_count, seed), rng.integers(2, 8, int_count), rng.integers(4, size=choice_count)]
    return LabRun(parameters, compute_outcomes, np.concatenate(start))


def _create_constrained(objective: functions.Objective, start: Array, constraints: list[Json]) -> LabRun:
    parameters = define_floats(len(start))
    return LabRun(parameters, lambda x: [objective(x)], start, 150, constraints, reference_point=[objective(start)])


def _create_mixture(objective: functions.Objective, dim: int) -> LabRun:
    unit_sum = {"weights": {f"x{i}": 1 for i in range(dim)}, "min": 1, "max": 1}
    return _create_constrained(objective, np.full(dim, 1 / dim), [unit_sum])


def _create_blend(seed: int, _: Path) -> LabRun:
    """Scheffé's quadratic model of a mixture, with a penalty that keeps the optimum away from the vertices."""
    rng = np.random.default_rng([seed, 7])
    linear, pairwise, target = rng.normal(size=20), rng.normal(size=(20, 20)), rng.dirichlet(np.full(20, 0.5))
    return _create_mixture(lambda x: float(0.3 * linear @ x + x @ pairwise @ x + 8 * np.sum((x - target) ** 2)), 20)


def _create_committee(seed: int, _: Path) -> LabRun:
    """The log loss of a weighted vote of 30 one-feature classifiers of breast tumours."""
    features, labels = functions.load_tumour_data()
    rows = np.random.default_rng([seed, 4]).permutation(len(labels))[:400]
    votes = (np.tanh(2 * features) * np.sign(labels @ features) * labels[:, None])[rows]
    return _create_mixture(lambda x: float(np.logaddexp(0, -8 * votes @ x).mean()), 30)


def _create_budgets(seed: int, _: Path) -> LabRun:
    """Four inequalities that exclude the unconstrained optimum, and one narrow two-sided inequality."""
    rng, start = np.random.default_rng([seed, 8]), _sample_start(20, seed)
    rows = rng.normal(size=(5, 20)) * (rng.random((5, 20)) < 0.5)
    rows *= np.sign(rows @ (functions.sample_optimum(20, seed) - start))[:, None]
    constraints: list[Json] = [
        {"weights": {f"x{i}": float(weight) for i, weight in enumerate(row) if weight}, "max": float(row @ start) + 0.1}
        for row in rows
    ]
    constraints[0] |= {"min": float(rows[0] @ start) - 0.001, "max": float(rows[0] @ start) + 0.001}
    return _create_constrained(functions.create_levy(20, seed), start, constraints)


def _create_limited_ackley(seed: int, _: Path) -> LabRun:
    objective, optimum = functions.create_ackley(10, seed), functions.sample_optimum(10, seed)

    def compute_outcomes(x: Array) -> list[float]:
        return [objective(x), float(np.sum(x - optimum)), float(np.linalg.norm(x - optimum)) - 1 / 3]

    return LabRun(define_floats(10), compute_outcomes, _sample_start(10, seed), limit_count=2, reference_point=[22])


def create_limited_quadratic(dim: int, seed: int, _: Path) -> LabRun:
    """Return a quadratic whose optimum lies on the boundary of a small feasible ellipsoid, far from the start."""
    objective, impurity = functions.create_quadratic(dim, seed), functions.create_quadratic(dim, seed + 100, 5)
    start = _sample_start(dim, seed)
    limit = 0.2 * impurity(start)

    def compute_outcomes(x: Array) -> list[float]:
        return [objective(x), impurity(x) - limit]

    return LabRun(define_floats(dim), compute_outcomes, start, limit_count=1, reference_point=[4 * objective(start)])


def _create_robot(environment_id: str, seed: int, effort_limit: float = 0) -> Callable[[Array], list[float]]:
    """Outcomes of a linear policy over up to 200 steps: negated distance, and mean squared effort less its limit."""
    environment = gymnasium.make(environment_id).unwrapped

    def compute_outcomes(x: Array) -> list[float]:
        (observation, initial_info), efforts = environment.reset(seed=seed), []
        for _ in range(200):
            action = np.clip((2 * x - 1).reshape(-1, len(observation)) @ observation, -1, 1)
            observation, _, is_terminated, _, info = environment.step(action)
            efforts.append(action @ action / len(action))
            if is_terminated:
                break
        return [initial_info["x_position"] - info["x_position"], float(np.mean(efforts)) - effort_limit]

    return compute_outcomes


def _create_swimmer(seed: int, _: Path) -> LabRun:
    robot = _create_robot("Swimmer-v5", seed, effort_limit=0.2)
    return LabRun(define_floats(16), robot, _sample_start(16, seed), limit_count=1, reference_point=[1])


def _create_hopper(seed: int, _: Path) -> LabRun:
    return LabRun(define_floats(33), _create_robot("Hopper-v5", seed), np.full(33, 0.5), 200, reference_point=[0.5, 1])


def _create_zdt1(seed: int, _: Path) -> LabRun:
    """ZDT1, with its Pareto set moved to the interior of the cube."""
    optimum = functions.sample_optimum(20, seed)

    def compute_outcomes(x: Array) -> list[float]:
        distance = 1 + 9 * float(np.abs(x - optimum)[1:].mean())
        return [x[0], distance * (1 - (x[0] / distance) ** 0.5)]

    return LabRun(define_floats(20), compute_outcomes, _sample_start(20, seed), 200, reference_point=[1.1, 4])


def _create_dtlz2(seed: int, _: Path) -> LabRun:
    optimum = functions.sample_optimum(24, seed)

    def compute_outcomes(x: Array) -> list[float]:
        radius, (a, b) = 1 + float(np.sum((x - optimum)[2:] ** 2)), np.pi / 2 * x[:2]
        return [radius * np.cos(a) * np.cos(b), radius * np.cos(a) * np.sin(b), radius * np.sin(a)]

    return LabRun(define_floats(24), compute_outcomes, _sample_start(24, seed), 200, reference_point=[2, 2, 2])


LAB_PROBLEMS: dict[str, dict[str, Callable[[int, Path], LabRun]]] = {
    "mixed": {
        "arylation-5": _create_arylation,
        "mixed-bowl-24": partial(_create_mixed, functions.create_quadratic, (8, 8, 8)),
        "mixed-ridge-31": partial(_create_mixed, functions.create_kernel_ridge, (11, 14, 6)),
    },
    "linear": {"blend-20": _create_blend, "committee-30": _create_committee, "budgets-20": _create_budgets},
    "limits": {
        "limited-ackley-10": _create_limited_ackley,
        "limited-bowl-20": partial(create_limited_quadratic, 20),
        "swimmer-16": _create_swimmer,
    },
    "objectives": {"zdt1-20": _create_zdt1, "dtlz2-24": _create_dtlz2, "hopper-33": _create_hopper},
}


def create_lab_run(name: str, seed: int, data_directory: Path) -> LabRun:
    """Return a run of the problem `name`, whichever kind of `LAB_PROBLEMS` holds it."""
    (create_run,) = (problems[name] for problems in LAB_PROBLEMS.values() if name in problems)
    run = create_run(seed, data_directory)
    run.seed = seed
    return run
