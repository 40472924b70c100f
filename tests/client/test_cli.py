"""The command line."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from grape_client.cli import parser
from grape_client.cli.programs import ProgramError, build_arguments, parse_outcome, parse_step
from tests.client.helpers import (
    LIMITED_OUTCOMES,
    count_statuses,
    create_name,
    list_statuses,
    reset_signals,
)
from tests.support.api import wait_until

DEFINITION = """
budget = 24
parameters = [
  { name = "gap", low = -1, high = 1 },
  { name = "mode", type = "choice", values = ["1", "; touch injected", "$(touch injected)"] },
]
"""


@pytest.fixture
def run_cli(server, tmp_path, monkeypatch, capsys):
    """Run a command in this process, and return its output, parsed if it has --json."""
    monkeypatch.setenv("GRAPE_URL", server.url)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["grape", *map(str, words)])
        parser.main()
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in words else output

    return run


@pytest.fixture
def study(run_cli, grape):
    (path := Path(f"{create_name()}.toml")).write_text(DEFINITION)
    return grape.study(run_cli("create", path, "--json")["name"])


def test_manual_session(run_cli, study):
    assert "trial 1" in run_cli("ask", study.name, "--count=2", "--fixed", "mode=1")
    options = ["--set", "gap=.25", "--note", "\x1b[2J", "--sem=0.5", "--data", '{"vial": 7}']
    assert "\\x1b[2J" in run_cli("tell", study.name, 0, "-1.5e-3", *options)
    run_cli("tell", study.name, 1, "failed")
    for _ in range(2):
        run_cli("tell", study.name, "new", 3, "--set", "gap=1", "--set", "mode=1", "--key=once")
    trial = run_cli("show", study.name, 0, "--json")
    assert (trial["params"], trial["sem"], trial["data"]) == ({"gap": 0.25, "mode": "1"}, 0.5, {"vial": 7})
    assert '{"vial": 7}' in run_cli("show", study.name, 0)
    assert "Best reading: -0.0015, in trial 0." in run_cli("best", study.name)
    assert study.name in run_cli("list")
    run_cli("correct", study.name, 0, 5)
    assert [each["trial"] for each in run_cli("list", study.name, "--sort=value", "--limit=2", "--json")["trials"]] == [
        2,
        0,
    ]
    assert "excluded" in run_cli("correct", study.name, 2, "--exclude")
    assert len(run_cli("list", study.name, "--status=failed").splitlines()) == 2
    assert "pending" in run_cli("undo", study.name, 1)
    assert list_statuses(study) == ["complete", "pending", "complete"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tell 0 0,5", "'0,5' is not a number"),
        ("tell 0 1 2", "expected NAME=VALUE, got '1'"),
        ("tell first 1", "'new'"),
        ("tell 0 1 --set gap=0,5", "'gap' must be a finite number"),
        ("tell 0 1 --set gap=0 --set gap=1", "'gap' is given twice"),
        ("tell 0 1 --data {", "--data"),
        ("tell 0 1 --study-id other", "study_id"),
        ("ask --fixed gap", "expected NAME=VALUE"),
        ("correct 0", "nothing to correct"),
        ("edit", "nothing to change"),
        ("edit --parameter gap=1", "NAME.FIELD=VALUE"),
        ("predict", "no point"),
        ("import missing.csv", "missing.csv"),
        ("import pool.csv --candidates --dry-run", "not to --candidates"),
        ("export trials.xlsx", "cannot write .xlsx"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(run_cli, study, words, cause):
    expected = study.ask()
    command, *rest = words.split()
    with pytest.raises(SystemExit) as raised:
        run_cli(command, study.name, *rest)
    assert cause in raised.value.code
    assert study.trials() == expected


def test_toml_date_is_refused(run_cli):
    Path("dated.toml").write_text("seed = 2020-01-01")
    with pytest.raises(SystemExit, match=r"dated\.toml: .*date"):
        run_cli("create", "dated.toml")


def test_import_export_and_restore(run_cli, grape, study):
    Path("old.csv").write_text("gap;mode;value\n0,5;1;2\n")
    pd.DataFrame({"gap": [3.0], "mode": ["1"], "value": [4]}).to_excel("old.xlsx", index=False)
    assert run_cli("import", study.name, "old.csv", "--dry-run", "--json")["dry_run"]
    assert run_cli("import", study.name, "old.csv", "--json")["added"] == 1
    assert run_cli("import", study.name, "old.csv", "--duplicates=add", "--json")["added"] == 1
    Path("longer.csv").write_text("gap;mode;value\n0,5;1;2\n0,25;1;3\n")
    with pytest.raises(SystemExit, match="--duplicates=skip"):
        run_cli("import", study.name, "longer.csv")
    assert run_cli("import", study.name, "old.xlsx", "--outside-bounds").split("\n")[1].startswith("1 ")
    assert len(run_cli("export", study.name).splitlines()) == len(run_cli("list", study.name).splitlines()) == 4
    run_cli("export", study.name, "trials.json")
    assert json.loads(Path("trials.json").read_text())["trials"] == study.trials()
    run_cli("export", study.name, "study.zip")
    assert (
        grape.study(run_cli("restore", "study.zip", "--name", create_name(), "--json")["name"]).trials()
        == study.trials()
    )


def test_edit_and_delete(run_cli, create_study, monkeypatch):
    parameters = [{"name": "a.b", "low": 0, "high": 9}, {"name": "gas", "type": "choice", "values": ["Ar"]}]
    study = create_study(parameters=parameters, outcomes=LIMITED_OUTCOMES, budget=5)
    Path("change.toml").write_text('constraints = [{weights = {"a.b" = 1}, max = 3}]')
    changes = ["--parameter", "a.b.low=1", "--parameter", "a.b.high=4", "--parameter", 'gas.values=["Ar","N2"]']
    assert "Ar, N2" in run_cli(
        "edit", study.name, "change.toml", *changes, "--outcome=impurity.max=2", "--pause", "--budget=none"
    )
    info = run_cli("show", study.name, "--json")
    assert (info["parameters"][0]["low"], info["parameters"][0]["high"], info["outcomes"][1]["max"]) == (1, 4, 2)
    assert (info["budget"], info["constraints"][0]["max"]) == (None, 3)
    assert "paused" in run_cli("ask", study.name)
    run_cli("edit", study.name, "--resume", "--budget=7")
    assert (study.info()["paused"], study.info()["budget"]) == (False, 7)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    with pytest.raises(SystemExit, match="not deleted"):
        run_cli("delete", study.name)
    run_cli("delete", study.name, "--yes")
    assert study.name not in run_cli("list")


def test_answers(run_cli, create_study):
    study = create_study(parameters=[{"name": name, "low": 0, "high": 1} for name in "ab"], outcomes=LIMITED_OUTCOMES)
    for command in ("best", "effects", "gradient", "progress"):
        assert run_cli(command, study.name)
    x = np.random.default_rng(0).random((20, 2))
    study.add_trials(x, np.column_stack([50 * x[:, 0], 10 * x[:, 1]]))
    assert "Use this untried setting" in run_cli("best", study.name, "--fixed", "b=0.125")
    assert run_cli("effects", study.name, "--outcome=impurity").splitlines()[1].startswith("b ")
    assert float(run_cli("gradient", study.name).splitlines()[1].split()[1]) == pytest.approx(50, rel=0.1)
    assert len(run_cli("progress", study.name).splitlines()) == 21
    rows = [line.split() for line in run_cli("predict", study.name, "a=0.5", "b=0.8").splitlines()[1:]]
    assert {row[0]: float(row[1]) for row in rows} == pytest.approx({"yield": 25, "impurity": 8}, rel=0.05)
    Path("points.json").write_text('{"points": [{"x": [0.2, 0]}, {"a": 0.4, "b": 0}]}')
    predictions = run_cli("predict", study.name, "--file=points.json", "--json")["predictions"]
    assert [each["mean"] for each in predictions] == pytest.approx([10, 20], rel=0.05)


def test_pool_steps_and_rig_position(run_cli, create_study):
    pool = create_study(pool={"dim": 2}, max_steps=3)
    np.save("pool.npy", np.eye(2))
    run_cli("import", pool.name, "pool.npy", "--candidates")
    run_cli("withdraw", pool.name, 0)
    assert run_cli("candidates", pool.name).split() == ["id", "withdrawn", "0", "True", "1", "False"]
    assert run_cli("ask", pool.name).split() == ["trial", "0", "candidate", "1"]
    assert run_cli("report", pool.name, 0, 1, 0.5) == "continue\n"
    rig = create_study(parameters=[{"name": "magnet", "low": 0, "high": 100, "max_move": 1}])
    assert 4 <= run_cli("ask", rig.name, "--current", "magnet=5", "--json")["trials"][0]["x"][0] <= 6


def test_run_optimizes_a_program_without_a_shell(run_cli, study):
    program = ["awk", 'BEGIN {{ print "starting 1"; print "loss =", (ARGV[1] - 0.3) ^ 2 + length(ARGV[2]) / 20 }}']
    best = run_cli("run", study.name, "--jobs=2", "--json", "--", *program, "{gap}", "{mode}")["best"]
    assert best["params"] == {"gap": pytest.approx(0.3, abs=0.1), "mode": "1"}
    assert (count_statuses(study), Path("injected").exists()) == ({"complete": 24}, False)


def test_failed_program_fails_its_trial_and_wrong_command_abandons_it(run_cli, study):
    run_cli("run", study.name, "--trials=1", "--timeout=0.1", "--", "sleep", 100)
    for program, cause in [
        (["./missing"], r"\./missing"),
        (["echo", "{gpa}"], "{gpa}"),
        (["echo", '{{"a": 7.25}}'], "7.25"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            run_cli("run", study.name, "--", *program)
    with pytest.raises(SystemExit, match=r"3 times and never succeeded: .*status 3: 'no licence'"):
        run_cli("run", study.name, "--", "sh", "-c", "echo 1; echo 'no licence' >&2; exit 3")
    assert list_statuses(study) == ["failed"] + ["abandoned"] * 3 + ["failed"] * 3
    assert "longer than" in study.get_trial(0)["note"]


def test_run_reports_steps_and_kills_a_pruned_program(run_cli, create_study):
    study = create_study(parameters=[{"name": "x", "low": 0, "high": 1}], max_steps=8)
    curve = 'for step in 1 2 3 4 5 6 7; do echo "step $step/8 loss: $0"; done;'
    for _ in range(2):
        run_cli("run", study.name, "--trials=4", "--", "sh", "-c", curve + 'printf "step 8: $0\nsaved"', "{x}")
    assert all(trial["value"] == trial["x"][0] for trial in study.trials("complete"))
    assert len(study.get_trial(0)["reports"]) >= 7
    run_cli("run", study.name, "--trials=1", "--timeout=60", "--", "sh", "-c", curve + "sleep 100", 3)
    assert list_statuses(study)[-1] == "pruned"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_kills_the_programs_and_abandons_their_trials(study, signal_number):
    command = [sys.executable, "-c", "from grape_client.cli.parser import main; main()"]
    command += ["run", study.name, "--jobs=2", "--", "sh", "-c", "sleep 100; echo 1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=reset_signals) as run:  # noqa: PLW1509
        wait_until(lambda: len(psutil.Process(run.pid).children(recursive=True)) == 4)
        programs = psutil.Process(run.pid).children(recursive=True)
        if signal_number == signal.SIGHUP:
            run.stderr.close()  # as the terminal is gone
        run.send_signal(signal_number)
        run.wait(60)
    assert (run.returncode != 0, count_statuses(study)) == (True, {"abandoned": 2})
    wait_until(lambda: not [each for each in programs if each.is_running() and each.status() != psutil.STATUS_ZOMBIE])


def test_placeholders_are_replaced():
    values = {"gap": 1e-7, "trim": [1, 0.5], "trim[1]": 0.5, "name": "{gap}"}
    template = ["--gap={gap}", "{trim}", "-t{trim}", "{trim[1]}", "{name}", "{{x}}"]
    assert build_arguments(template, values) == ["--gap=1e-07", "1", "0.5", "-t1,0.5", "0.5", "{gap}", "{x}"]


def test_options_of_inactive_parameters_are_omitted():
    template = ["train", "--beta", "{beta}", "--beta={beta}", "opt.beta={beta}", "-b{beta}", "-r", "{rate}", "{beta}"]
    assert build_arguments([*template, "echo {beta}"], {"rate": 1}, {"rate", "beta"}) == [
        "train",
        "-r",
        "1",
        "",
        "echo ",
    ]


def test_result_is_the_number_that_ends_the_output():
    lines = ["-3", "epoch 2 loss: 1.5E-3", '{"a": 1, "b": null}']
    assert list(map(parse_outcome, lines)) == [-3, 0.0015, {"a": 1, "b": None}]
    for line in ("", "done", "0,87", "took 3 s", "run7"):
        with pytest.raises(ProgramError):
            parse_outcome(line)


def test_step_lines_are_recognized():
    lines = ["step 3: 0.5", "Step=12 loss=-1e-3", '{"step": 2, "loss": 1}', "step 12", "next step 1: 2", '{"step": 2}']
    assert list(map(parse_step, lines)) == [(3, 0.5), (12, -0.001), (2, {"loss": 1}), None, None, None]
