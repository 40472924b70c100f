"""The kind of each coordinate of the unit cube: continuous, logarithmic, stepped or part of a choice.

Levels, linear constraints and `max_move` are uniform in a coordinate's *fraction* of its parameter's range. The
fraction equals the coordinate, unless the axis is logarithmic or one-hot.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from grape_core.space.arrays import Array, Indices, Mask
from grape_core.space.discrete import ChoiceBlock, DiscreteParameter, SteppedAxis

ONE_HOT_HEIGHT = 0.3  # the coordinate of a chosen value: a switch counts like a moderate move of a number
_LEVEL_TOLERANCE = 1e-7  # in steps; a bound that misses a level by this much still includes it
_MAX_SWITCH_PROBABILITY = 0.6
_MIN_SWITCH_DISTANCE = 0.15  # per axis of an embedded choice; a shorter offset would always find the same neighbor
_MAX_LOG_RATIO = 700  # exp overflows beyond this


@dataclass(frozen=True)
class Axes:
    """The description of d coordinates.

    Attributes:
        log_ratios: (d,) log(high / low) on a logarithmic axis, otherwise 0.
        step_counts: (d,) steps between the lowest and the highest level; 0 on a continuous axis.
        choices: the blocks of one-step axes that encode unordered choices.
        tables: by a block's first axis, its valid points (values, width). A block without a table is one-hot: exactly
            one of its axes has the fraction 1.
    """

    log_ratios: Array
    step_counts: Array
    choices: tuple[slice, ...] = ()
    tables: Mapping[int, Array] = field(default_factory=dict)

    @cached_property
    def blocks(self) -> dict[int, ChoiceBlock]:
        """The unordered choices by their first axis."""
        return {axes.start: ChoiceBlock(axes, self.tables.get(axes.start)) for axes in self.choices}

    def get_discrete_parameter(self, axis: int) -> DiscreteParameter:
        """Return the parameter whose first axis is the stepped `axis`."""
        return self.blocks.get(axis) or SteppedAxis(slice(axis, axis + 1), float(self.step_counts[axis]))

    @cached_property
    def is_stepped(self) -> Mask:
        """(d,) axes that have levels."""
        return self.step_counts > 0

    @cached_property
    def spacing(self) -> Array:
        """(d,) fraction between levels. It is 1 on a continuous axis, so that it is always a valid divisor."""
        return 1 / np.maximum(self.step_counts, 1)

    @cached_property
    def parameter_index(self) -> Indices:
        """(d,) for each axis, the first axis of its parameter."""
        first = np.arange(len(self.step_counts))
        for block in self.choices:
            first[block] = block.start
        return first

    @cached_property
    def is_choice(self) -> Mask:
        """(d,) axes that belong to an unordered choice."""
        return np.isin(self.parameter_index, [*self.blocks])

    @cached_property
    def is_embedded(self) -> Mask:
        """(d,) axes of a choice that has a table. Their coordinates may lie outside 0 to 1."""
        return np.isin(self.parameter_index, [*self.tables])

    @cached_property
    def is_one_hot(self) -> Mask:
        """(d,) axes of a choice that has no table."""
        return self.is_choice & ~self.is_embedded

    @cached_property
    def inactive_point(self) -> Array:
        """(d,) the coordinate of each axis while it is inactive. It is impartial between the active values."""
        return np.where(self.is_one_hot, 0, 0.5)

    @cached_property
    def upper_bounds(self) -> Array:
        """(d,) the coordinate at the fraction 1."""
        return np.where(self.is_one_hot, ONE_HOT_HEIGHT, 1)

    @cached_property
    def _log_axes(self) -> tuple[Indices, Array]:
        columns = np.flatnonzero(self.log_ratios)
        return columns, np.minimum(self.log_ratios[columns], _MAX_LOG_RATIO)

    def to_fractions(self, points: Array) -> Array:
        """Convert coordinates (..., d) to fractions."""
        (columns, ratios), fractions = self._log_axes, points / self.upper_bounds
        if len(columns):
            fractions[..., columns] = np.expm1(ratios * points[..., columns]) / np.expm1(ratios)
        return fractions

    def to_points(self, fractions: Array) -> Array:
        """Convert fractions (..., d) to coordinates."""
        (columns, ratios), points = self._log_axes, fractions * self.upper_bounds
        if len(columns):
            points[..., columns] = np.log1p(fractions[..., columns] * np.expm1(ratios)) / ratios
        return points

    def compute_derivatives(self, points: Array) -> Array:
        """Return the derivative of each fraction with respect to its coordinate, at `points` (..., d)."""
        (columns, ratios), derivatives = self._log_axes, np.ones_like(points)
        if len(columns):
            derivatives[..., columns] = ratios * np.exp(ratios * points[..., columns]) / np.expm1(ratios)
        return derivatives

    def snap_bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Move bounds (d,) on the fractions inwards to levels. Bounds with no level between them stay."""
        first = np.ceil(low * self.step_counts - _LEVEL_TOLERANCE) * self.spacing
        last = np.floor(high * self.step_counts + _LEVEL_TOLERANCE) * self.spacing
        is_snapped = self.is_stepped & ~self.is_choice & (first <= last)
        return np.where(is_snapped, first, low), np.where(is_snapped, last, high)

    def round_fractions(self, fractions: Array, low: Array, high: Array) -> Array:
        """Round `fractions` (m, d) to levels within bounds that hold them, and to one value of each choice."""
        levels = np.rint(fractions * self.step_counts) * self.spacing
        rounded = np.where(self.is_stepped, levels, fractions).clip(low, high)
        for block in self.blocks.values():
            rounded[:, block.axes] = block.get_fractions(block.find_levels(fractions))
        return np.asarray(rounded)

    def dither_offsets(self, center: Array, offsets: Array, rng: np.random.Generator) -> Array:
        """Return points (m, d) that round to `center + offsets` on average, even for offsets shorter than a step."""
        noise = rng.uniform(-0.5, 0.5, offsets.shape)
        step_lengths = np.minimum(self.spacing / self.compute_derivatives(center), 1)
        points = center + offsets + noise * self.is_stepped * step_lengths
        for axis, block in self.blocks.items():
            probabilities = np.minimum(np.abs(offsets[:, block.axes]).mean(1) / ONE_HOT_HEIGHT, _MAX_SWITCH_PROBABILITY)
            switched = self._switch_value(block, center, offsets, noise)
            is_switched = noise[:, axis] + 0.5 < probabilities
            points[:, block.axes] = np.where(is_switched[:, None], switched, center[block.axes])
        return np.asarray(points)

    def _switch_value(self, block: ChoiceBlock, center: Array, offsets: Array, noise: Array) -> Array:
        """Return the coordinates (m, width) of a value other than the center's, in the direction of each offset."""
        if block.table is None:
            scores = np.abs(offsets[:, block.axes]) * (1 + noise[:, block.axes]) * (center[block.axes] == 0)
            return ONE_HOT_HEIGHT * block.get_fractions(scores.argmax(1))
        lengths = np.sqrt(np.square(offsets[:, block.axes]).mean(1, keepdims=True)) + 1e-300
        scores = block.compute_affinities(center + offsets * np.maximum(_MIN_SWITCH_DISTANCE / lengths, 1))
        scores[:, block.find_levels(center[None])] = -np.inf
        return block.get_fractions(scores.argmax(1))

    def sample_neighbors(self, point: Array, max_count: int, rng: np.random.Generator) -> Array:
        """Return up to `max_count` copies of `point`, each with one parameter at an adjacent level or another value."""
        embedded = [self._list_similar_values(point, axis, max_count // (2 * len(self.tables))) for axis in self.tables]
        moves = np.stack([self.is_stepped & ~self.is_embedded, self.is_stepped & ~self.is_choice])
        is_downward, columns = rng.permutation(np.argwhere(moves))[: max_count - sum(map(len, embedded))].T
        fractions, rows = np.tile(self.to_fractions(point), (len(columns), 1)), np.arange(len(columns))
        fractions[self.is_one_hot & (self.parameter_index == self.parameter_index[columns, None])] = 0
        moved = fractions[rows, columns] + (1 - 2 * is_downward) * self.spacing[columns]
        fractions[rows, columns] = moved.clip(0, 1)
        return np.concatenate([self.to_points(fractions), *embedded])

    def _list_similar_values(self, point: Array, axis: int, max_count: int) -> Array:
        block = self.blocks[axis]
        levels = np.argsort(-block.compute_affinities(point[None])[0], kind="stable")[1 : max_count + 1]
        points = np.tile(point, (len(levels), 1))
        points[:, block.axes] = block.get_fractions(levels)
        return points
