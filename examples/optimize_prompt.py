"""Choose one of a thousand prompts and its decoding settings in a few dozen trials, with real models on the CPU.

Install the extra `prompts`, and pass the directory of Banking77. The models come from Hugging Face.
"""

import argparse
from pathlib import Path
from typing import Any

from examples import prompts
from grape_client import Client

DECODING_PARAMETERS = [
    {"name": "temperature", "low": 0.05, "high": 2, "log": True},
    {"name": "top_k", "type": "int", "low": 1, "high": len(prompts.LABELS)},
    {"name": "calibration", "low": 0, "high": 1},
]


def optimize_prompt(data_directory: Path, url: str | None, size: int, budget: int) -> None:
    """Search `size` prompts for `budget` trials at `url`, and print the recommendation."""
    texts = {f"p{index}": text for index, text in enumerate(prompts.build_pool(data_directory, size))}
    scorer, name = prompts.Scorer(data_directory), f"decoding-{size}-{budget}"

    def compute_accuracy(params: dict[str, Any]) -> float:
        decoding = {key: value for key, value in params.items() if key != "prompt"}
        return scorer(texts[params["prompt"]], prompts.Decoding(**decoding))

    with Client(url) as client:
        if name not in {study["name"] for study in client.studies()}:
            vectors = prompts.embed_prompts(list(texts.values()))
            choice = {"name": "prompt", "type": "choice", "values": list(texts), "vectors": vectors}
            client.create_study(name, direction="maximize", budget=budget, parameters=[choice, *DECODING_PARAMETERS])
        recommendation = client.study(name).optimize(compute_accuracy, progress=True)
    params = recommendation["params"]
    print(f"Expected accuracy {recommendation['mean']:.0%} with {params}:\n{texts[params['prompt']]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m examples.optimize_prompt", description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory with train.csv and test.csv")
    parser.add_argument("--url", help="a server, or a database URL such as sqlite:///studies.db")
    parser.add_argument("--size", type=int, default=1000, help="the number of prompts")
    parser.add_argument("--budget", type=int, default=40)
    optimize_prompt(**vars(parser.parse_args()))
