"""The methods of a study."""

import asyncio
import inspect
import typing

import numpy as np
import pytest

from grape_client import AsyncClient, AsyncStudy, Client, GrapeError, Study, replies
from tests.client.helpers import LIMITED_OUTCOMES, PARAMETERS, compute_bowl, create_name, list_statuses


@pytest.fixture(scope="module")
def fitted_study(grape):
    """The value is 5 * (gap - room)², and `idle` has no effect."""
    parameters = [{"name": name, "low": 0, "high": 1} for name in ("gap", "room", "idle")]
    study = grape.create_study(create_name() + " ü", parameters=parameters)
    x = np.random.default_rng(0).random((40, 3))
    study.add_trials(x, 5 * (x[:, 0] - x[:, 1]) ** 2)
    return study


def test_recommendation_takes_fixed_values(fitted_study):
    params = fitted_study.recommendation(fixed={"room": np.float32(0.75)})["params"]
    assert (params["room"], params["gap"]) == (0.75, pytest.approx(0.75, abs=0.15))


def test_every_form_of_a_point_gets_the_same_prediction(fitted_study):
    trial = fitted_study.get_trial(3)
    x, params = trial["x"], trial["params"]
    forms = [[params], params, [{"params": params}], [{"x": np.array(x)}], [trial], [x], np.array([x])]
    means = [prediction["mean"] for form in forms for prediction in fitted_study.predict_outcomes(form)]
    assert means == pytest.approx([trial["value"]] * len(forms), abs=0.05)


def test_prediction_beyond_the_request_limit_keeps_its_order(fitted_study):
    points = np.column_stack([np.linspace(0, 1, 1002), np.full((1002, 2), 0.5)])
    means = [prediction["mean"] for prediction in fitted_study.predict_outcomes(points)]
    assert means == pytest.approx(5 * (points[:, 0] - 0.5) ** 2, abs=0.2)


def test_effects_rank_the_idle_parameter_last(fitted_study):
    assert min(fitted_study.get_effects()["parameters"], key=lambda each: each["importance"])["name"] == "idle"


def test_trials_are_paged_sorted_and_limited(study):
    values = np.random.default_rng(0).permutation(1005).tolist()
    study.add_trials(np.random.default_rng(1).random((1005, 3)), values)
    assert [trial["value"] for trial in study.trials()] == values
    assert [trial["value"] for trial in study.trials(sort="value")] == sorted(values)
    assert [trial["value"] for trial in study.trials(sort="value", limit=2)] == [0, 1]
    assert study.trials("pending") == study.trials(excluded=True) == []
    with pytest.raises(TypeError, match="exclude"):
        study.trials(exclude=True)


def test_reply_types_list_the_fields_of_the_replies(fitted_study):
    effects, recommendation = fitted_study.get_effects(), fitted_study.recommendation()
    samples = {
        replies.StudyInfo: fitted_study.info(),
        replies.Trial: fitted_study.get_trial(0),
        replies.Recommendation: recommendation,
        replies.Alternative: recommendation["alternatives"][0],
        replies.StopAdvice: recommendation["stop"],
        replies.Prediction: fitted_study.predict_outcomes([[0, 0, 0]])[0],
        replies.Effects: effects,
        replies.ParameterEffect: effects["parameters"][0],
        replies.ModelFit: effects["fit"],
        replies.Gradient: fitted_study.gradient(),
        replies.Progress: fitted_study.get_progress(),
        replies.Imported: fitted_study.add_trials([{"x": [0, 0, 0], "value": 0}], dry_run=True),
    }
    differences = {each.__name__: typing.get_type_hints(each).keys() ^ reply.keys() for each, reply in samples.items()}
    assert {name: fields for name, fields in differences.items() if fields} == {}


def test_result_for_a_replaced_study_is_refused(grape, create_study):
    study = create_study(max_steps=3)
    (trial,) = study.ask()
    grape.study(study.name).delete()
    replacement = grape.create_study(study.name, parameters=PARAMETERS, max_steps=3)
    replacement.ask()
    attempts = [
        lambda: study.tell(trial, 1),
        lambda: study.tell(trial["trial"], 1),
        lambda: study.tell(value=1, x=[0, 0, 0]),
        lambda: study.report_value(trial["trial"], 1, 0.5),
        lambda: replacement.tell(trial, 1),
        lambda: study.correct(trial["trial"], note="old"),
    ]
    for attempt in attempts:
        with pytest.raises(GrapeError) as raised:
            attempt()
        assert raised.value.code == "study_replaced"
    study.tell(study.ask()[0]["trial"], 1)
    with pytest.raises(GrapeError, match="study_id"):
        study.tell(trial["trial"], 1)
    assert list_statuses(replacement) == ["pending", "complete"]


def test_outcomes_arrive_in_parts_and_limits_can_change(create_study):
    study = create_study(outcomes=LIMITED_OUTCOMES)
    (trial,) = study.ask()
    assert study.tell(trial, {"yield": 80})["feasible"] is None
    assert study.tell(trial, values={"impurity": 7})["feasible"] is False
    assert study.edit(outcomes=[{"name": "impurity", "max": 10}])["best"]["values"] == {"yield": 80, "impurity": 7}
    assert study.correct(trial, excluded=True)["excluded"]


def test_ask_moves_from_current_params(create_study):
    study = create_study(parameters=[{"name": "magnet", "low": 0, "high": 100, "max_move": 1}], start={"magnet": 10})
    study.tell(study.ask()[0], 1)
    assert 69 <= study.ask(current_params={"magnet": 70})[0]["params"]["magnet"] <= 71


def test_empty_ask_has_its_reason(create_study, caplog):
    unsafe = create_study(outcomes=[{"name": "power", "direction": "maximize", "min": 0.5, "safe": True}]).ask()
    assert (unsafe, unsafe.done, "safe" in unsafe.reason, unsafe.reason in caplog.text) == ([], False, True, True)
    exhausted = create_study(budget=1).ask(2)
    assert (len(exhausted), exhausted.done, "budget" in exhausted.reason) == (1, True, True)


def test_pool_and_archive(grape, create_study, tmp_path):
    study = create_study(pool={"dim": 2})
    vectors = np.eye(5, 2, dtype=np.float32)
    study.add_candidates({"id": f"p{index}", "vector": row, "data": index} for index, row in enumerate(vectors))
    study.withdraw("p0")
    assert [candidate["withdrawn"] for candidate in study.list_candidates(2)] == [True, False]
    assert study.optimize(float)["candidate"] == "p1"
    assert study.predict_outcomes(["p2"]) == study.predict_outcomes([{"candidate": "p2"}])
    (tmp_path / "backup").write_bytes(study.archive())
    for archive in (tmp_path / "backup", study.archive()):
        assert grape.restore(archive, create_name()).trials() == study.trials()


@pytest.mark.parametrize(("blocking", "asynchronous"), [(Study, AsyncStudy), (Client, AsyncClient)])
def test_async_classes_have_every_method(blocking, asynchronous):
    names = {name for name in vars(blocking) if not name.startswith("_")} - {"study"}
    assert {name for name in names if not inspect.iscoroutinefunction(getattr(asynchronous, name, None))} == set()


def test_database_url_asks_for_the_same_points_as_a_server(server, tmp_path):
    async def run_study(url):
        async def compute_value(params):
            return compute_bowl(params)

        async with AsyncClient(url) as client:
            study = await client.create_study(create_name(), parameters=PARAMETERS, budget=8)
            await study.optimize(compute_value)
            return [trial["x"] for trial in await study.trials()]

    database_url = f"sqlite:///{tmp_path}/studies.db"
    assert asyncio.run(run_study(database_url)) == asyncio.run(run_study(server.url))
    with Client(database_url) as client:
        assert [info["counts"]["complete"] for info in client.studies()] == [8]
