"""Which trial an imported row is for: nothing is overwritten, doubled or ignored."""

import math
import shutil
import subprocess

import numpy as np
import pytest

from service.application import importing
from tests.support.api import StudyClient, assert_problem, parse_response
from tests.support.records import (
    AWKWARD_DEFINITION,
    XLSX,
    create_eventful_study,
    format_csv,
    import_table,
    parse_csv,
    restore_archive,
    round_cells,
)

HEAT = [{"name": "heat", "low": 0, "high": 100}]
OUTCOMES = [{"name": "yield", "direction": "maximize"}, {"name": "impurity", "max": 5}]


@pytest.fixture
def study(create_study):
    """A study whose trials 0 to 2 are pending."""
    study = create_study(parameters=HEAT)
    study.ask(3)
    return study


@pytest.fixture(scope="module")
def eventful_study(sqlite_client):
    """Shared by the tests that change nothing."""
    return create_eventful_study(lambda **definition: StudyClient.create(sqlite_client, **definition))


def download_rows(study):
    return parse_csv(study.download("/trials.csv"))


def get_distant_heat(study, number):
    return round(study.get(f"/trials/{number}")["x"][0] + 40) % 100


def test_an_export_is_filled_in_and_imported(study):
    rows = download_rows(study)
    rows[0] |= {"value": "0.5", "heat": "85", "Operator": "A"}
    rows[1]["status"] = "Failed"
    study.tell(trial=2, status="failed")  # by somebody else, after the download
    suggested, table = study.get("/trials/0")["x"], format_csv(rows)
    assert import_table(study, table) == (0, 2, 1, 0)
    trials = study.list_trials()
    assert [trial["status"] for trial in trials] == ["complete", "failed", "failed"]
    assert (trials[0]["x"], trials[0]["suggested"]["x"]) == ([85], suggested)
    assert import_table(study, table) == (0, 0, 3, 0)


def test_the_users_own_numbers_overwrite_no_pending_trial(study):
    before = study.list_trials()
    table = f"Trial,heat,value\n1,{get_distant_heat(study, 1)},5\n2,{get_distant_heat(study, 2)},6"
    assert_problem(study.send("/trials", table), 409, "ambiguous_trial", "row 2", "=ignore", "=match")
    assert import_table(study, table, query="trial_numbers=ignore") == (2, 0, 0, 0)
    assert import_table(study, table) == (0, 0, 2, 0)
    assert study.list_trials()[:3] == before
    assert import_table(study, table, query="trial_numbers=match") == (0, 2, 0, 0)


def test_a_short_table_is_for_the_trials_if_it_shows_their_settings(study):
    heats = [trial["x"][0] for trial in study.list_trials()]
    assert import_table(study, f"trial,heat,value\n0,{round(heats[0] + 0.6)},5\n1,,\n") == (0, 1, 1, 0)
    table = f"trial,heat,value\n1,{heats[1]:.15g},5\n2,{get_distant_heat(study, 2)},6"
    assert import_table(study, table) == (0, 2, 0, 0)
    assert study.get("/trials/1")["suggested"] is None
    assert_problem(study.send("/trials", "trial,value\n9,1"), 404, "trial_not_found", "row 2")


@pytest.mark.parametrize("form", ["csv", "json"])
def test_another_studys_export_adds_its_trials_once(study, create_study, form):
    other, before = create_study(parameters=HEAT), study.list_trials()
    other.ask(3)  # the same points as those of `study`

    def import_export():
        if form == "csv":
            return parse_response(study.send("/trials", other.download("/trials.csv")))
        return parse_response(study.send("/trials", trials=other.list_trials()))

    other.tell(trial=0, value=1)
    assert import_export()["added"] == 3
    other.tell(trial=1, value=2)
    other.tell(x=[7], value=3)
    assert [import_export()[name] for name in ("added", "unchanged")] == [1, 4]
    assert study.list_trials()[:3] == before
    assert [trial["value"] for trial in study.list_trials()[3:]] == [1, 2, None, 3]


def test_a_later_export_brings_a_restored_backup_up_to_date(study, client):
    backup = restore_archive(client, study.download("/export"))
    study.tell(trial=0, x=[7], value=1)
    parse_response(study.send("/trials/0", value=2))
    study.tell(trial=1, status="abandoned")
    assert import_table(backup, study.download("/trials.csv")) == (0, 2, 1, 0)
    assert backup.list_trials() == study.list_trials()


def test_a_file_that_is_imported_twice_is_recognized(create_study):
    study, table = create_study(parameters=HEAT), "heat,value\n20,1\n20,1\n30,failed\n"
    assert import_table(study, table) == (3, 0, 0, 0)
    response = parse_response(study.send("/trials", table))
    assert (response["unchanged"], "duplicates=add" in response["notices"][0]) == (3, True)
    longer = table + "20,1\n20,1.5\n"
    assert_problem(study.send("/trials", longer), 409, "duplicate_rows", "row 2", "3 of 5", "=skip", "=add")
    assert import_table(study, longer, query="duplicates=skip") == (2, 0, 3, 0)
    assert import_table(study, table, query="duplicates=add") == (3, 0, 0, 0)
    assert import_table(study, "heat,value\n20,1.000001\n20.000001,1") == (2, 0, 0, 0)


def test_a_later_sheet_adds_outcomes_but_changes_no_reading(create_study):
    study = create_study(parameters=HEAT, outcomes=OUTCOMES)
    import_table(study, "heat,yield,impurity\n20,50,\n30,60,\n40,70,")
    assert study.get()["best"] is None
    assert import_table(study, "heat,yield,impurity\n20,50,1\n30,60,\n40,70,") == (0, 1, 2, 0)
    assert import_table(study, "trial,impurity\n1,2") == (0, 1, 0, 0)
    assert study.get()["best"]["values"] == {"yield": 60, "impurity": 2}
    assert_problem(study.send("/trials", "trial,yield,impurity\n2,71,3"), 409, "already_told", "row 2", "value")


def test_a_dry_run_previews_each_row_and_stores_nothing(study):
    before = study.list_trials()
    table = "trial,heat,value\n0,,5\n1,,\n,7,pending\n,8,6"
    preview = parse_response(study.send("/trials?dry_run=true", table))["preview"]
    assert [(row["action"], row["trial"] and (row["trial"]["trial"], row["trial"]["value"])) for row in preview] == [
        ("told", (0, 5)),
        ("unchanged", (1, None)),
        ("skipped", None),
        ("added", (3, 6)),
    ]
    assert study.list_trials() == before


@pytest.mark.parametrize(
    ("number", "title", "cell"),
    [
        *((0, title, "0.125") for title in ("gap", "yield")),
        *((6, title, "") for title in ("gap", "yield", "note sem", "data", "suggested", "told_at")),
        (0, "status", "pending"),
        (0, "status", "abandoned"),
        (0, "status", "pruned"),
        (0, "trial.stage", "explore"),
        (0, "excluded", "true"),
        (0, "fallback", "true"),
        (0, "asked_at", "2020-01-01T00:00:00Z"),
        (0, "told_at", "2020-01-01T00:00:00Z"),
        (3, "trial.note", "other"),
        (3, "trial.note", ""),
        (3, "history", ""),
        (4, "excluded", "false"),
        (6, "data", '{"z": null}'),
        (8, "reports", '[{"step": 2, "value": 9}]'),
        (10, "excluded", "true"),
        (10, "expires_at", "2999-01-01T00:00:00Z"),
    ],
)
def test_an_edit_of_an_export_that_cannot_be_applied_is_refused(eventful_study, number, title, cell):
    rows = download_rows(eventful_study)
    assert rows[number][title] != cell
    rows[number][title] = cell
    response = eventful_study.send("/trials?dry_run=true", format_csv(rows))
    assert response.status_code in {409, 422}
    assert response.json()["detail"].startswith(f"row {number + 2}, ")


def test_an_edit_that_adds_to_a_trial_is_applied(study):
    study.tell(trial=0, value=1)
    rows = download_rows(study)
    rows[0] |= {"note": "cloudy", "sem": "0.1", "data": '{"vial": 4}'}
    rows[1] |= {"value": "2", "told_at": "2026-03-01T12:00:00Z"}
    rows[2] |= {"heat": "99"}
    assert import_table(study, format_csv(rows)) == (0, 3, 0, 0)
    first, second, third = study.list_trials()
    assert (first["note"], first["sem"], first["data"]) == ("cloudy", 0.1, {"vial": 4})
    assert (second["told_at"], third["status"], third["x"]) == ("2026-03-01T12:00:00Z", "pending", [99])


@pytest.mark.parametrize("digit_count", [15, 10])
@pytest.mark.parametrize("seed", range(4))
def test_export_rounding_and_import_change_nothing(create_study, seed, digit_count):
    rng = np.random.default_rng(seed)
    highs = (rng.uniform(1, 10, 4) * 10.0 ** rng.integers(-12, 13, 4)).tolist()
    parameters = [{"name": f"p{i}", "low": -high, "high": high} for i, high in enumerate([*highs, 2 * math.pi])]
    study, copy = (create_study(parameters=parameters, outcomes=OUTCOMES) for _ in range(2))
    points = rng.uniform(-1.5, 1.5, (12, 5)).clip(-1, 1) * [parameter["high"] for parameter in parameters]
    values = (rng.normal(size=(12, 2)) * 10.0 ** rng.integers(-20, 20, (12, 2))).tolist()
    rows = [
        {"x": x, "values": {"yield": a, "impurity": b}, "sem": abs(a) / 3}
        for x, (a, b) in zip(points.tolist(), values, strict=True)
    ]
    parse_response(study.send("/trials", trials=rows))
    before, table = study.list_trials(), format_csv(round_cells(download_rows(study), digit_count))
    assert import_table(study, table) == (0, 0, 12, 0)
    assert study.list_trials() == before
    assert import_table(copy, table) == (12, 0, 0, 0)
    np.testing.assert_allclose([trial["x"] for trial in copy.list_trials()], points, rtol=10.0 ** (1 - digit_count))


@pytest.mark.parametrize("form", ["csv", "json"])
def test_an_export_reads_back_exactly(eventful_study, create_study, form):
    copy = create_study(**AWKWARD_DEFINITION, budget=1)
    before, table = eventful_study.list_trials(), eventful_study.download("/trials.csv")
    for target, change_count in [(copy, len(before)), (eventful_study, 0), (copy, 0)]:
        response = parse_response(
            target.send("/trials", table) if form == "csv" else target.send("/trials", trials=before)
        )
        assert response["added"] + response["told"] == change_count
    assert eventful_study.list_trials() == before
    assert copy.list_trials() == [trial | {"imported": True, "study_id": copy.get()["study_id"]} for trial in before]
    assert copy.download("/trials.csv") == table
    assert len(copy.ask()) == 1  # the budget counts this study's own asks


def test_a_batch_is_told_through_libreoffice(create_study, tmp_path):
    studies = {"csv": create_eventful_study(create_study), "xlsx": create_eventful_study(create_study)}
    assert shutil.which("soffice"), "install LibreOffice Calc"
    for extension, study in studies.items():
        before, rows = study.list_trials(), download_rows(study)
        rows[10]["yield"] = "=1/3"
        (tmp_path / "batch.csv").write_text(format_csv(rows), "utf-8-sig", newline="")
        output_filter = {"csv": "csv:Text - txt - csv (StarCalc):44,34,76", "xlsx": "xlsx"}[extension]
        command = [
            "soffice",
            f"-env:UserInstallation={tmp_path.as_uri()}/profile",
            "--headless",
            "--infilter=CSV:44,34,76",
        ]
        subprocess.run(
            [*command, "--convert-to", output_filter, "--outdir", "saved", "batch.csv"], cwd=tmp_path, check=True
        )
        saved = (tmp_path / "saved" / f"batch.{extension}").read_bytes()
        assert import_table(study, saved, XLSX if extension == "xlsx" else "text/csv") == (0, 1, 11, 0)
        trials = study.list_trials()
        told = trials.pop(10)
        assert (told["value"], told["x"], told["suggested"]) == (pytest.approx(1 / 3), before.pop(10)["x"], None)
        assert trials == before


@pytest.mark.parametrize(("number", "expected"), [(1, [1, 2, None, 3, 4]), (0, None)])
def test_a_tell_between_planning_and_storing_is_kept(study, monkeypatch, number, expected):
    plan_import, is_told = importing.plan_import, []

    def plan_and_tell(*arguments):
        plan = plan_import(*arguments)
        if not is_told:
            is_told.append(study.tell(trial=number, value=2))
            study.tell(x=[3], value=3)
        return plan

    monkeypatch.setattr(importing, "plan_import", plan_and_tell)
    response = study.send("/trials", "trial,heat,value\n0,,1\n,4,4")
    assert response.status_code == (200 if expected else 409)
    assert [trial["value"] for trial in study.list_trials()] == (expected or [2, None, None, 3])
