"""The synthetic suite: continuous problems of 2 to 1,000 dimensions."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.harness.run import Run
from benchmarks.problems import functions as f


@dataclass(frozen=True)
class Problem:
    name: str
    kind: str
    dim: int
    factory: f.Factory
    group: str = "tuning"
    budget: int = 300
    relative_noise: float = 0.0  # the standard deviation over the value at the start
    start_radius: float = 0.25  # the start is uniform within this distance of the center

    def create_run(self, seed: int) -> Run:
        """Return a run whose optimum, start and noise are set by `seed`."""
        objective = self.factory(self.dim, seed)
        start = 0.5 + self.start_radius * np.random.default_rng([seed, 0]).uniform(-1, 1, self.dim)
        return Run(objective, start, self.budget, seed, self.relative_noise * abs(objective(start)))


_HeldOutProblem = partial(Problem, group="held out")
_SmallProblem = partial(Problem, group="small", start_radius=0.5)

PROBLEMS = {
    problem.name: problem
    for problem in [
        Problem("rosenbrock-20", "smooth", 20, partial(f.create_bbob, 8)),
        Problem("ellipsoid-40", "ill-conditioned", 40, partial(f.create_bbob, 10)),
        Problem("sharp-ridge-20", "non-smooth", 20, partial(f.create_bbob, 13)),
        Problem("steps-40", "non-smooth", 40, partial(f.create_bbob, 7)),
        Problem("rastrigin-20", "multimodal", 20, partial(f.create_bbob, 15)),
        Problem("ackley-50", "multimodal", 50, f.create_ackley),
        Problem("noisy-bowl-30", "noisy", 30, f.create_quadratic, relative_noise=0.1),
        Problem("hartmann-in-100", "few active", 100, partial(f.create_embedded, "Hartmann")),
        Problem("boundary-60", "boundary", 60, partial(f.create_quadratic, optimum_scale=3)),
        Problem("cheetah-102", "simulator", 102, partial(f.create_policy_loss, "HalfCheetah-v5"), start_radius=0),
        Problem("rover-60", "simulator", 60, f.create_rover),
        Problem("softplus-1000", "smooth", 1000, f.create_softplus_sum, budget=600),
        _HeldOutProblem("powers-30", "ill-conditioned", 30, partial(f.create_bbob, 14)),
        _HeldOutProblem("schaffer-10", "multimodal", 10, partial(f.create_bbob, 17)),
        _HeldOutProblem("noisy-absolute-50", "noisy", 50, f.create_absolute_sum, relative_noise=0.03),
        _HeldOutProblem("hopper-33", "simulator", 33, partial(f.create_policy_loss, "Hopper-v5"), start_radius=0),
        _HeldOutProblem("kernel-ridge-31", "model tuning", 31, f.create_kernel_ridge),
        _HeldOutProblem("levy-200", "multimodal", 200, f.create_levy, budget=600),
        _SmallProblem("branin-2", "multimodal", 2, partial(f.create_embedded, "Branin"), budget=50),
        _SmallProblem("hartmann-6", "multimodal", 6, partial(f.create_embedded, "Hartmann"), budget=100),
    ]
}
