"""GRAPE's numerical core: pure functions with no I/O, clock or global state.

Everything minimizes, in the unit cube, in float64. docs/method.md has the formulas. Importing this package, `config`,
`options`, `outliers` or `space` does not import torch.

    n, d, m, k      numbers of observations, dimensions, candidate points and outcome columns
    x               a point of the unit cube
    center          the incumbent of the local search
    offset          x - center
    z               an offset divided by the length scales; the local kernel and the gradient use these coordinates
    y               values after the output warp: mean 0, variance 1
    probe_radius    the length of gradient probes, as the root mean square over the coordinates
    theta           the logarithms of a kernel's hyperparameters, as one vector
"""

from grape_core.config import SearchConfig
from grape_core.options import SearchOptions
from grape_core.space import Box, Pool, SearchSpace
lazy from grape_core.observations import Observations, Origin
lazy from grape_core.search.propose import Proposal, propose_points
lazy from grape_core.search.state import SearchState, create_initial_state
lazy from grape_core.search.state_schema import StateFormatError, decode_state, encode_state

__all__ = [
    "Box",
    "Observations",
    "Origin",
    "Pool",
    "Proposal",
    "SearchConfig",
    "SearchOptions",
    "SearchSpace",
    "SearchState",
    "StateFormatError",
    "create_initial_state",
    "decode_state",
    "encode_state",
    "propose_points",
]
