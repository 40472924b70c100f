"""Tune a scikit-learn classifier of handwritten digits, with conditional parameters and early stopping.

It needs no server. Run it again and it continues where it stopped.
"""

import argparse
from collections.abc import Generator
from typing import Any

from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from grape_client import Client

EPOCH_COUNT = 20
PARAMETERS = [
    {"name": "model", "type": "choice", "values": ["linear", "network"]},
    {"name": "learning_rate", "low": 1e-5, "high": 1, "log": True},
    {"name": "alpha", "low": 1e-7, "high": 1, "log": True},
    {"name": "loss", "type": "choice", "values": ["hinge", "log_loss"], "when": {"model": ["linear"]}},
    {"name": "width", "type": "int", "low": 4, "high": 128, "log": True, "when": {"model": ["network"]}},
    {"name": "solver", "type": "choice", "values": ["sgd", "adam"], "when": {"model": ["network"]}},
    {"name": "momentum", "low": 0, "high": 0.99, "when": {"solver": ["sgd"]}},
]

IMAGES, LABELS = load_digits(return_X_y=True)
TRAIN_X, VALIDATION_X, TRAIN_Y, VALIDATION_Y = train_test_split(IMAGES / 16, LABELS, test_size=0.4, random_state=0)


def create_model(params: dict[str, Any]) -> Any:
    """Return the untrained classifier for `params`, which holds only the active parameters."""
    common = {"alpha": params["alpha"], "random_state": 0}
    if params["model"] == "linear":
        return SGDClassifier(params["loss"], learning_rate="constant", eta0=params["learning_rate"], **common)
    solver = {name: params[name] for name in ("solver", "momentum") if name in params}
    return MLPClassifier((params["width"],), learning_rate_init=params["learning_rate"], **solver, **common)


def train_model(params: dict[str, Any]) -> Generator[float]:
    """Yield the validation accuracy after each epoch. `optimize` stops iterating when the trial is pruned."""
    model = create_model(params)
    for _ in range(EPOCH_COUNT):
        model.partial_fit(TRAIN_X, TRAIN_Y, classes=range(10))
        yield model.score(VALIDATION_X, VALIDATION_Y)


def tune_classifier(url: str, budget: int) -> None:
    """Run `budget` trials at `url`, and print the recommendation."""
    with Client(url) as client:
        study = client.create_study("digits", direction="maximize", parameters=PARAMETERS, max_steps=EPOCH_COUNT)
        study.edit(budget=budget)
        recommendation = study.optimize(train_model, progress=True)
        counts = study.info()["counts"]
    print(f"Accuracy {recommendation['mean']:.3f} with {recommendation['params']}")
    print(f"{counts['pruned']} trials were pruned and {counts['complete']} completed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="sqlite:///studies.db", help="a database URL or a server")
    parser.add_argument("--budget", type=int, default=40)
    tune_classifier(**vars(parser.parse_args()))
