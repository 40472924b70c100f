from dataclasses import replace

import numpy as np
import pytest

from grape_core import SearchConfig
from grape_core.search.axis_correlation import estimate_axis_correlation
from grape_core.search.descent import create_context
from tests.core.helpers import CONFIG, SearchLoop, to_tensor

SMOOTH_WEIGHTS = np.sin(np.linspace(0, 20, 300))


def detect_correlation(weights, seed, batch_size):
    loop = SearchLoop([0.5] * 300, seed, explore=False).run_evaluations(lambda x: weights @ x, 12, batch_size)
    context = create_context(loop.space, loop.observations, to_tensor(loop.x[:0]), loop.state, CONFIG)
    return estimate_axis_correlation(context) > 0


@pytest.mark.parametrize("batch_size", [1, 12])
def test_smooth_gradient_is_detected_and_its_permutations_rarely_are(batch_size):
    permutations = [np.random.default_rng(seed).permutation(SMOOTH_WEIGHTS) for seed in range(20)]
    assert sum(detect_correlation(SMOOTH_WEIGHTS, seed, batch_size) for seed in range(10)) >= 9
    assert sum(detect_correlation(weights, seed, batch_size) for seed, weights in enumerate(permutations)) <= 3


def test_correlated_prior_descends_a_smooth_gradient_faster():
    def compute_best_value(significance):
        correlation = replace(CONFIG.probe.correlation, significance=significance)
        config = SearchConfig(probe=replace(CONFIG.probe, correlation=correlation))
        loop = SearchLoop([0.5] * 300, config=config, explore=False)
        return loop.run_evaluations(lambda x: SMOOTH_WEIGHTS @ (x - 0.5), 24).best_value

    assert compute_best_value(CONFIG.probe.correlation.significance) < 1.2 * compute_best_value(0) < 0
