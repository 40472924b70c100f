"""The prior of the global GP. A pair `log_x_mean`, `log_x_sd` is a normal prior on the logarithm of x."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GlobalModelConfig:
    """Variances are relative to that of the Matérn term, and lengths are in the unit cube."""

    # Length scales are multiplied by sqrt(parameter count), so that correlations do not vanish with dimension.
    log_length_scale_mean: float = -0.8
    # Beyond this many parameters they shrink by this power of the count, which keeps the search near its best results.
    reference_parameter_count: int = 7
    length_scale_shrinkage: float = 0.25
    # Deviations of the log length scales: shared by all axes, by the axes of one parameter, and for each single axis
    # of a choice or an embedding. The shared one lets all parameters move together on little evidence.
    shared_length_scale_sd: float = 0.5
    parameter_length_scale_sd: float = 0.55
    axis_length_scale_sd: float = 0.35
    # The squared distance between two values of an unordered choice, and the mean one within an embedding.
    log_choice_distance: float = -1.2
    log_embedding_distance: float = -1.2
    # The additive term carries main effects across the whole space, where the Matérn term forgets them.
    log_additive_variance_mean: float = -2.6
    log_additive_variance_sd: float = 1.4
    parameter_additive_sd: float = 0.8
    log_choice_additive_variance: float = 1.35
    # 1 makes a parameter's additive variance proportional to its inverse squared length scale, and 0 independent.
    additive_coupling: float = 0.4
    # The additive basis of a numeric axis: a line, a parabola, and cosines of amplitude order ** -cosine_decay.
    linear_amplitude: float = 1.2
    quadratic_amplitude: float = 0.75
    cosine_count: int = 4
    cosine_decay: float = 1.4
    max_dim_with_cosines: int = 150  # beyond it one cosine is kept, since the data cannot resolve more for each axis
    # Wide, because objectives range from exact to mostly noise.
    log_noise_variance_mean: float = -7.0
    log_noise_variance_sd: float = 3.0
    # Values are modelled as log(fraction of the range + offset), which spreads the good ones.
    log_warp_offset_mean: float = -0.8
    log_warp_offset_sd: float = 1.5
    log_warp_offsets: tuple[float, ...] = (-6, -4.5, -3.25, -2.25, -1.5, -0.75, 0, 1, 3)  # those that a fit tries
