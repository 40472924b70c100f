"""Probes and steps in a box of continuous and discrete parameters."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grape_core.acquisition.gradient_information import GradientInformation
from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.acquisition.protocol import rank_points
from grape_core.config.local_search import ProbeConfig, RadiusConfig
from grape_core.geometry import normalize_rows, project_points, sample_signs
from grape_core.optimizers.polish import polish_step
from grape_core.optimizers.protocol import StepRequest, StepResult
from grape_core.optimizers.radius import adapt_probe_radius, estimate_noise_fraction
from grape_core.space import Box


@dataclass(frozen=True)
class BoxOptimizer:
    """The `LocalOptimizer` of a `Box`."""

    box: Box

    def count_probes_per_step(self, config: ProbeConfig) -> int:
        return min(config.max_count, max(1, round(self.box.dim / config.dims_per_probe)))

    def rank_probes(self, surrogate: LocalSurrogate, length: float, rng: np.random.Generator) -> Tensor:
        """Turn random sign vectors towards the least known directions, and rank them by gradient information."""
        config, scales = surrogate.config.probe, surrogate.active_model.kernel.scales
        z = sample_signs(config.candidate_count, self.box.dim, rng) * surrogate.axis_scales / scales
        jitter = rng.uniform(1 - config.length_jitter, 1 + config.length_jitter, config.candidate_count)
        for _ in range(config.power_iterations * config.use_gradient_information):
            z = normalize_rows(surrogate.gradient.multiply_by_covariance(z))
        offsets = surrogate.scale_directions(z, length * torch.from_numpy(jitter))
        if surrogate.feasibility is not None:
            model = surrogate.feasibility.model
            retreat = surrogate.scale_directions(model.gradient.mean / model.kernel.scales / scales, length)
            offsets = torch.cat([offsets, -offsets, offsets + config.retreat_fraction * retreat, offsets + retreat])
        elif surrogate.objective.safe_columns:  # equally informative, and one of each pair leads away from the limit
            offsets = torch.cat([offsets, -offsets])
        points = torch.from_numpy(self.box.perturb_point(surrogate.center.numpy(), offsets.numpy(), rng))
        return rank_points(points, GradientInformation(surrogate)) if config.use_gradient_information else points

    def optimize_step(self, surrogate: LocalSurrogate, request: StepRequest, rng: np.random.Generator) -> StepResult:
        """Search along the progress-aware direction, polish the best point, then improve its discrete levels."""
        box, config = self.box, surrogate.config.step
        signs = sample_signs(4, box.dim, rng)
        noise_fraction = estimate_noise_fraction(surrogate, request.probe_radius, signs)
        # Under noise the uncertainty never vanishes, so a pessimistic step would never move.
        pessimism, max_length = config.pessimism * (1 - noise_fraction), config.max_length * request.probe_radius
        offset = self._search_line(surrogate, signs.sum(0) + 0.5, request.probe_radius, pessimism)
        is_movable = surrogate.free_axes & ~box.axes.is_choice
        offset = polish_step(box, surrogate, offset, pessimism, max_length, is_movable)
        length = float(surrogate.compute_lengths(offset))
        offset = offset * (request.step_scale * min(1, max_length / max(length, 1e-300)))
        if box.has_levels:
            offset = self._improve_levels(surrogate, offset, pessimism, rng)
            max_length = max(max_length, float(surrogate.compute_lengths(offset)))
            is_active = box.find_active_axes((surrogate.center + offset)[None].numpy())[0]
            is_movable = is_active & ~box.fixed_axes & ~box.axes.is_stepped
            offset = polish_step(box, surrogate, offset, pessimism, max_length, is_movable)
            length = float(surrogate.compute_lengths(offset))
        min_radius = self._compute_min_radius(surrogate.config.radius)
        radius = adapt_probe_radius(surrogate, request, length, noise_fraction, min_radius)
        return StepResult(project_points(box, (surrogate.center + offset)[None]), radius, noise_fraction)

    def _search_line(self, surrogate: LocalSurrogate, guess: Tensor, probe_radius: float, pessimism: float) -> Tensor:
        config, gradient, center = surrogate.config.step, surrogate.gradient, surrogate.center
        direction = gradient.find_progress_direction(guess) if config.use_progress_direction else -gradient.mean
        ends = math.log10(config.min_length), math.log10(config.max_length)
        lengths = torch.logspace(*ends, config.line_search_count, dtype=torch.float64) * probe_radius
        offsets = project_points(self.box, center + surrogate.scale_directions(direction, lengths)) - center
        return offsets[surrogate.predict_cost_changes(offsets, pessimism).argmin()]

    def _improve_levels(
        self, surrogate: LocalSurrogate, offset: Tensor, pessimism: float, rng: np.random.Generator
    ) -> Tensor:
        """Round, score each parameter's neighboring levels, then try the best few of those changes together."""
        box, center, config = self.box, surrogate.center, surrogate.config.step
        point = project_points(box, (center + offset)[None])[0]
        neighbors = torch.from_numpy(box.axes.sample_neighbors(point.numpy(), config.max_neighbor_count, rng))
        offsets = project_points(box, torch.cat([point[None], neighbors])) - center
        costs = surrogate.predict_cost_changes(offsets, pessimism)
        improving_count = min(config.max_combined_changes, int((costs[1:] < costs[0]).sum()))
        changes = neighbors[costs[1:].argsort(stable=True)[:improving_count]] - point
        changed_axes = (changes != 0).double()
        is_first = ~(changed_axes @ changed_axes.T).tril(-1).any(1)  # a parameter takes only its best change
        offsets = project_points(box, point + torch.cat([0 * point[None], changes[is_first].cumsum(0)])) - center
        is_invalid = torch.from_numpy(~box.contains_points((center + offsets).numpy()))
        return offsets[surrogate.predict_cost_changes(offsets, pessimism).masked_fill(is_invalid, torch.inf).argmin()]

    def _compute_min_radius(self, config: RadiusConfig) -> float:
        if not self.box.is_discrete:
            return 0
        axes = self.box.axes
        return config.lattice_minimum / max(float(axes.step_counts[np.unique(axes.parameter_index)].sum()), 1)
