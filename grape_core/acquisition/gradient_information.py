"""The acquisition function of the refine stage."""

from dataclasses import dataclass

from torch import Tensor

from grape_core.acquisition.local_surrogate import LocalSurrogate


@dataclass(frozen=True)
class GradientInformation:
    """The log reduction of the gradient's total variance by an observation, discounted where it may fail."""

    surrogate: LocalSurrogate

    def evaluate_points(self, points: Tensor) -> Tensor:
        surrogate, offsets = self.surrogate, points - self.surrogate.center
        posterior = surrogate.active_model.predict_observations(offsets)
        covariance = surrogate.gradient.project_directions(posterior.gradient_covariance)
        scores = posterior._replace(gradient_covariance=covariance).information_gain.log()
        if surrogate.feasibility is None:
            return scores
        return scores + surrogate.config.probe.success_exponent * surrogate.feasibility.predict_log_probability(offsets)
