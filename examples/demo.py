"""Start a server and tune a kernel model of breast tumours through it, slowly enough to watch."""

import argparse
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from benchmarks.server import run_server
from grape_client import Client


def run_demo(pause: float, budget: int) -> None:
    """Run `budget` trials of `pause` seconds each, and keep the server up until it is interrupted."""
    dataset = load_breast_cancer()
    train_x, validation_x, train_y, validation_y = train_test_split(scale(dataset.data), dataset.target, random_state=0)
    parameters = [{"name": name, "low": 0.01, "high": 3, "log": True} for name in dataset.feature_names]
    parameters.append({"name": "penalty", "low": 1e-4, "high": 10, "log": True})

    def compute_validation_error(params: dict[str, float]) -> float:
        time.sleep(pause)
        weights = np.array([params[name] for name in dataset.feature_names])
        model = KernelRidge(params["penalty"], kernel="rbf").fit(train_x * weights, train_y)
        return float(np.mean((model.predict(validation_x * weights) - validation_y) ** 2))

    with TemporaryDirectory() as directory, run_server(Path(directory), "--workers=2") as server:
        study = Client(server.url).create_study("tumours", parameters=parameters, budget=budget)
        print(f"Watch at {server.url}/#study=tumours", flush=True)
        study.optimize(compute_validation_error, progress=True)
        print("Done. The dashboard stays up until Ctrl-C.", flush=True)
        server.process.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pause", type=float, default=0.3, help="seconds for each trial")
    parser.add_argument("--budget", type=int, default=200)
    with suppress(KeyboardInterrupt):
        run_demo(**vars(parser.parse_args()))
