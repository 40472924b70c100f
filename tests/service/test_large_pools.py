"""The search on large pools whose vectors are not scaled."""

import numpy as np
import pytest

from tests.support.api import encode_npy, parse_response


@pytest.mark.parametrize("form", ["on a sphere", "in mixed units"])
def test_it_finds_the_top_of_a_large_pool_with_no_scaling(create_study, form):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(5000, 6))
    vectors, values = latent @ rng.normal(size=(6, 80)), ((latent - 0.7) ** 2).sum(1)
    if form == "on a sphere":
        vectors = np.column_stack([vectors, np.full(5000, 50)])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    else:
        vectors = np.column_stack([vectors * np.logspace(-9, 9, 80) + 1, np.zeros(5000)])
    study = create_study(pool={"dim": 81})
    parse_response(study.send("/candidates", *encode_npy(vectors)))
    chosen = study.run_turns(lambda name: values[int(name)], 40)
    assert len(set(chosen)) == 40
    assert study.get()["best"]["value"] <= np.sort(values)[2]
