"""Laboratory tasks: complete grids of measurements, and emulators fitted to scattered measurements."""

import csv
import hashlib
import json
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.neural_network import MLPRegressor

from benchmarks.real.cache import Arrays, load_cached_arrays
from benchmarks.real.task import Json, Params, Task, define_choice

NOISE_FRACTION = 0.03  # of the range of the measurements
ENSEMBLE_SIZE = 5
NETWORK_OPTIONS = {"hidden_layer_sizes": (32, 32), "activation": "tanh", "alpha": 0.3, "solver": "lbfgs"}


@dataclass(frozen=True)
class Dataset:
    """Measured `rows` of params with their `values`, negated where the source maximizes."""

    parameters: list[Json]
    rows: list[Params]
    values: list[float]
    is_mixture: bool = False


def _parse_cell(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def read_csv(path: Path) -> list[list[Any]]:
    """Return the rows of a CSV file, with numeric cells as floats."""
    with path.open(newline="") as file:
        return [[_parse_cell(cell) for cell in row] for row in csv.reader(file)]


def _read_arylation(data_directory: Path) -> Dataset:
    names = ("base", "ligand", "solvent", "concentration", "temperature")
    table = read_csv(data_directory / "arylation" / "experiment_index.csv")[1:]
    rows: list[Params] = [dict(zip(names, row[1:-1], strict=True)) for row in table]
    parameters = [define_choice(name, [*{row[name] for row in rows}]) for name in names]
    return Dataset(parameters, rows, [-row[-1] for row in table])


def _read_olympus(name: str, data_directory: Path, index: int) -> Dataset:
    directory = data_directory / "olympus" / name
    config, table = json.loads((directory / "config.json").read_text()), read_csv(directory / "data.csv")
    names = [entry["name"] for entry in config["parameters"]]
    rows: list[Params] = [dict(zip(names, row, strict=False)) for row in table]
    parameters = [
        define_choice(entry["name"], [*{row[entry["name"]] for row in rows}])
        if entry["type"] == "categorical"
        else {key: entry[key] for key in ("name", "low", "high")}
        for entry in config["parameters"]
    ]
    sign = -1 if np.atleast_1d(config["default_goal"])[index] == "maximize" else 1
    values = [sign * row[len(names) + index] for row in table]
    return Dataset(parameters, rows, values, config["constraints"]["parameters"] == "simplex")


@cache
def read_dataset(name: str, data_directory: Path, measurement_index: int = 0) -> Dataset:
    """Read the arylation, or the measurement column `measurement_index` of the Olympus data set `name`."""
    if name == "arylation":
        return _read_arylation(data_directory)
    return _read_olympus(name, data_directory, measurement_index)


@cache
def load_grid(name: str, data_directory: Path, measurement_index: int = 0) -> Task:
    """Return a task that looks its values up in the complete grid `name`."""
    dataset = read_dataset(name, data_directory, measurement_index)
    names = [parameter["name"] for parameter in dataset.parameters]
    table = {tuple(row.values()): value for row, value in zip(dataset.rows, dataset.values, strict=True)}
    return Task(dataset.parameters, lambda params: table[tuple(params[name] for name in names)])


def encode_features(parameters: list[Json], params: Params) -> list[float]:
    """Return the emulator's input: numbers scaled to [-1, 1], and choices one-hot."""
    features: list[float] = []
    for parameter in parameters:
        value = params[parameter["name"]]
        if "values" in parameter:
            features += [float(value == option) for option in parameter["values"]]
        else:
            features.append(2 * (value - parameter["low"]) / (parameter["high"] - parameter["low"]) - 1)
    return features


def _fit_ensemble(features: NDArray[np.float64], targets: NDArray[np.float64]) -> Arrays:
    """Return each layer's weights (network, input, output) and biases (network, 1, output)."""
    with warnings.catch_warnings(action="ignore"):  # L-BFGS stops at its iteration limit
        networks = [
            MLPRegressor(**NETWORK_OPTIONS, random_state=seed).fit(features, targets) for seed in range(ENSEMBLE_SIZE)
        ]
    arrays = {}
    for layer in range(len(networks[0].coefs_)):
        arrays[f"weights{layer}"] = np.array([network.coefs_[layer] for network in networks])
        arrays[f"biases{layer}"] = np.array([network.intercepts_[layer][None] for network in networks])
    return arrays


@cache
def load_emulator(name: str, data_directory: Path, measurement_index: int = 0) -> Task:
    """Return a task whose value is the mean of an ensemble of networks fitted to the Olympus data set `name`."""
    dataset = read_dataset(name, data_directory, measurement_index)
    features = np.array([encode_features(dataset.parameters, row) for row in dataset.rows])
    values = np.array(dataset.values)
    mean, sd = values.mean(), values.std()
    digest = hashlib.sha256(features.tobytes() + values.tobytes() + repr((NETWORK_OPTIONS, ENSEMBLE_SIZE)).encode())
    arrays = load_cached_arrays(
        f"{name}-{digest.hexdigest()[:16]}", lambda: _fit_ensemble(features, (values - mean) / sd)
    )
    layers = [(arrays[f"weights{layer}"], arrays[f"biases{layer}"]) for layer in range(len(arrays) // 2)]

    def evaluate(params: Params) -> float:
        hidden = np.array([encode_features(dataset.parameters, params)])
        for weights, biases in layers[:-1]:
            hidden = np.tanh(hidden @ weights + biases)
        return float(mean + sd * (hidden @ layers[-1][0] + layers[-1][1]).mean())

    unit_sum = {"weights": {parameter["name"]: 1 for parameter in dataset.parameters}, "min": 1, "max": 1}
    constraints = [unit_sum] if dataset.is_mixture else []
    return Task(dataset.parameters, evaluate, constraints, NOISE_FRACTION * float(np.ptp(values)))
