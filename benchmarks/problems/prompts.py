"""1,000 model-scored prompts. Run this module to score them with flan-t5-small: it takes half an hour, and resumes."""

import argparse
import math
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm
lazy import torch

from benchmarks.problems.functions import Array
from benchmarks.real.cache import Arrays, load_cached_arrays
from benchmarks.real.task import Params, Task
lazy from examples import prompts

SCORES_PATH = Path(__file__).parent / "prompt_scores.txt"  # an accuracy for each prompt
PROMPT_COUNT = 1000


def load_prompt_accuracies() -> Array:
    """Return each prompt's accuracy, from 0 to 1."""
    return np.loadtxt(SCORES_PATH)


def load_prompt_embeddings(dim: int, data_directory: Path) -> Array:
    """Return the embeddings (prompt, dim): MiniLM's for `dim` 384, and MPNet's for 768."""

    def compute_embeddings() -> Arrays:
        texts = prompts.build_pool(data_directory / "banking77", PROMPT_COUNT)
        return {"embeddings": prompts.embed_prompts(texts, {384: prompts.MINILM, 768: prompts.MPNET}[dim])}

    return np.asarray(load_cached_arrays(f"prompts-{dim}", compute_embeddings)["embeddings"], float)


@cache
def load_prompt_task(dim: int, best_temperature: float, best_top_k: int, data_directory: Path) -> Task:
    """Return the task of choosing a prompt, a temperature and a `top_k`.

    The effect of the two settings is simulated: they multiply the prompt's accuracy by a factor that peaks at 1.
    """
    accuracies = {f"p{index}": accuracy for index, accuracy in enumerate(load_prompt_accuracies().tolist())}
    vectors = load_prompt_embeddings(dim, data_directory).round(5).tolist()
    parameters = [
        {"name": "prompt", "type": "choice", "values": [*accuracies], "ordered": False, "vectors": vectors},
        {"name": "temperature", "low": 0, "high": 2},
        {"name": "top_k", "type": "int", "low": 1, "high": 100, "log": True},
    ]

    def evaluate(params: Params) -> float:
        u, v = params["temperature"] - best_temperature, math.log10(params["top_k"] / best_top_k)
        return -float(accuracies[params["prompt"]]) * math.exp(-0.2 * (u * u + u * v + v * v))

    return Task(parameters, evaluate)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.problems.prompts", description=__doc__)
    parser.add_argument("directory", type=Path, help="the directory of Banking77")
    directory = parser.parse_args().directory
    SCORES_PATH.touch()
    scored_count, scorer = len(SCORES_PATH.read_text().splitlines()), prompts.Scorer(directory, torch.bfloat16)
    with SCORES_PATH.open("a") as file:
        for prompt in tqdm(prompts.build_pool(directory, PROMPT_COUNT)[scored_count:], unit="prompt"):
            print(f"{scorer(prompt):.6f}", file=file, flush=True)


if __name__ == "__main__":
    main()
