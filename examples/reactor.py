"""A simulated batch reactor for campaign.ipynb, in which A becomes the product B, and B decays to an impurity.

Running this file writes screening.xlsx, the simulated first runs that the notebook starts from.
"""

import math
import random
from pathlib import Path
from typing import Any

from openpyxl import Workbook

GAS_CONSTANT = 8.314e-3  # kJ / (mol K)
REFERENCE_KELVIN = 353.15
# The factors by which a solvent speeds up the formation and the decay of the product.
SOLVENT_FACTORS = {"toluene": (0.5, 0.6), "THF": (1.0, 1.5), "acetonitrile": (1.3, 0.8)}

_rng = random.Random(0)


def _compute_rate(reference_rate: float, activation_energy: float, celsius: float) -> float:
    """Return the Arrhenius rate per minute, for an `activation_energy` in kJ/mol."""
    return reference_rate * math.exp(activation_energy / GAS_CONSTANT * (1 / REFERENCE_KELVIN - 1 / (celsius + 273.15)))


def run_reaction(params: dict[str, Any]) -> dict[str, float]:
    """Return the noisy yield and impurity, in percent, for temperature (°C), minutes, catalyst (mol%) and solvent."""
    formation_factor, decay_factor = SOLVENT_FACTORS[params["solvent"]]
    catalyst, minutes = params["catalyst"], params["minutes"]
    formation = _compute_rate(0.1 * formation_factor * catalyst / (1 + catalyst), 45, params["temperature"])
    decay = _compute_rate(0.002 * decay_factor * (1 + catalyst**2 / 8), 80, params["temperature"])
    unreacted = math.exp(-formation * minutes)
    product = formation / (decay - formation) * (unreacted - math.exp(-decay * minutes))
    return {
        "yield": round(max(100 * product + _rng.gauss(0, 1), 0), 1),
        "impurity": round(max(100 * (1 - unreacted - product) + _rng.gauss(0, 0.2), 0), 1),
    }


def write_screening(path: Path) -> None:
    """Write 9 simulated runs at random settings to the workbook `path`."""
    workbook = Workbook()
    sheet = workbook.worksheets[0]
    sheet.append(["Temperature", "Minutes", "Catalyst", "Solvent", "Yield", "Impurity"])
    for solvent in [*SOLVENT_FACTORS] * 3:
        params = {"temperature": _rng.randrange(40, 121, 10), "minutes": _rng.randrange(10, 121, 10)}
        row = params | {"catalyst": _rng.choice([0.5, 1, 2, 4]), "solvent": solvent}
        sheet.append([*row.values(), *run_reaction(row).values()])
    workbook.save(path)


if __name__ == "__main__":
    write_screening(Path(__file__).with_name("screening.xlsx"))
