"""What the core receives: masks, predictions for pruned trials, and the results of sources."""

from unittest import mock

import numpy as np
import pytest

from service.domain.transfer import MAX_SOURCE_RESULTS
from service.workers import inputs
from tests.support.api import assert_problem, encode_npy, parse_response


def capture_inputs(study):
    """Ask, and return the observations and the sources that the worker built."""
    with mock.patch.object(inputs, "build_observations", wraps=inputs.build_observations) as build:
        (trial,) = study.ask()
    assert not trial["fallback"]
    (snapshot,) = build.call_args.args
    return inputs.build_observations(snapshot), inputs.build_sources(snapshot)


def test_masks_and_missing_outcomes(create_study):
    outcomes = [{"name": "y", "target": 5}, {"name": "z", "min": 1}]
    study = create_study(outcomes=outcomes, constraints=[{"weights": {"x": 1}, "max": 2}])
    study.tell(x=[0.1] * 3, values={"y": 4}, sem={"y": 0.5})
    study.tell(x=[0.9] * 3, values={"y": 7, "z": 3})
    study.tell(x=[0.2] * 3, status="failed")
    parse_response(study.send("/trials", trials=[{"x": [0.3] * 3, "values": {"z": 0}, "stage": "step"}]))
    parse_response(study.send("/trials", trials=[{"x": [0.4] * 3, "value": 5, "excluded": True}]))
    observations, _ = capture_inputs(study)
    np.testing.assert_equal(observations.values.numpy(), [[-1, np.nan], [2, -2], [np.nan, np.nan], [np.nan, 1]])
    assert observations.sem[:, 0].tolist() == [0.5, 0, 0, 0]
    assert observations.is_failed.tolist() == [False, False, True, False]
    assert observations.is_eligible.tolist() == [True, False, True, True]
    assert observations.origins.tolist() == [0] * 4


def test_a_pruned_trial_enters_with_its_predicted_final_value(create_study):
    study = create_study(max_steps=10, direction="maximize")

    def list_reports(final, last_step):
        return [{"step": step, "value": final - 1 / step + 0.1} for step in range(1, last_step + 1)]

    rows = [{"x": [index / 9] * 3, "value": index, "reports": list_reports(index, 10)} for index in range(6)]
    rows.append({"x": [0.9] * 3, "status": "pruned", "reports": list_reports(2.5, 3)})
    parse_response(study.send("/trials", trials=rows))
    observations, _ = capture_inputs(study)
    assert observations.values[-1, 0] == pytest.approx(-2.5, abs=0.08)  # its last report is 2.27
    assert observations.sem[-1, 0] > 0
    assert (observations.is_eligible[-1], observations.is_failed[-1]) == (False, False)
    assert observations.is_pruned.nonzero().tolist() == [[len(observations) - 1]]


def test_sources_are_matched_by_name_in_this_studys_scale(create_study, client):
    source = create_study(
        parameters=[
            {"name": "gas", "type": "choice", "values": ["Xe", "He", "Ar"]},
            {"name": "other", "low": 0, "high": 1},
            {"name": "rate", "low": 0, "high": 5000},
        ],
        outcomes=[{"name": "cost", "direction": "minimize"}, {"name": "yield", "min": 0}],
    )
    for gas, rate in [("Ar", 10), ("Xe", 20), ("He", 1000)]:
        source.tell(params={"gas": gas, "other": 0, "rate": rate}, values={"cost": 1, "yield": rate}, sem={"yield": 2})
    source.tell(params={"gas": "Ar", "other": 0, "rate": 1}, values={"cost": 1})
    study = create_study(
        parameters=[
            {"name": "rate", "low": 1, "high": 100, "log": True},
            {"name": "gas", "type": "choice", "values": ["Ar", "He"]},
            {"name": "new", "low": 0, "high": 1},
        ],
        outcomes=[{"name": "yield", "direction": "maximize"}],
        sources=[source.name],
    )
    client.delete(f"/studies/{source.name}").raise_for_status()
    (copy,) = capture_inputs(study)[1]
    assert copy.x.numpy() == pytest.approx(np.array([[0.5, 0, 0.5], [1.5, 1, 0.5]]))
    assert (copy.values.tolist(), copy.sem.tolist()) == ([[-10], [-1000]], [[2], [2]])
    assert copy.is_eligible.tolist() == [True, False]
    parse_response(study.send("", parameters=[{"name": "gas", "values": ["Ar", "He", "Xe"]}]))
    assert capture_inputs(study)[1][0].values[:, 0].tolist() == [-10, -20, -1000]


def test_a_large_source_keeps_its_best_results_and_its_sense_of_better(create_study):
    source, values = create_study(direction="maximize"), np.random.default_rng(0).permutation(1000).tolist()
    parse_response(source.send("/trials", trials=[{"x": [value / 1000] * 3, "value": value} for value in values]))
    (copy,) = capture_inputs(create_study(sources=[source.name]))[1]
    costs = sorted(copy.values[:, 0].tolist())
    assert (len(costs), costs[:100], costs[-1]) == (MAX_SOURCE_RESULTS, list(range(-999, -899)), 0)


def test_pools_are_matched_by_candidate_id(create_study):
    vectors, source = np.random.default_rng(0).random((8, 2)), create_study(pool={"dim": 2})
    parse_response(source.send("/candidates", *encode_npy(vectors)))
    for candidate in ("1", "7"):
        source.tell(candidate=candidate, value=int(candidate))
    study = create_study(pool={"dim": 1}, sources=[source.name])
    parse_response(study.send("/candidates", *encode_npy(vectors[:5, :1])))
    study.tell(candidate="1", value=0)
    observations, (copy,) = capture_inputs(study)
    assert (copy.x.tolist(), copy.values.tolist()) == (observations.x.tolist(), [[1]])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"parameters": [{"name": "y", "low": 0, "high": 1}]}, "no parameter"),
        ({"pool": {"dim": 2}}, "no parameter"),
        (
            {"parameters": [{"name": "x[0]", "low": 0, "high": 1}], "outcomes": [{"name": "z", "target": 1}]},
            "objective",
        ),
    ],
)
def test_a_source_with_nothing_in_common_is_refused(create_study, client, fields, cause):
    source = create_study(outcomes=[{"name": "y", "direction": "minimize"}])
    response = client.post("/studies", json={"name": "unrelated", "sources": [source.name]} | fields)
    assert_problem(response, 422, "invalid_input", "sources", source.name, cause)
