"""Gradient-based refinement of a step, using the models' curvature, the bounds, the constraints and the limits."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
lazy from scipy.optimize import Bounds, minimize

from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.space import Array, Box, LinearConstraints, Mask


def polish_step(
    box: Box, surrogate: LocalSurrogate, offset: Tensor, pessimism: float, max_length: float, is_movable: Mask
) -> Tensor:
    """Return the offset (d,) that minimizes the predicted cost locally, ignoring levels.

    Args:
        box: bounds and linear constraints.
        surrogate: the models.
        offset: (d,) starting point, relative to the center.
        pessimism: standard deviations added to the predicted objectives.
        max_length: bound on the step's length; enforced only with constraints or limits.
        is_movable: (d,) axes that may change.
    """
    if not is_movable.any():
        return offset
    problem, config = _ScaledProblem(box, surrogate, offset, pessimism, is_movable), surrogate.config.step
    if box.linear or surrogate.objective.has_limits:
        return problem.to_offset(_solve_constrained(problem, max_length))
    solution = minimize(
        problem.evaluate_objective,
        problem.initial_variables,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(*problem.bounds),
        options={
            "maxfun": config.max_polish_evaluations,
            "maxiter": config.max_polish_iterations,
            "ftol": config.polish_tolerance,
        },
    )
    return problem.to_offset(solution.x)


class _ScaledProblem:
    """The solvers' tolerances are absolute, so the variables `u` and the objective are both scaled to about 1."""

    def __init__(self, box: Box, surrogate: LocalSurrogate, offset: Tensor, pessimism: float, is_movable: Mask) -> None:
        self.box, self.surrogate, self._initial_offset, self._pessimism = box, surrogate, offset, pessimism
        self._axes = torch.from_numpy(np.flatnonzero(is_movable))
        self._center_cost = float(surrogate.objective.scalarize_outputs(surrogate.center_outputs))
        scales = surrogate.active_model.kernel.scales
        self._scales = scales * max(float((offset / scales).square().sum().sqrt()), 1e-12)
        self.cost_scale = abs(float(surrogate.predict_cost_changes(offset[None], pessimism))) + 1e-12
        self._predict_cached = lru_cache(maxsize=1)(self._predict_from_bytes)

    def keep_steepest_axes(self, count: int) -> None:
        slopes = self.surrogate.gradient.mean[self._axes].abs()
        self._axes = self._axes[slopes.topk(min(count, len(self._axes))).indices]

    def _to_variables(self, offset: Tensor) -> Array:
        return (offset / self._scales)[self._axes].numpy()

    def to_offset(self, u: Array) -> Tensor:
        return self._initial_offset.index_copy(0, self._axes, torch.from_numpy(u) * self._scales[self._axes])

    def scale_gradients(self, gradients: Tensor) -> Array:
        """Convert gradients with respect to the offset to gradients with respect to `u`."""
        return (gradients * self._scales)[..., self._axes].numpy()

    @property
    def initial_variables(self) -> Array:
        return self._to_variables(self._initial_offset)

    @property
    def bounds(self) -> tuple[Array, Array]:
        center = self.surrogate.center
        low, high = (self._to_variables(torch.from_numpy(end) - center) for end in (self.box.low, self.box.high))
        return low, high

    def _predict_from_bytes(self, u: bytes) -> tuple[Tensor, Tensor]:
        return self.surrogate.differentiate_outputs(self.to_offset(np.frombuffer(u).copy()), self._pessimism)

    def predict_outputs(self, u: Array) -> tuple[Tensor, Tensor]:
        """Return each outcome's y (k,) and their Jacobian (k, d). SLSQP asks repeatedly at one point."""
        return self._predict_cached(u.tobytes())

    def evaluate_objective(self, u: Array) -> tuple[float, Array]:
        objective, feasibility = self.surrogate.objective, self.surrogate.feasibility
        y, jacobian = self.predict_outputs(u)
        cost = float(objective.scalarize_outputs(y)) - self._center_cost
        gradient = objective.compute_objective_gradient(y) @ jacobian[: objective.objective_count]
        if feasibility is not None and cost < 0:
            exponent = self.surrogate.config.step.success_exponent
            log_probability, log_gradient = feasibility.differentiate_log_probability(self.to_offset(u))
            discount = math.exp(exponent * log_probability)
            cost, gradient = discount * cost, discount * (gradient + exponent * cost * log_gradient)
        return cost / self.cost_scale, self.scale_gradients(gradient / self.cost_scale)


def _solve_constrained(problem: _ScaledProblem, max_length: float) -> Array:
    """Solve by SLSQP. The last variable is a penalized slack on the limits, so that a solution always exists."""
    surrogate, config = problem.surrogate, problem.surrogate.config.step
    problem.keep_steepest_axes(config.max_constrained_axes)
    objective, initial = surrogate.objective, problem.initial_variables

    def evaluate_objective(v: Array) -> tuple[float, Array]:
        cost, gradient = problem.evaluate_objective(v[:-1])
        return cost + objective.penalty_weight * v[-1], np.append(gradient, objective.penalty_weight)

    def evaluate_constraints(v: Array) -> tuple[Array, Array]:
        """Return the values that must not be negative (each limit, then the length), and their Jacobian."""
        (y, jacobian), offset = problem.predict_outputs(v[:-1]), problem.to_offset(v[:-1])
        relative = offset / surrogate.axis_scales / (max_length * math.sqrt(len(offset)))
        limits = v[-1] - objective.compute_limit_excess(y).numpy() / problem.cost_scale
        length_gradient = -2 * (relative.square() / offset).nan_to_num()[None]
        rows = torch.cat([-jacobian[objective.objective_count :] / problem.cost_scale, length_gradient])
        by_slack = np.append(np.ones(len(limits)), 0)
        values = np.append(limits, 1 - float(relative @ relative))
        return values, np.column_stack([problem.scale_gradients(rows), by_slack])

    constraints: list[dict[str, object]] = [
        {"type": "ineq", "fun": lambda v: evaluate_constraints(v)[0], "jac": lambda v: evaluate_constraints(v)[1]}
    ]
    if problem.box.linear:
        constraints.append(_linearize_constraints(problem, problem.box.linear))
    slack = max(0, -evaluate_constraints(np.append(initial, 0))[0][:-1].min(initial=0))
    low, high = problem.bounds
    solution = minimize(
        evaluate_objective,
        np.append(initial.clip(low, high), slack),
        jac=True,
        method="SLSQP",
        bounds=Bounds(np.append(low, 0), np.append(high, np.inf)),
        constraints=constraints,
        options={"maxiter": config.max_polish_iterations, "ftol": config.polish_tolerance},
    )
    return np.asarray(solution.x[:-1]) if np.isfinite(solution.x).all() else initial


def _linearize_constraints(problem: _ScaledProblem, linear: LinearConstraints) -> dict[str, object]:
    """Return `linear` as SLSQP inequalities with rows of length 1. The later projection corrects logarithmic axes."""
    axes, initial = problem.box.axes, problem.initial_variables
    point = (problem.surrogate.center + problem.to_offset(initial)).numpy()
    rows = problem.scale_gradients(torch.from_numpy(linear.weights * axes.compute_derivatives(point)))
    constants = problem.box.compute_constraint_totals(point) - rows @ initial
    lengths = np.tile(np.linalg.norm(rows, axis=1), 2)
    signed = np.pad(np.vstack([rows, -rows]), [(0, 0), (0, 1)])
    ends = np.append(linear.low - constants, constants - linear.high)
    is_kept = np.isfinite(ends) & (lengths > 0)
    # SLSQP needs an equality to be slightly relaxed when it is written as two inequalities.
    signed, ends = signed[is_kept] / lengths[is_kept, None], ends[is_kept] / lengths[is_kept] - 1e-7
    return {"type": "ineq", "fun": lambda v: signed @ v - ends, "jac": lambda _: signed}
