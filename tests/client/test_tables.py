"""DataFrames, arrays, files and figures."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.client.helpers import LIMITED_OUTCOMES, MIXED_PARAMETERS, count_statuses

OBJECTIVES = [{"name": name, "direction": "minimize"} for name in ("<b>cost</b>", "mass", "time")]


def list_results(study):
    fields = ["status", "params", "values", "sem", "note", "data", "told_at"]
    return [[trial[field] for field in fields] for trial in study.trials()]


def test_dataframe_has_the_columns_of_the_export_and_reads_back(create_study):
    parameters = [
        *MIXED_PARAMETERS,
        {"name": "stage", "type": "int", "low": 1, "high": 9, "when": {"mode": ["NA"]}},
        {"name": "fan", "type": "choice", "values": [True, False], "when": {"mode": ["NA"]}},
    ]
    source, copy = (create_study(parameters=parameters, outcomes=LIMITED_OUTCOMES) for _ in range(2))
    common = {"gap": 1 / 3, "trim": [0.125, 1e-9]}
    first = {"params": common | {"mode": "NA", "stage": 4, "fan": False}, "sem": {"yield": 0.5}}
    source.tell(value={"yield": 1.234, "impurity": 2}, note='µ, "quoted"\nline', data={"vial": [7, None]}, **first)
    source.tell(value={"impurity": 3}, params=common | {"mode": "1"}, data="17")
    source.tell(status="failed", params=common | {"mode": "=fast"})
    frame = source.to_dataframe()
    assert frame["mode"].tolist() == ["NA", "1", "=fast"]
    assert frame[["stage", "trim[1]", "yield"]].iloc[0].tolist() == [4, 1e-9, 1.234]
    assert set(frame.columns) <= set(pd.read_csv(io.BytesIO(source.csv())).columns)
    assert source.add_trials(frame)["unchanged"] == 3
    assert copy.add_trials(frame)["ignored_columns"] == []
    assert list_results(copy) == list_results(source)


def test_batch_is_told_from_a_dataframe_indexed_by_trial(study):
    assert study.to_dataframe().shape[0] == 0
    study.ask(3)
    frame = study.to_dataframe("pending").set_index("trial").assign(value=[3.0, 1.0, 2.0], status="complete")
    assert study.add_trials(frame)["told"] == 3
    assert study.to_dataframe(sort="value")["trial"].tolist() == [1, 2, 0]


def test_workbook_is_imported(study, tmp_path):
    pd.DataFrame({"x[0]": [0.1], "x[1]": [0.2], "x[2]": [0.3], "value": [4]}).to_excel(tmp_path / "A.XLSX", index=False)
    study.add_trials(tmp_path / "A.XLSX")
    assert study.info()["best"]["x"] == [0.1, 0.2, 0.3]


def test_arrays_are_imported_with_nan_as_unmeasured(create_study):
    study = create_study(outcomes=LIMITED_OUTCOMES)
    study.add_trials(np.array([[0.1, 0.2, 0.3, 80, 1], [0.4, 0.5, 0.6, np.nan, np.nan]]))
    study.add_trials([[0.7, 0.8, 0.9]], np.array([[np.nan, 2]]))
    assert [(trial["x"][0], trial["status"], trial["values"]) for trial in study.trials()] == [
        (0.1, "complete", {"yield": 80, "impurity": 1}),
        (0.4, "failed", None),
        (0.7, "complete", {"impurity": 2}),
    ]


@pytest.mark.parametrize("shapes", [[(2, 3)], [(2, 3), (3,)], [(2, 2), (2, 2)], [(2, 3, 1), (2,)]])
def test_array_of_wrong_shape_is_refused(study, shapes):
    with pytest.raises(ValueError, match="got shape"):
        study.add_trials(*map(np.zeros, shapes))
    assert count_statuses(study) == {}


def test_candidates_come_from_arrays_and_dataframes(create_study):
    from_array, from_frame = create_study(pool={"dim": 2}), create_study(pool={"dim": 2})
    assert from_array.add_candidates(np.eye(3, 2))["added"] == 3
    frame = pd.DataFrame({"id": ["a", "b"], "mass": [1.5, 2], "charge": [0, 1], "smiles": ["C", "CC"]})
    from_frame.add_candidates(frame.set_index("id"))
    assert [(each["id"], each["data"]) for each in from_frame.list_candidates()] == [
        ("a", {"smiles": "C"}),
        ("b", {"smiles": "CC"}),
    ]


def test_history_effects_and_dataframe_predictions(create_study):
    study = create_study(parameters=MIXED_PARAMETERS, direction="maximize")
    assert not study.plot_effects().data
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(-1, 1, 20), rng.integers(3, size=20), rng.random((20, 2))])
    study.add_trials(x, values := 3 * x[:, 2] + (x[:, 1] == 1))
    points, best = study.plot_history().data
    assert (list(points.y), list(best.y)) == (values.tolist(), np.maximum.accumulate(values).tolist())
    figure = study.plot_effects(max_parameters=2)
    assert [title.text.split()[0] for title in figure.layout.annotations] == ["trim[0]", "mode"]
    _, curve, choice = figure.data
    assert (curve.y[-1] - curve.y[0], choice.x[np.argmax(choice.y)]) == (pytest.approx(3, abs=0.3), "NA")
    assert [each["mean"] for each in study.predict_outcomes(study.to_dataframe())] == pytest.approx(values, abs=0.1)
    with pytest.raises(ValueError, match="at least 2 objectives"):
        study.plot_front()


def test_effects_omit_forbidden_values(create_study):
    parameters = [{"name": name, "type": "choice", "values": list("abcd")} for name in ("base", "solvent")]
    study = create_study(parameters=parameters, forbidden=[{"base": ["a"], "solvent": ["d"]}])
    x = np.array([[base, solvent] for base in range(4) for solvent in range(4) if (base, solvent) != (0, 3)])
    study.add_trials(x, x @ [3, 1])
    assert [trace.x for trace in study.plot_effects().data] == [("a", "b", "c", "d"), ("a", "b", "c")]


@pytest.mark.parametrize("objective_count", [2, 3])
def test_front_marks_the_nondominated_trials(create_study, objective_count):
    study = create_study(outcomes=OBJECTIVES[:objective_count])
    study.add_trials(np.eye(3), np.array([[1, 4, 0], [4, 1, 0], [5, 5, 0]])[:, :objective_count])
    figure = study.plot_front()
    assert {trace.name: trace.text for trace in figure.data} == {
        "trials": ("trial 2",),
        "front": ("trial 0", "trial 1"),
    }
    label = figure.layout.xaxis.title.text if objective_count == 2 else figure.data[0].dimensions[0].label
    assert label == "&lt;b&gt;cost&lt;/b&gt;"
    assert [trace.name for trace in study.plot_history().data] == ["hypervolume"]
