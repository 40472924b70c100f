"""The local models of all outcomes, combined with the objective: what probes and steps are chosen from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from grape_core.config import SearchConfig
from grape_core.geometry import compute_rms
from grape_core.models.feasibility import FeasibilityModel
from grape_core.models.gradient import GradientPosterior
from grape_core.models.local_gp import DifferencePosterior, LocalGP
from grape_core.objectives.penalized import PenalizedObjective
from grape_core.space import Mask, SearchSpace


class _Bound(NamedTuple):
    """A confidence bound (m,) on one outcome's y, and its partial derivatives by the posterior's mean and sd."""

    value: Tensor
    difference: DifferencePosterior
    by_mean: Tensor | float
    by_sd: Tensor | float


@dataclass(frozen=True)
class LocalSurrogate:
    """Predictions around the center. `offsets` arguments have shape (m, d).

    Attributes:
        space: where the next point may lie.
        center: (d,).
        models: one per outcome column.
        objective: combines their outputs.
        config: the tuning constants.
        feasibility: None if no evaluation nearby has failed.
    """

    space: SearchSpace
    center: Tensor
    models: list[LocalGP]
    objective: PenalizedObjective
    config: SearchConfig
    feasibility: FeasibilityModel | None = None

    @cached_property
    def center_outputs(self) -> Tensor:
        """(k,) each outcome's y at the center. If only differences matter it is 0, which preserves their precision."""
        if self.objective.is_identity:
            return self.center.new_zeros(1)
        return torch.stack([model.center_mean for model in self.models])

    @cached_property
    def _active_column(self) -> int:
        return self.objective.find_active_column(self.center_outputs, self.config.objective.violation_tolerance)

    @property
    def active_model(self) -> LocalGP:
        """The model whose gradient is refined."""
        return self.models[self._active_column]

    @cached_property
    def free_axes(self) -> Mask:
        """(d,) axes that are neither fixed nor inactive at the center."""
        is_active: Mask = self.space.find_active_axes(self.center[None].numpy())[0]
        return is_active & ~self.space.fixed_axes

    @cached_property
    def gradient(self) -> GradientPosterior:
        """The active outcome's gradient, signed so that lower is better, within the directions that can move."""
        gradient = self.active_model.gradient
        if self.objective.get_sign(self.center_outputs, self._active_column) < 0:
            gradient = replace(gradient, mean=-gradient.mean)
        normals = self.space.compute_constraint_normals(self.center.numpy())
        if not len(normals) and self.free_axes.all():
            return gradient
        scaled_normals = torch.from_numpy(normals) * self.active_model.kernel.scales
        return gradient.restrict_to_subspace(torch.from_numpy(self.free_axes), scaled_normals)

    @cached_property
    def axis_scales(self) -> Tensor:
        """(d,) relative length of a move along each axis: shorter for those that matter more."""
        scales = self.active_model.kernel.relative_scales
        return (scales * compute_rms(1 / scales)).clamp(max=self.config.probe.max_axis_ratio)

    @cached_property
    def _safety_sd_floors(self) -> dict[int, Tensor]:
        """For each safe column, the uncertainty that remains at the center."""
        weight, models = self.config.safety.noise_weight, {i: self.models[i] for i in self.objective.safe_columns}
        return {i: (model.center_sd**2 + (weight * model.residual_sd) ** 2).sqrt() for i, model in models.items()}

    def condition_on_pending(self, space: SearchSpace, pending: Tensor) -> Self:
        """Return the surrogate over `space`, with the active model conditioned on `pending` points (m, d)."""
        models = [*self.models]
        if self._active_column not in self.objective.safe_columns:  # a pending point is no evidence of safety
            models[self._active_column] = self.active_model.condition_on_pending(pending - self.center)
        return replace(self, space=space, models=models)

    def compute_lengths(self, offsets: Tensor) -> Tensor:
        """Return the length of each offset, in the measure of the probe radius."""
        return compute_rms(offsets / self.axis_scales)

    def scale_directions(self, z: Tensor, lengths: Tensor | float) -> Tensor:
        """Return offsets of the given `lengths` along directions `z`, which are in z coordinates."""
        offsets = z * self.active_model.kernel.scales
        return offsets * (lengths / self.compute_lengths(offsets).clamp(min=1e-300))[..., None]

    def _predict_bound(self, column: int, offsets: Tensor, pessimism: float) -> _Bound:
        difference, center = self.models[column].predict_difference(offsets), self.center_outputs[column]
        if column in self.objective.safe_columns:
            sd, margin = difference.sd.hypot(self._safety_sd_floors[column]), self.config.safety.confidence
            return _Bound(center + difference.mean + margin * sd, difference, 1, margin * difference.sd / sd)
        if column not in self.objective.target_columns:
            margin = pessimism if column < self.objective.objective_count else self.config.objective.limit_margin
            return _Bound(center + (difference.mean + margin * difference.sd), difference, 1, margin)
        # Uncertainty adds to the distance from a target on either side. The hypotenuse is smooth at the target.
        target, margin = self.objective.thresholds[column], max(pessimism, 0)
        error = center + difference.mean - target
        distance = error.hypot(margin * difference.sd).clamp(min=1e-300).copysign(error)
        return _Bound(target + distance, difference, error / distance, margin**2 * difference.sd / distance)

    def predict_outputs(self, offsets: Tensor, pessimism: float) -> Tensor:
        """Return the (m, k) y of each outcome, made worse by `pessimism` sd (for limits, by their margin)."""
        columns = range(len(self.models))
        return torch.stack([self._predict_bound(column, offsets, pessimism).value for column in columns], 1)

    def differentiate_outputs(self, offset: Tensor, pessimism: float) -> tuple[Tensor, Tensor]:
        """Return `predict_outputs` at one `offset` (d,) as (k,), and its Jacobian (k, d)."""
        bounds = [self._predict_bound(column, offset[None], pessimism) for column in range(len(self.models))]
        rows = [bound.difference.compute_gradient(float(bound.by_mean), float(bound.by_sd)) for bound in bounds]
        return torch.cat([bound.value for bound in bounds]), torch.cat(rows)

    def predict_cost_changes(self, offsets: Tensor, pessimism: float) -> Tensor:
        """Return the (m,) change of the objective. A decrease is discounted where evaluations may fail."""
        costs = self.objective.compute_values(self.predict_outputs(offsets, pessimism))
        changes = costs - self.objective.compute_values(self.center_outputs)
        if self.feasibility is None:
            return changes
        log_discount = self.config.step.success_exponent * self.feasibility.predict_log_probability(offsets)
        return changes.where(changes > 0, changes * log_discount.exp())

    def predict_safety_excess(self, offsets: Tensor, confidence_fraction: float = 1) -> Tensor:
        """Return the (m,) largest excess of a safe column's confidence bound over its limit; at most 0 if safe.

        `confidence_fraction` scales the bound's distance from the mean.
        """
        excesses = []
        for column in self.objective.safe_columns:
            bound = self._predict_bound(column, offsets, 0)
            mean = self.center_outputs[column] + bound.difference.mean
            excesses.append(mean.lerp(bound.value, confidence_fraction) - self.objective.thresholds[column])
        return torch.stack(excesses).amax(0)
