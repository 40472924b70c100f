"""The global GP's inputs and hyperparameters, for any mix of parameters.

n, d    numbers of points and of axes
s       number of hyperparameter vectors in a batch
h       length of a hyperparameter vector
f       number of additive features
"""

import copy
import math
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grape_core.config.global_model import GlobalModelConfig
from grape_core.space import AxisLayout

HYPERPARAMETER_BOUND = 4.0  # in prior standard deviations
_SHARED_LENGTH_SCALE, _ADDITIVE_VARIANCE, NOISE_VARIANCE_INDEX, _SHARED_COUNT = range(4)
_EMBEDDED_AXIS_VARIANCE = 0.25**2
_MIN_NOISE_VARIANCE = 1e-8  # keeps the kernel matrix positive definite when points repeat


class EncodedPoints(NamedTuple):
    """`coordinates` (n, d) enter the Matérn term. The inner product of `features` (n, f) is the additive term."""

    coordinates: Tensor
    features: Tensor


class KernelParameters(NamedTuple):
    """Factors of the coordinates (s, 1, d) and of the features (s, 1, f), and the noise variance (s, 1)."""

    coordinate_scales: Tensor
    feature_scales: Tensor
    noise_variance: Tensor


class GlobalPrior:
    """Maps hyperparameter vectors, which are standard normal under the prior, to the kernel's parameters.

    The 2d + 1 log kernel parameters are each axis's inverse squared length scale, each axis's additive variance, and
    the noise variance. Each is a constant plus a weighted sum of four hyperparameters.
    """

    def __init__(self, layout: AxisLayout, config: GlobalModelConfig) -> None:
        self.config, self.dim = config, len(layout.parameter_indices)
        _, parameters, widths = np.unique(layout.parameter_indices, return_inverse=True, return_counts=True)
        is_numeric = ~(layout.is_one_hot | layout.is_embedded)
        self.size = _SHARED_COUNT + 2 * len(widths) + int((~is_numeric).sum())
        self._indices, self._weights = map(torch.from_numpy, _build_mixing(parameters, ~is_numeric, config))
        self._offsets = torch.from_numpy(_build_offsets(layout, widths[parameters], len(widths), config))
        self._numeric_axes = torch.from_numpy(np.flatnonzero(is_numeric))
        self._block_axes = torch.from_numpy(np.flatnonzero(~is_numeric))
        self._is_one_hot = torch.from_numpy(layout.is_one_hot)
        self._centers = torch.from_numpy(np.where(layout.is_one_hot, 1 / widths[parameters], 0.5))
        cosine_count = config.cosine_count if self.dim <= config.max_dim_with_cosines else 1
        orders = torch.arange(1, cosine_count + 1, dtype=torch.float64)
        self._frequencies, self._amplitudes = math.pi * orders, orders**-config.cosine_decay
        numeric_axes = self._numeric_axes
        self.feature_axes = torch.cat(
            [numeric_axes.repeat_interleave(len(orders)), numeric_axes, numeric_axes, self._block_axes]
        )

    def encode_points(self, points: Tensor) -> EncodedPoints:
        """Encode `points` (n, d) of the unit cube. The result does not depend on the hyperparameters."""
        coordinates = points.sign().where(self._is_one_hot, points) - self._centers
        # Old results may lie far outside edited bounds, where the polynomials would dominate the kernel.
        numeric = coordinates.index_select(1, self._numeric_axes).clamp_(-1, 1)
        features = [
            ((numeric + 0.5)[:, :, None] * self._frequencies).cos_().mul_(self._amplitudes).flatten(1),
            2 * self.config.linear_amplitude * numeric,
            numeric.square().mul_(6).sub_(0.5).mul_(self.config.quadratic_amplitude),
            coordinates.index_select(1, self._block_axes),
        ]
        return EncodedPoints(coordinates, torch.cat(features, 1))

    def center_on_relevances(self, hyperparameters: Tensor) -> Self:
        """Return the prior in which each parameter and axis is expected to matter as under `hyperparameters` (h,).

        The shared length scale, additive variance and noise keep their priors.
        """
        prior, is_shared = copy.copy(self), torch.arange(self.size) < _SHARED_COUNT
        (prior._offsets,) = self._compute_log_kernel_parameters(hyperparameters.masked_fill(is_shared, 0)[None])
        return prior

    def _compute_log_kernel_parameters(self, hyperparameters: Tensor) -> Tensor:
        return (hyperparameters[:, self._indices] * self._weights).sum(2).add_(self._offsets)

    def compute_kernel_parameters(self, hyperparameters: Tensor) -> KernelParameters:
        """Map `hyperparameters` (s, h) to the kernel's parameters."""
        scales = self._compute_log_kernel_parameters(hyperparameters).clamp_(-30, 12).div_(2).exp_()[:, None]
        feature_scales = scales.index_select(2, self.dim + self.feature_axes)
        return KernelParameters(scales[..., : self.dim], feature_scales, scales[..., -1].square() + _MIN_NOISE_VARIANCE)

    def backpropagate_derivatives(self, derivatives: Tensor) -> Tensor:
        """Turn derivatives (s, n, 2d + 1) by the log kernel parameters into those (s, n, h) by the hyperparameters."""
        terms = (derivatives[..., None] * self._weights).flatten(2)
        return terms.new_zeros(*terms.shape[:2], self.size).index_add_(2, self._indices.flatten(), terms)


def _build_mixing(
    parameters: NDArray[np.intp], is_in_block: NDArray[np.bool_], config: GlobalModelConfig
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the indices and weights (2d + 1, 4) of the hyperparameters in each log kernel parameter."""
    dim, parameter_count = len(parameters), int(parameters.max()) + 1
    indices, weights = np.zeros((2 * dim + 1, 4), np.intp), np.zeros((2 * dim + 1, 4))
    lengths, additives = slice(dim), slice(dim, -1)
    axis_indices = (_SHARED_COUNT + 2 * parameter_count + is_in_block.cumsum() - 1) * is_in_block
    for rows, coupling in ((lengths, 1), (additives, config.additive_coupling)):
        indices[rows, 0], weights[rows, 0] = (
            _SHARED_COUNT + parameters,
            -2 * config.parameter_length_scale_sd * coupling,
        )
        indices[rows, 1], weights[rows, 1] = axis_indices, -2 * config.axis_length_scale_sd * coupling * is_in_block
    indices[lengths, 2], weights[lengths, 2] = _SHARED_LENGTH_SCALE, -2 * config.shared_length_scale_sd
    indices[additives, 2], weights[additives, 2] = _ADDITIVE_VARIANCE, config.log_additive_variance_sd
    indices[additives, 3] = _SHARED_COUNT + parameter_count + parameters
    weights[additives, 3] = config.parameter_additive_sd
    indices[-1, 0], weights[-1, 0] = NOISE_VARIANCE_INDEX, config.log_noise_variance_sd
    return indices, weights


def _build_offsets(
    layout: AxisLayout, widths: NDArray[np.intp], parameter_count: int, config: GlobalModelConfig
) -> NDArray[np.float64]:
    """Return the prior means (2d + 1,) of the log kernel parameters. `widths` counts the axes of each axis's block."""
    kinds = [layout.is_one_hot, layout.is_embedded]
    # These make the mean squared distance between two values of a block 1, whatever its width.
    normalizers = np.select(kinds, [math.log(0.5), -np.log(2 * _EMBEDDED_AXIS_VARIANCE * widths)])
    distances = np.select(kinds, [config.log_choice_distance, config.log_embedding_distance])
    excess = max(parameter_count / config.reference_parameter_count, 1)
    log_length_scale = config.log_length_scale_mean - config.length_scale_shrinkage * math.log(excess)
    relevances = normalizers + distances - 2 * log_length_scale
    block_variances = normalizers + math.log(2) + config.log_choice_additive_variance
    variances = config.log_additive_variance_mean + block_variances * (layout.is_one_hot | layout.is_embedded)
    return np.append(np.append(relevances, variances) - math.log(parameter_count), config.log_noise_variance_mean)
