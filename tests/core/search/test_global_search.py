from dataclasses import replace

import numpy as np
import pytest
import torch

from grape_core import Observations, Origin, SearchOptions
from grape_core.search.descent import create_context
from grape_core.search.global_models import select_training_rows, update_global_surrogate
from grape_core.search.share import compute_global_share
from service.domain.definition import Definition
from tests.core.helpers import CONFIG, SearchLoop, create_quadratic, to_tensor


def create_choice_space(counts):
    parameters = [{"name": f"c{i}", "type": "choice", "values": list(range(n))} for i, n in enumerate(counts)]
    return Definition.model_validate({"name": "choices", "parameters": parameters}).space.encoder.search_space


def compute_share(dim, improving_stage=None, **options):
    """After 40 results that alternate between the searches, in which only `improving_stage` finds better values."""
    loop, rng = SearchLoop(np.full(dim, 0.5), **options), np.random.default_rng(0)
    for index, stage in enumerate(["explore", "step"] * 20):
        loop.tell_result(rng.random(dim), 0.8**index if stage == improving_stage else 1, stage=stage)
    return compute_global_share(
        create_context(loop.space, loop.observations, to_tensor([]).reshape(0, dim), loop.state, CONFIG)
    )


def test_the_share_follows_the_dimension_and_the_evidence():
    assert compute_share(4) > 0.8
    assert compute_share(1000) < 0.2
    for dim in (4, 30):
        assert compute_share(dim, "step") < compute_share(dim) < compute_share(dim, "explore")
    assert compute_share(4, "explore", explore=False) == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_first_points_share_no_value_of_a_choice(seed):
    space = create_choice_space([3, 4, 5])
    points = SearchLoop(space.project_points(space.midpoint[None])[0], seed, space).ask_points(3)
    assert np.count_nonzero(points, axis=0).max() == 1


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_best_of_1296_combinations_is_found_in_40_evaluations(batch_size):
    space, successes = create_choice_space([6] * 4), 0
    for seed in range(3):
        effects = np.random.default_rng(seed).normal(size=24)
        loop = SearchLoop(space.project_points(space.midpoint[None])[0], seed, space)
        loop.run_evaluations(lambda x, effects=effects: effects @ (x > 0), 40, batch_size)
        assert len(np.unique(loop.x, axis=0)) == 40
        successes += loop.best_value == pytest.approx(effects.reshape(4, 6).min(1).sum())
    assert successes >= 2


def test_a_batch_is_spread_out():
    loop = SearchLoop(np.full(4, 0.5)).run_evaluations(create_quadratic(4), 8)
    assert torch.pdist(to_tensor(loop.ask_points(5))).median() > 0.2


def test_a_large_batch_does_not_crowd_at_a_known_optimum():
    loop = SearchLoop(np.full(2, 0.3)).run_evaluations(create_quadratic(2), 20)
    distances = np.abs(loop.ask_points(48) - loop.best_point).max(1)
    assert distances.min() < 0.01 < 0.05 < np.median(distances)


def measure_noisy_spacing(exponent, seed):
    """Return the median distance from the last 15 of 30 points on a noisy bowl to their nearest neighbors."""
    config = replace(CONFIG, global_search=replace(CONFIG.global_search, information_exponent=exponent))
    loop, rng = SearchLoop(np.full(2, 0.5), seed, config=config), np.random.default_rng(seed)
    points = to_tensor(loop.run_evaluations(lambda x: 3 * np.square(x - 0.3).sum() + rng.normal(0, 0.2), 30).x)
    return float(torch.cdist(points[-15:], points).sort().values[:, 1].median())


def test_a_noisy_search_does_not_keep_repeating_its_best_point():
    discounted, plain = (
        np.mean([measure_noisy_spacing(exponent, seed) for seed in range(3)])
        for exponent in (CONFIG.global_search.information_exponent, 0)
    )
    assert discounted > 2 * plain


def test_evaluations_mostly_avoid_a_failing_region():
    objective = create_quadratic(3)
    loop = SearchLoop(np.full(3, 0.5)).run_evaluations(lambda x: np.nan if x[1] > 0.6 else objective(x), 35)
    assert np.isnan(loop.values[10:]).sum() <= 3
    assert loop.best_value < 2e-3


def run_with_source(sign, seed):
    """Return the best value after 10 evaluations in 6 dimensions; a `sign` of 0 uses no source."""
    objective, x = create_quadratic(6, seed), np.random.default_rng(seed + 50).random((60, 6))
    values = [[sign * 30 * objective(point) + 7] for point in x]
    sources = (Observations.from_values(to_tensor(x), to_tensor(values)),) if sign else ()
    loop = SearchLoop(np.full(6, 0.5), seed)
    for _ in range(10):
        proposal = loop.propose_points(sources=sources)
        loop.tell_result(point := proposal.points[0].numpy(), objective(point), stage=proposal.stages[0])
    return loop.best_value


def test_a_related_source_helps_and_an_opposite_one_does_no_harm():
    related, cold, opposite = (np.mean([run_with_source(sign, seed) for seed in range(4)]) for sign in (1, 0, -1))
    assert related < cold / 2
    assert opposite < 1.2 * cold


def test_training_rows_keep_the_best_and_thin_out_a_descent():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.random((900, 3)), 0.5 + 1e-4 * rng.normal(size=(50, 3))])
    values = np.square(x - 0.5).sum(1, keepdims=True)
    origins = torch.tensor([Origin.GLOBAL] * 900 + [Origin.LOCAL] * 50, dtype=torch.int8)
    observations = Observations.from_values(to_tensor(x), to_tensor(values), origins=origins)
    rows = select_training_rows(observations, SearchOptions(), CONFIG.global_search, 200)
    assert len(rows) == 200 - 49
    assert rows.values[0] == values.min()
    assert rows.values.max() > np.quantile(values, 0.9)


def test_the_sd_at_a_pruned_trial_is_at_most_the_noise():
    loop = SearchLoop(np.full(2, 0.5))
    for x in np.random.default_rng(0).uniform(0.3, 1, (12, 2)):
        loop.tell_result(x, x.sum())
    loop.tell_result(np.zeros(2), 0.7, sem=0.5, is_eligible=False)
    loop.tell_result(np.array([0.15, 0.15]), 0.6)
    context = create_context(loop.space, loop.observations, to_tensor([]).reshape(0, 2), loop.state, CONFIG)
    _, surrogate = update_global_surrogate(context)
    (outcome,) = surrogate.outcomes
    _, sd = outcome.predict_posterior(surrogate.prior.encode_points(to_tensor([[0, 0]])))
    assert float(sd) <= outcome.noise_sd


def test_a_source_tells_which_parameters_matter():
    x = np.random.default_rng(0).random((60, 4))
    source = Observations.from_values(to_tensor(x), to_tensor(np.sin(9 * x[:, :1])))
    loop = SearchLoop(np.full(4, 0.5))
    loop.tell_result(x[0], 1)
    context = create_context(loop.space, loop.observations, to_tensor([]).reshape(0, 4), loop.state, CONFIG)
    _, surrogate = update_global_surrogate(replace(context, sources=(source,)))
    relevant, *others = surrogate.outcomes[0].model.kernel.coordinate_scales[0, 0].tolist()
    assert relevant > 3 * max(others)
