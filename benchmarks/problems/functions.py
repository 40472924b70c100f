"""Objectives on the unit cube. Each factory takes the dimension and a seed, which moves the optimum."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray
lazy import cocoex
lazy import gymnasium
lazy import mujoco
lazy import torch
lazy from botorch import test_functions
lazy from botorch.test_functions.synthetic import TrajectoryPlanning
lazy from scipy.spatial.distance import cdist
lazy from scipy.stats import special_ortho_group
lazy from sklearn.datasets import load_breast_cancer

lazy from examples.train_policy import compute_episode_return

type Array = NDArray[np.float64]
type Objective = Callable[[Array], float]
type Factory = Callable[[int, int], Objective]


def sample_optimum(dim: int, seed: int) -> Array:
    """Return the minimizer that the factories of this module use for `seed`."""
    return np.random.default_rng([seed, 1]).uniform(0.15, 0.85, dim)


def _sample_rotation(dim: int, seed: int) -> Array:
    return np.asarray(special_ortho_group.rvs(dim, random_state=seed))


def create_bbob(function_number: int, dim: int, seed: int) -> Objective:
    """Return the regret of the BBOB function `function_number`, instance `seed + 1`."""
    function = cocoex.BareProblem("bbob", function_number, dim, seed + 1)
    return lambda x: float(function(10 * x - 5) - function.best_value())


def create_ackley(dim: int, seed: int) -> Objective:
    """Return Ackley's function."""
    optimum = sample_optimum(dim, seed)

    def compute_value(x: Array) -> float:
        z = 32.768 * (x - optimum)
        return float(20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) - np.exp(np.cos(2 * np.pi * z).mean()))

    return compute_value


def create_levy(dim: int, seed: int) -> Objective:
    """Return Levy's function."""
    optimum = sample_optimum(dim, seed)

    def compute_value(x: Array) -> float:
        w = 5 * (x - optimum)
        terms = w[:-1] ** 2 * (1 + 10 * np.sin(np.pi * (w[:-1] + 1) + 1) ** 2)
        return float(np.sin(np.pi * w[0]) ** 2 + terms.sum() + w[-1] ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2))

    return compute_value


def create_quadratic(dim: int, seed: int, condition_number: float = 30, optimum_scale: float = 1) -> Objective:
    """Return a rotated quadratic. An `optimum_scale` above 1.43 can put the optimum outside the cube."""
    optimum = 0.5 + optimum_scale * (sample_optimum(dim, seed) - 0.5)
    root = np.geomspace(1, condition_number, dim)[:, None] ** 0.5 * _sample_rotation(dim, seed)
    return lambda x: float(np.mean((root @ (x - optimum)) ** 2))


def create_absolute_sum(dim: int, seed: int) -> Objective:
    """Return a rotated and scaled L1 distance to the optimum."""
    optimum, root = sample_optimum(dim, seed), np.geomspace(1, 5, dim)[:, None] * _sample_rotation(dim, seed)
    return lambda x: float(np.abs(root @ (x - optimum)).mean())


def create_softplus_sum(dim: int, seed: int) -> Objective:
    """Return a logistic loss with a ridge penalty: smooth and convex, but not quadratic."""
    optimum, rows = sample_optimum(dim, seed), np.random.default_rng([seed, 2]).normal(size=(2 * dim, dim))
    rows *= 12 / dim**0.5
    return lambda x: float(np.logaddexp(0, rows @ (x - optimum)).mean() + 4 * np.mean((x - optimum) ** 2))


def create_beam_loss(dim: int, seed: int) -> Objective:
    """Return the fraction of a beam lost as `dim` corrector magnets steer it through alternating quadrupoles."""
    optimum = sample_optimum(dim, seed)
    cells = [np.array([[1, 1], [0, 1]]) @ np.array([[1, 0], [(-1) ** i * 0.9, 1]]) for i in range(dim)]

    def compute_loss(x: Array) -> float:
        ray, squared_offsets = np.zeros(2), 0.0
        for cell, kick in zip(cells, x - optimum, strict=True):
            ray = cell @ (ray + np.array([0, kick]))
            squared_offsets += ray[0] ** 2
        return float(1 - np.exp(-2 * squared_offsets / dim))

    return compute_loss


def create_embedded(name: str, dim: int, seed: int) -> Objective:
    """Return BoTorch's low-dimensional function `name`, on randomly chosen and randomly mirrored axes."""
    function = getattr(test_functions, name)()
    rng = np.random.default_rng([seed, 3])
    axes, mirrored = rng.permutation(dim)[: function.dim], rng.random(function.dim) < 0.5
    low, high = function.bounds
    return lambda x: float(function(low + (high - low) * torch.tensor(np.where(mirrored, 1 - x[axes], x[axes]))))


def create_rover(dim: int, _seed: int) -> Objective:
    """Return the cost of a rover's trajectory on a fixed course."""
    function = TrajectoryPlanning(dim=dim)
    return lambda x: float(function(torch.tensor(x)))


def create_policy_loss(environment_id: str, _dim: int, seed: int) -> Objective:
    """Return the negated return of a linear policy over 200 steps. `seed` sets the robot's initial state."""
    mujoco.set_mju_user_warning(lambda _message: None)  # its warnings would interrupt the progress bar
    environment = gymnasium.make(environment_id).unwrapped
    return lambda x: -compute_episode_return(environment, (2 * x - 1).tolist(), steps=200, seed=seed)


@cache
def load_tumour_data() -> tuple[Array, Array]:
    """Return scikit-learn's breast cancer data: standardized features (569, 30) and labels of -1 or 1."""
    features, labels = load_breast_cancer(return_X_y=True)
    return (features - features.mean(0)) / features.std(0), 2.0 * labels - 1


def create_kernel_ridge(_dim: int, seed: int) -> Objective:
    """Return the validation error of kernel ridge regression, over 30 length scales and the penalty."""
    features, labels = load_tumour_data()
    train, test = np.split(np.random.default_rng([seed, 4]).permutation(len(labels)), [250])

    def compute_error(x: Array) -> float:
        scaled = features / 10 ** (3 * x[:-1] - 0.75)
        kernel = np.exp(-0.5 * cdist(scaled, scaled[train], "sqeuclidean"))
        weights = np.linalg.solve(kernel[train] + 10 ** (5 * x[-1] - 4) * np.eye(len(train)), labels[train])
        return float(np.mean((kernel[test] @ weights - labels[test]) ** 2))

    return compute_error
