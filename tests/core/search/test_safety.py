from dataclasses import replace

import numpy as np
import pytest

from grape_core import Box
from grape_core.space import Axes
from tests.core.helpers import SearchLoop

SAFE_OPTIONS = {"limit_count": 1, "safe_columns": (1,)}


class Machine:
    """An output with its peak of 1 at `peak`, 0.65 at the start, and a safe floor of 0.5."""

    def __init__(self, dim, noise_sd=0.02, velocity=0.0):
        self.start, self.peak, self.weights = np.full(dim, 0.4), np.full(dim, 0.55), np.linspace(0.3, 1.7, dim)
        self.noise_sd, self.velocity, self.outputs, self.rng = noise_sd, velocity, [], np.random.default_rng(0)

    def measure_outcomes(self, x):
        offset = x - self.peak - self.velocity * len(self.outputs)
        self.outputs.append(0.65 ** np.mean(self.weights * (offset / 0.15) ** 2))
        output = self.outputs[-1] + self.rng.normal(0, self.noise_sd)
        return [-output, 0.5 - output]


@pytest.mark.parametrize(("dim", "batch_size"), [(3, 1), (10, 1), (6, 8)])
def test_reaches_the_peak_without_a_violation(dim, batch_size):
    machine = Machine(dim)
    loop = SearchLoop(machine.start, **SAFE_OPTIONS).run_evaluations(machine.measure_outcomes, 1)
    loop.run_evaluations(machine.measure_outcomes, 56, batch_size)
    assert min(machine.outputs) > 0.5
    assert max(machine.outputs) > 0.95


def test_same_limit_without_safe_is_violated():
    machine = Machine(10)
    SearchLoop(machine.start, limit_count=1).run_evaluations(machine.measure_outcomes, 12)
    assert min(machine.outputs) < 0.5


def test_tracks_a_drifting_peak_without_a_violation():
    machine = Machine(3, velocity=0.002)
    SearchLoop(machine.start, drift=True, **SAFE_OPTIONS).run_evaluations(machine.measure_outcomes, 80)
    assert min(machine.outputs) > 0.5
    assert np.mean(machine.outputs[-15:]) > 0.85


def test_approaches_an_optimum_on_the_limit_from_the_safe_side():
    loop = SearchLoop([0.1] * 3, **SAFE_OPTIONS).run_evaluations(lambda x: [-x.sum(), x @ x - 1], 50)
    assert loop.values[:, 1].max() <= 0
    assert loop.best_value < -0.98 * 3**0.5


def test_violation_shortens_the_next_moves():
    machine = Machine(3, noise_sd=0)
    loop = SearchLoop(machine.start, **SAFE_OPTIONS).run_evaluations(machine.measure_outcomes, 20)
    center = loop.best_point
    loop.tell_result(center + 0.04, [np.nan, np.nan])
    assert np.sqrt(np.square(loop.ask_points(6) - center).mean(1)).max() < 0.025


def test_no_point_is_proposed_until_a_safe_result_is_known():
    loop = SearchLoop([0.5, 0.5], **SAFE_OPTIONS)
    first = loop.propose_points(3)
    assert (first.points.tolist(), first.lacks_safe_point) == ([[0.5, 0.5]], True)
    for x in np.random.default_rng(0).random((6, 2)):
        loop.tell_result(x, [x[0], 1 + x[1]])
    blocked = loop.propose_points()
    assert (len(blocked.points), blocked.lacks_safe_point) == (0, True)
    loop.tell_result([0.9, 0.1], [1, -3])
    assert np.abs(loop.ask_points(3) - [0.9, 0.1]).max() < 0.03


def test_exhausted_lattice_is_not_reported_as_unsafe():
    box = Box(Axes(np.zeros(1), np.array([3.0])), np.zeros(1), np.ones(1))
    loop = SearchLoop([0], space=box, **SAFE_OPTIONS).run_evaluations(lambda x: [-x[0], -1], 4)
    assert loop.x[:, 0] == pytest.approx([0, 1 / 3, 2 / 3, 1])
    proposal = loop.propose_points()
    assert (len(proposal.points), proposal.lacks_safe_point) == (0, False)


def test_max_move_holds_together_with_the_safe_limit():
    machine = Machine(3)
    box = replace(Box.create_unit_cube(3), max_move=np.full(3, 0.02))
    loop = SearchLoop(machine.start, space=box, **SAFE_OPTIONS).run_evaluations(machine.measure_outcomes, 40)
    assert np.abs(np.diff(loop.x, axis=0)).max() <= 0.02 + 1e-12
    assert min(machine.outputs) > 0.5
    assert max(machine.outputs) > 0.9
