"""YAHPO Gym surrogates (Pfisterer et al. 2022): lcbench's networks and rbv2's XGBoost models."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.real.onnx_graph import compile_graph
from benchmarks.real.task import Json, Params, Task, define_choice

EPOCH_COUNT = 52
# Instance -> whether it is held out of tuning
LCBENCH_INSTANCES = dict.fromkeys(["3945", "168330", "189908", "7593", "126026"], False) | dict.fromkeys(
    ["34539", "167149", "167185", "189354"], True
)
XGBOOST_INSTANCES = dict.fromkeys(["54", "28", "31", "1476"], False) | dict.fromkeys(["6", "182", "40979"], True)

# The columns of the input `x_cont`, without the fidelity columns
_LCBENCH_COLUMNS = ("batch_size", "learning_rate", "momentum", "weight_decay", "num_layers", "max_units", "max_dropout")
_XGBOOST_COLUMNS = (
    *("nrounds", "eta", "gamma", "lambda", "alpha", "subsample", "max_depth", "min_child_weight"),
    *("colsample_bytree", "colsample_bylevel", "rate_drop", "skip_drop"),
)
_IMPUTATION = "num.impute.selected.cpo"


@cache
def _load_surrogate(directory: Path) -> Callable[[Json, Sequence[Sequence[float]]], NDArray[np.float32]]:
    """Return a function from categorical inputs, by name, and rows of numeric inputs to outputs (row, metric)."""
    run_graph, encoding = compile_graph(directory / "model.onnx"), json.loads((directory / "encoding.json").read_text())

    def predict(categories: Json, rows: Sequence[Sequence[float]]) -> NDArray[np.float32]:
        codes = [encoding[name][value] for name, value in categories.items()]
        return np.asarray(run_graph(x_cat=np.array([codes] * len(rows), np.int32), x_cont=np.array(rows, np.float32)))

    return predict


def _read_parameters(directory: Path, names: Sequence[str]) -> list[Json]:
    """Convert the entries `names` of a ConfigSpace file, with their conditions, to parameter definitions."""
    space = json.loads((directory / "config_space.json").read_text())
    parameters = {}
    for entry in space["hyperparameters"]:
        if entry["type"] == "categorical":
            parameters[entry["name"]] = define_choice(entry["name"], entry["choices"])
        else:
            bounds = {"low": entry["lower"], "high": entry["upper"], "log": entry["log"]}
            parameters[entry["name"]] = {"name": entry["name"], "type": entry["type"].removeprefix("uniform_")} | bounds
    for condition in space["conditions"]:
        parameters[condition["child"]]["when"] = {condition["parent"]: condition.get("values") or [condition["value"]]}
    return [parameters[name] for name in names]


def predict_learning_curve(
    instance: str, params: Params, data_directory: Path, epochs: Sequence[int] = range(1, EPOCH_COUNT + 1)
) -> list[float]:
    """Return the validation error of an lcbench network, in percent, after each of `epochs`."""
    row = [params[name] for name in _LCBENCH_COLUMNS]
    predict = _load_surrogate(data_directory / "yahpo" / "lcbench")
    outputs = predict({"OpenML_task_id": instance}, [[epoch, *row] for epoch in epochs])
    return [100 - float(accuracy) for accuracy in outputs[:, 1]]


@cache
def load_lcbench(instance: str, data_directory: Path) -> Task:
    """Return the task of minimizing the validation error, in percent, at the last epoch."""
    parameters = _read_parameters(data_directory / "yahpo" / "lcbench", _LCBENCH_COLUMNS)
    return Task(parameters, lambda params: predict_learning_curve(instance, params, data_directory, [EPOCH_COUNT])[0])


@cache
def load_xgboost(instance: str, data_directory: Path) -> Task:
    """Return the task of minimizing XGBoost's error, in percent. Eight parameters are conditional on `booster`."""
    directory = data_directory / "yahpo" / "rbv2_xgboost"

    def evaluate(params: Params) -> float:
        categories = {"task_id": instance, "booster": params["booster"], _IMPUTATION: params[_IMPUTATION]}
        row = [*(params.get(name, 0) for name in _XGBOOST_COLUMNS), 1, 10]  # the full training set, 10 folds
        return 100 * (1 - float(_load_surrogate(directory)(categories, [row])[0, 0]))

    return Task(_read_parameters(directory, ["booster", _IMPUTATION, *_XGBOOST_COLUMNS]), evaluate)
