"""Small engineering simulators of 18 to 100 parameters. Each maps a point of the unit cube to a cost."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.problems.functions import Array
from benchmarks.real.catalog import TaskSpec
from benchmarks.real.task import Task

BUDGET = 150


def simulate_beamline(x: Array) -> float:
    """Return the log spot area after thin quadrupoles of alternating sign, plus the loss at the apertures."""
    strengths = (1.6 * x - 0.2) * (-1.0) ** np.arange(len(x))
    rays = np.array([np.diag([1.0, 0.4])] * 2)  # by plane, the coordinate (position, angle), and the ray
    loss = 0.0
    for index, strength in enumerate(strengths):
        rays[:, 1] -= np.array([[strength], [-strength]]) * rays[:, 0]
        rays[:, 0] += (0.8 + 0.2 * np.sin(index)) * rays[:, 1]
        loss += float(np.maximum(np.linalg.norm(rays[:, 0], axis=1) - 3, 0).sum())
    return float(np.log(np.linalg.norm(rays[:, 0], axis=1) + 0.05).sum() + np.log1p(loss))


def simulate_coating(x: Array) -> float:
    """Return the squared error of a stack of alternating thin films from an edge filter's reflectance."""
    wavelengths = np.linspace(450, 750, 40)
    field, flux = np.ones(len(wavelengths), complex), np.full(len(wavelengths), 1.52, complex)
    for layer, fraction in enumerate(x):
        index = (2.1, 1.45)[layer % 2]
        phase = 2 * np.pi * (60 + 180 * fraction) / wavelengths
        cosine, sine = np.cos(phase), 1j * np.sin(phase)
        field, flux = cosine * field + sine / index * flux, sine * index * field + cosine * flux
    reflectance = np.abs((field - flux) / (field + flux)) ** 2
    return float(np.mean((reflectance - (wavelengths > 600)) ** 2))


def simulate_antenna(x: Array) -> float:
    """Return the highest side lobe, in decibels, of a symmetric linear array with these amplitudes."""
    angles = np.linspace(0.07, 1, 300)
    amplitudes = x + 0.02
    pattern = np.cos(np.pi * np.outer(angles, np.arange(len(x)) + 0.5)) @ amplitudes
    return float(20 * np.log10(np.abs(pattern).max() / amplitudes.sum()))


def simulate_wind_farm(x: Array) -> float:
    """Return the share of the power that turbines at these positions lose to each other's Gaussian wakes."""
    positions = 14 * (x[::2] + 1j * x[1::2])  # in rotor diameters
    directions = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    offsets = (positions[:, None] - positions) * np.exp(-1j * directions)[:, None, None]
    widths = 0.35 + 0.05 * np.abs(offsets.real)
    deficits = (offsets.real > 0) * (1 - np.sqrt(1 - 0.1 / widths**2)) * np.exp(-0.5 * (offsets.imag / widths) ** 2)
    powers = (1 - np.minimum(np.linalg.norm(deficits, axis=2), 1)) ** 3
    crowding = np.maximum(1.5 - np.abs(positions[:, None] - positions), 0)[np.triu_indices(len(positions), 1)].sum()
    return float(1 - np.average(powers.mean(1), weights=1.5 + np.cos(directions)) + 0.02 * crowding)


@cache
def _build_truss(bay_count: int) -> tuple[Array, Array]:
    """Return each bar's elongation for a unit displacement of each free coordinate, and each bar's length."""
    nodes = np.array([(column, row) for column in range(bay_count + 1) for row in (0, 1)], float)
    bars = [(2 * bay + a, 2 * bay + b) for bay in range(bay_count) for a, b in [(0, 2), (1, 3), (0, 3), (1, 2), (2, 3)]]
    incidence = np.zeros((len(bars), len(nodes)))
    for bar, (first, second) in enumerate(bars):
        incidence[bar, [first, second]] = -1, 1
    lengths = np.linalg.norm(spans := incidence @ nodes, axis=1)
    elongations = incidence[:, :, None] * (spans / lengths[:, None])[:, None]
    return elongations[:, 2:].reshape(len(bars), -1), lengths


def simulate_truss(x: Array) -> float:
    """Return the mass of a cantilever truss with these cross sections, penalized for its stress and deflection."""
    elongations, lengths = _build_truss(len(x) // 5)
    areas = 0.3 + 12 * x
    loads = np.zeros(elongations.shape[1])
    loads[-3] = -1
    displacements = np.linalg.solve(elongations.T @ ((areas / lengths)[:, None] * elongations), loads)
    stress_excess = np.maximum(np.abs(elongations @ displacements / lengths) - 1, 0).sum()
    return float(areas @ lengths * (1 + stress_excess + 2 * max(-displacements[-3] / 70 - 1, 0)))


def simulate_reactor(x: Array) -> float:
    """Return the negated yield of B in a batch reaction A -> B -> C under this temperature schedule."""
    temperatures, duration = 298 + 100 * x, 1 / len(x)
    reactant, product = 1.0, 0.0
    for forward, onward in zip(
        4000 * np.exp(-2500 / temperatures), 620_000 * np.exp(-5000 / temperatures), strict=True
    ):
        converted = reactant - reactant / (1 + forward * reactant * duration)
        reactant, product = reactant - converted, (product + converted) * np.exp(-onward * duration)
    return -product


def simulate_heat_sink(x: Array) -> float:
    """Return the mean temperature of a heated plate with this conductivity in each cell, plus the material's cost."""
    side = round(len(x) ** 0.5)
    conductivities, cells = 0.05 + x**2, np.arange(len(x)).reshape(side, side)
    first, second = np.append(cells[:-1], cells[:, :-1]), np.append(cells[1:], cells[:, 1:])
    conductances = np.zeros((len(x), len(x)))
    conductances[first, second] = 2 / (1 / conductivities[first] + 1 / conductivities[second])
    conductances += conductances.T
    cooling = 2 * conductivities * np.isin(cells.ravel(), cells[0, side // 2 - 1 : side // 2 + 1])
    temperatures = np.linalg.solve(np.diag(conductances.sum(1) + cooling) - conductances, np.full(len(x), 1 / len(x)))
    return float(temperatures.mean() + 4 * x.mean())


def _create_task(simulate: Callable[[Array], float], dim: int, _: Path) -> Task:
    names = [f"x{index}" for index in range(dim)]
    return Task(
        [{"name": name, "low": 0, "high": 1} for name in names],
        lambda params: simulate(np.array([params[name] for name in names])),
    )


SIMULATORS = {
    f"{name}-{dim}": TaskSpec("simulator", partial(_create_task, simulate, dim), BUDGET, is_held_out)
    for name, simulate, dim, is_held_out in [
        ("beamline", simulate_beamline, 18, False),
        ("coating", simulate_coating, 20, False),
        ("antenna", simulate_antenna, 24, True),
        ("wind-farm", simulate_wind_farm, 32, False),
        ("truss", simulate_truss, 40, False),
        ("reactor", simulate_reactor, 50, True),
        ("heat-sink", simulate_heat_sink, 100, False),
    ]
}
