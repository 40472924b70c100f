"""The descriptors of the reagents in the direct arylation of Shields et al. 2021."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.problems.functions import Array
from benchmarks.real.laboratory import load_grid, read_csv, read_dataset
from benchmarks.real.task import Task

_DESCRIPTOR_FILES = {"base": "base_dft.csv", "ligand": "ligand-boltzmann_dft.csv", "solvent": "solvent_dft.csv"}


def _read_descriptors(data_directory: Path, reagent: str) -> dict[str, Array]:
    """Return the columns that hold only finite numbers, by the reagent's SMILES."""
    header, *rows = read_csv(data_directory / "arylation" / _DESCRIPTOR_FILES[reagent])
    columns = list(zip(*rows, strict=True))
    table = np.array([column for column in columns if all(isinstance(cell, float) for cell in column)])
    return dict(zip(columns[header.index(f"{reagent}_SMILES")], table[np.isfinite(table).all(1)].T, strict=True))


def load_arylation_pool(data_directory: Path) -> tuple[Array, Array]:
    """Return the descriptors (reaction, column), in the files' own units, and each reaction's negated yield."""
    dataset = read_dataset("arylation", data_directory)
    descriptors = {reagent: _read_descriptors(data_directory, reagent) for reagent in _DESCRIPTOR_FILES}
    vectors = [
        np.hstack([descriptors[name][value] if name in descriptors else value for name, value in row.items()])
        for row in dataset.rows
    ]
    return np.array(vectors), np.array(dataset.values)


@cache
def load_arylation_with_descriptors(data_directory: Path) -> Task:
    """Return the arylation's grid, with each reagent's descriptors as the `vectors` of its choice."""
    task, parameters = load_grid("arylation", data_directory), []
    for parameter in task.parameters:
        vectors = {}
        if parameter["name"] in _DESCRIPTOR_FILES:
            descriptors = _read_descriptors(data_directory, parameter["name"])
            vectors = {"vectors": [descriptors[value].tolist() for value in parameter["values"]]}
        parameters.append(parameter | vectors)
    return replace(task, parameters=parameters)
