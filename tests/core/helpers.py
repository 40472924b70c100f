import math
from dataclasses import replace

import numpy as np
import torch

from grape_core import Box, Observations, Origin, SearchConfig, SearchOptions, create_initial_state, propose_points
from grape_core.models.gradient import GradientPosterior
from grape_core.models.kernel import LocalKernel
from grape_core.models.local_gp import LocalGP, TrainingData

CONFIG = SearchConfig()
ORIGINS = {"refine": Origin.LOCAL, "step": Origin.LOCAL, "explore": Origin.GLOBAL}


def to_tensor(values):
    return torch.tensor(np.asarray(values), dtype=torch.float64)


def sample_theta(rng, dim):
    scalars = np.log([0.8, 0.3, 0.2, 0.7, 0.4, 0.5, 1e-3, 1e-4]) + rng.normal(0, 0.3, 8)
    return to_tensor([*scalars, *rng.normal(0, 0.3, dim)])


def sample_training_data(rng, count, dim):
    offsets = to_tensor(rng.uniform(-0.4, 0.4, (count, dim)))
    y = (4 * offsets[:, 0]).sin() + offsets.square().sum(1) + to_tensor(rng.normal(0, 0.05, count))
    return TrainingData(offsets, y, to_tensor(rng.uniform(0, 1e-3, count)))


def sample_model(seed, count=15, dim=4):
    """Odd seeds give correlated axes."""
    rng = np.random.default_rng(seed)
    return LocalGP(
        LocalKernel.from_theta(sample_theta(rng, dim), 0.8 * (seed % 2)), sample_training_data(rng, count, dim)
    )


def compute_covariance(gradient):
    return gradient.multiply_by_covariance(torch.eye(len(gradient.mean), dtype=torch.float64))


def create_gradient_posterior(mean, covariance):
    """Sigma = 0 I - I (-covariance) I."""
    identity = torch.eye(len(mean), dtype=torch.float64)
    return GradientPosterior(to_tensor(mean), 0, identity, lambda columns: -to_tensor(covariance) @ columns)


def create_quadratic(dim, seed=0):
    optimum = np.random.default_rng(seed).uniform(0.15, 0.85, dim)
    return lambda x: float(np.linspace(1, 4, dim) @ (x - optimum) ** 2 / dim)


class SearchLoop:
    """Ask and tell directly on the core. A result that is NaN in every column is a failure."""

    def __init__(self, start, seed=0, space=None, config=CONFIG, **options):
        self.config, self.space = config, space or Box.create_unit_cube(len(start))
        self.state = create_initial_state(to_tensor(start), SearchOptions(seed, **options))
        self.x, self.values = np.empty((0, len(start))), np.empty((0, self.state.options.column_count))
        self.sem, self.is_eligible, self.stages = [], [], []

    @property
    def observations(self):
        origins = torch.tensor([ORIGINS.get(stage, Origin.EXTERNAL) for stage in self.stages], dtype=torch.int8)
        sem = to_tensor(self.sem)[:, None].expand(self.values.shape)
        observations = Observations.from_values(to_tensor(self.x), to_tensor(self.values), sem, origins)
        return replace(observations, is_eligible=torch.tensor(self.is_eligible, dtype=torch.bool))

    @property
    def best_value(self):
        return np.nanmin(self.values[:, 0])

    @property
    def best_point(self):
        return self.x[np.nanargmin(self.values[:, 0])]

    def tell_result(self, x, values, sem=0.0, stage=None, is_eligible=True):
        self.x, self.values = np.vstack([self.x, x]), np.vstack([self.values, values])
        self.sem.append(sem)
        self.is_eligible.append(is_eligible)
        self.stages.append(stage)

    def propose_points(self, count=1, pending=(), **arguments):
        pending = to_tensor(pending).reshape(-1, self.space.dim)
        proposal = propose_points(
            self.space, self.observations, pending, self.state, count, config=self.config, **arguments
        )
        self.state = proposal.state
        for point in proposal.points.numpy():
            self.space = self.space.advance_to(point)
        return proposal

    def ask_points(self, count=1, pending=()):
        proposal = self.propose_points(count, pending)
        assert not proposal.is_fallback
        assert proposal.points.shape == (count, self.space.dim)
        assert ((proposal.points >= 0) & (proposal.points <= 1)).all()
        self.latest_stages = proposal.stages
        return proposal.points.numpy()

    def run_evaluations(self, objective, evaluation_count, batch_size=1):
        for _ in range(math.ceil(evaluation_count / batch_size)):
            for x, stage in zip(self.ask_points(batch_size), self.latest_stages, strict=True):
                self.tell_result(x, objective(x), stage=stage)
        return self
