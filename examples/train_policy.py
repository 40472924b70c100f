"""Teach MuJoCo's HalfCheetah to run by tuning the 102 weights of a linear policy.

Start a server first (`make serve`), or pass a database URL. Run it again and it continues where it stopped.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from grape_client import Client


def compute_episode_return(env: gymnasium.Env[Any, Any], weights: Sequence[float], steps: int, seed: int) -> float:
    """Return the total reward of the linear policy `weights` in one episode of at most `steps` steps."""
    observation, _ = env.reset(seed=seed)
    policy = np.reshape(weights, (-1, len(observation)))
    total = 0.0
    for _ in range(steps):
        observation, reward, is_terminated, _, _ = env.step(np.clip(policy @ observation, -1, 1))
        total += float(reward)
        if is_terminated:
            break
    return total


def train_policy(url: str | None, budget: int) -> None:
    """Run `budget` trials at `url`, and print the best reward."""
    env, weights = gymnasium.make("HalfCheetah-v5"), {"name": "weights", "size": 6 * 17, "low": -1, "high": 1}
    study = Client(url).create_study(f"cheetah-{budget}", direction="maximize", budget=budget, parameters=[weights])
    recommendation = study.optimize(
        lambda params: compute_episode_return(env, params["weights"], steps=200, seed=0), progress=True
    )
    if best := study.info()["best"]:
        print(f"The best reward was {best['value']:.1f}; use the weights of trial {recommendation['trial']}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url")
    parser.add_argument("--budget", type=int, default=300)
    train_policy(**vars(parser.parse_args()))
