"""Limits on the exact searches of a space. They count work and not time, so that results are reproducible."""

from dataclasses import dataclass


class WorkLimitError(Exception):
    """A search reached its `WorkLimits` with neither a point nor a proof that there is none."""


@dataclass(frozen=True)
class WorkLimits:
    """The most work for one call of `find_nearest_point` or `iterate_points`.

    Attributes:
        solver_node_count: branch-and-bound nodes of one mixed-integer program; fewer if it is large.
        solver_call_count: mixed-integer programs.
        branch_count: partial assignments of the discrete parameters.
    """

    solver_node_count: int = 2000
    solver_call_count: int = 32
    branch_count: int = 100_000
