"""A search space in the format of POST /studies, with its objective."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

type Json = dict[str, Any]
type Params = Mapping[str, Any]


@dataclass(frozen=True)
class Task:
    """A minimization task.

    Attributes:
        parameters: The `parameters` field of POST /studies.
        evaluate: Maps `params`, by name, to the noise-free value.
        constraints: The `constraints` field of POST /studies; empty if there are none.
        noise_sd: Standard deviation of the Gaussian noise that the harness adds, in the units of the value.
        study_fields: Further fields of POST /studies, such as `start` and `outcomes`.
    """

    parameters: list[Json]
    evaluate: Callable[[Params], float]
    constraints: list[Json] = field(default_factory=list)
    noise_sd: float = 0.0
    study_fields: Json = field(default_factory=dict)


def define_choice(name: str, values: Sequence[Any]) -> Json:
    """Return a choice parameter: sorted and ordered if `values` are numbers, unordered if they are strings."""
    is_ordered = not isinstance(values[0], str)
    return {"name": name, "type": "choice", "values": sorted(values), "ordered": is_ordered}
