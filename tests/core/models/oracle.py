import gpytorch
import torch
from gpytorch import kernels

from tests.core.helpers import to_tensor


class OracleGP(gpytorch.models.ExactGP):
    """The same model, from gpytorch's own kernels."""

    def __init__(self, model):
        self.weights, data = model.kernel, model.data
        noise = model.kernel.noise_variance + model.kernel.compute_distance_noise(data.offsets) + data.known_noise
        super().__init__(data.offsets, data.y, gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise))
        self.long, self.short = kernels.MaternKernel(2.5).double(), kernels.MaternKernel(2.5).double()
        self.long.lengthscale, self.short.lengthscale = (
            to_tensor(model.kernel.length_scale),
            to_tensor(model.kernel.short_length_scale),
        )

    def forward(self, offsets):
        weights, shaped = self.weights, offsets / self.weights.relative_scales
        z = shaped / weights.length_scale
        lags = torch.arange(z.shape[1]).double()
        correlations = weights.axis_correlation ** (lags[:, None] - lags).abs()
        polynomial = 1 + weights.linear_variance * z @ correlations @ z.T + weights.quadratic_variance * (z @ z.T) ** 2
        radial = weights.radial_variance * torch.outer(z.square().sum(1), z.square().sum(1))
        covariance = (
            self.long(shaped).to_dense() + weights.short_variance * self.short(shaped).to_dense() + polynomial + radial
        )
        return gpytorch.distributions.MultivariateNormal(0 * z[:, 0], covariance)
