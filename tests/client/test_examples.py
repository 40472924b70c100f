"""The notebook, and the examples that need no server."""

import ast
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest
import torch

from examples import prompts, reactor, tune_classifier
from grape_client import Client

EXAMPLES = Path(reactor.__file__).parent


def test_notebook_recommends_a_good_reaction(tmp_path):
    for name in ("reactor.py", "screening.xlsx"):
        shutil.copy(EXAMPLES / name, tmp_path)
    notebook = nbformat.read(EXAMPLES / "campaign.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    (cell,) = [cell for cell in notebook.cells if cell.source.startswith("recommendation =")]
    result = reactor.run_reaction(ast.literal_eval(cell.outputs[0].text.splitlines()[0]))
    assert result["yield"] > 88
    assert result["impurity"] < 5.5


def test_classifier_example_prunes_and_learns(server):
    tune_classifier.tune_classifier(server.url, budget=14)
    with Client(server.url) as client:
        info = client.study("digits").info()
    assert info["best"]["value"] > 0.94
    assert info["counts"]["pruned"] > 0


def test_decoding_settings_shape_the_probabilities():
    logits, bias = torch.tensor([[1.0, 4, 2]]).log(), torch.tensor([[1.0, 16, 1]]).log()
    expected_by_decoding = {
        prompts.GREEDY: [0, 1, 0],
        prompts.Decoding(temperature=0.5, top_k=2): [0, 0.8, 0.2],
        prompts.Decoding(top_k=3, calibration=0.5): [0.25, 0.25, 0.5],
    }
    for decoding, expected in expected_by_decoding.items():
        assert decoding.compute_probabilities(logits, bias)[0].tolist() == pytest.approx(expected)
