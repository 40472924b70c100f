"""The command line's grammar. It imports no HTTP library, so that --help is fast."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, _SubParsersAction
from collections.abc import Callable
from pathlib import Path

lazy from grape_client.cli import commands

type Commands = _SubParsersAction[ArgumentParser]

INTERRUPTED_STATUS = 130

_RESULT_HELP = "a number, NAME=NUMBER for each outcome, 'failed', 'abandoned' or 'pruned'"


def create_range_parser[Number: (int, float)](
    number_type: type[Number], low: float, high: float
) -> Callable[[str], Number]:
    """Return an argparse type that accepts a `number_type` from `low` to `high`."""

    def parse_number(text: str) -> Number:
        try:
            if low <= (number := number_type(text)) <= high:
                return number
        except ValueError:
            pass
        raise ArgumentTypeError(f"expected {number_type.__name__} from {low:g} to {high:g}, got '{text}'")

    return parse_number


_parse_count = create_range_parser(int, 1, 1e9)


def _add_command(group: Commands, name: str, summary: str, *, takes_study: bool = True) -> ArgumentParser:
    parser = group.add_parser(name, help=summary, description=summary, epilog="A token is read from $GRAPE_TOKEN.")
    parser.set_defaults(run=lambda options: commands.run_command(name, options))
    parser.add_argument("--url", help="a server, or a database URL ($GRAPE_URL, default http://127.0.0.1:8000)")
    parser.add_argument("--json", action="store_true", help="print the reply as JSON, for scripts")
    if takes_study:
        parser.add_argument("study")
    return parser


def _add_pairs_option(parser: ArgumentParser, flag: str, summary: str, metavar: str = "NAME=VALUE") -> None:
    parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{summary}; may be repeated")


def _add_result_options(parser: ArgumentParser) -> None:
    _add_pairs_option(parser, "--set", "a setting that was really used")
    _add_pairs_option(parser, "--sem", "the standard error of the value or of an outcome", "[NAME=]NUMBER")
    parser.add_argument("--candidate", metavar="ID", help="the candidate that was really used")
    parser.add_argument("--note")
    parser.add_argument("--data", metavar="JSON", help="your own data, such as a sample's id")


def _add_retry_options(parser: ArgumentParser, *, takes_study_id: bool) -> None:
    parser.add_argument("--key", help="an idempotency key, which makes it harmless to repeat this command")
    if takes_study_id:
        parser.add_argument("--study-id", help="the trial's study_id; a study that was created again since refuses it")


def _add_loop_commands(group: Commands) -> None:
    ask = _add_command(group, "ask", "get points to evaluate")
    ask.add_argument("--count", type=_parse_count, default=1)
    _add_pairs_option(ask, "--fixed", "a setting that cannot be chosen this time")
    _add_pairs_option(ask, "--current", "where the rig is now, if someone has moved it")
    ask.add_argument("--lease", type=float, metavar="SECONDS", help="abandon the trials after this long")
    _add_retry_options(ask, takes_study_id=False)

    tell = _add_command(group, "tell", "record a result")
    tell.add_argument("trial", help="its number, or 'new' for a point that nobody asked for")
    tell.add_argument("result", nargs="+", help=_RESULT_HELP)
    _add_result_options(tell)
    _add_retry_options(tell, takes_study_id=True)

    report = _add_command(group, "report", "report an intermediate value; prints 'stop' or 'continue'")
    report.add_argument("trial", type=int)
    report.add_argument("step", type=int)
    report.add_argument("result", nargs="+", help="a number, or NAME=NUMBER for each outcome")
    _add_retry_options(report, takes_study_id=True)

    run = _add_command(group, "run", "optimize a program that prints a number: run STUDY -- ./simulate --gap {gap}")
    run.add_argument("program", nargs="+", help="after --; {name} stands for a parameter, {{ and }} for braces")
    run.add_argument("--jobs", type=create_range_parser(int, 1, 100), default=1, help="evaluations at a time")
    parse_seconds = create_range_parser(float, 0.001, 1e9)
    run.add_argument("--timeout", type=parse_seconds, metavar="SECONDS", help="a longer evaluation is a failed trial")
    run.add_argument("--trials", type=_parse_count, help="stop after this many; by default, at the budget")
    run.add_argument("--stop-when-recommended", action="store_true", help="stop when more trials would gain little")


def _add_study_commands(group: Commands) -> None:
    create = _add_command(group, "create", "create a study from a TOML or JSON file", takes_study=False)
    create.add_argument("file", type=Path)

    listing = _add_command(group, "list", "list the studies, or one study's trials", takes_study=False)
    listing.add_argument("study", nargs="?")
    listing.add_argument("--status", choices=["pending", "complete", "failed", "abandoned", "pruned"])
    listing.add_argument("--sort", help="value (best first), values.OUTCOME or params.NAME; by default, oldest first")
    listing.add_argument("--reverse", action="store_const", const=True)
    listing.add_argument("--search", metavar="TEXT", help="only trials with this in the note or the candidate's id")
    listing.add_argument("--limit", type=_parse_count, help="only the first trials")

    _add_command(group, "show", "show a study's definition, or one trial").add_argument("trial", type=int, nargs="?")

    edit = _add_command(group, "edit", "change a study; no trial is lost")
    edit.add_argument("file", type=Path, nargs="?", help="TOML or JSON with the fields to change, such as constraints")
    edit.add_argument("--budget", help="a number of trials, or 'none'")
    _add_pairs_option(edit, "--parameter", 'such as heat.high=220 or gas.values=["Ar","N2"]', "NAME.FIELD=VALUE")
    _add_pairs_option(edit, "--outcome", "such as impurity.max=5", "NAME.FIELD=VALUE")
    pausing = edit.add_mutually_exclusive_group()
    pausing.add_argument("--pause", dest="paused", action="store_const", const=True, help="give no trials for now")
    pausing.add_argument("--resume", dest="paused", action="store_const", const=False)

    delete = _add_command(group, "delete", "remove a study and all of its trials")
    delete.add_argument("--yes", action="store_true", help="do not ask for confirmation in a terminal")


def _add_answer_commands(group: Commands) -> None:
    best = _add_command(group, "best", "show the best trial, the recommendation and whether to stop")
    _add_pairs_option(best, "--fixed", "recommend among the settings with this value")

    predict = _add_command(group, "predict", "predict the outcomes of a setting")
    predict.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    _add_pairs_option(predict, "--candidate", "a candidate of the pool", "ID")
    predict.add_argument("--file", type=Path, help="TOML or JSON with a list named points")

    for name, summary in [("effects", "show which parameters matter"), ("gradient", "show the slopes at the optimum")]:
        _add_command(group, name, summary).add_argument("--outcome", help="by default, the first objective")
    _add_command(group, "progress", "show the results in order, with the best so far")


def _add_record_commands(group: Commands) -> None:
    correct = _add_command(group, "correct", "correct or exclude a trial; its history keeps the old version")
    correct.add_argument("trial", type=int)
    correct.add_argument("result", nargs="*", help=_RESULT_HELP)
    _add_result_options(correct)
    excluding = correct.add_mutually_exclusive_group()
    excluding.add_argument(
        "--exclude", dest="excluded", action="store_const", const=True, help="hide it from the search"
    )
    excluding.add_argument("--include", dest="excluded", action="store_const", const=False)

    _add_command(group, "undo", "take back a tell, so that its trial is pending again").add_argument("trial", type=int)

    importing = _add_command(group, "import", "add results from a CSV, .xlsx or JSON file, all or none")
    importing.add_argument("file", type=Path)
    importing.add_argument("--candidates", action="store_true", help="the file (also .npy) holds a pool's candidates")
    importing.add_argument("--sheet", help="the sheet of a workbook")
    importing.add_argument("--dry-run", action="store_true", help="check the file and store nothing")
    importing.add_argument("--outside-bounds", action="store_true", help="accept points outside the bounds")
    importing.add_argument("--duplicates", choices=["skip", "add"], help="for rows that the study already has")
    importing.add_argument("--trial-numbers", choices=["match", "ignore"], help="what the column 'trial' refers to")

    export = _add_command(group, "export", "write the trials as .csv or .json, or the whole study as .zip")
    export.add_argument("file", type=Path, nargs="?", help="by default, CSV on standard output")

    restore = _add_command(group, "restore", "load a study from a .zip file", takes_study=False)
    restore.add_argument("file", type=Path)
    restore.add_argument("--name", help="by default, the name in the file")

    _add_command(group, "candidates", "list a pool's candidates").add_argument("--limit", type=_parse_count)
    _add_command(group, "withdraw", "stop candidates from being asked for").add_argument("ids", nargs="+", metavar="ID")


def main(add_extra_commands: Callable[[Commands], None] | None = None) -> None:
    """Parse `sys.argv` and run the command. `add_extra_commands` may add subparsers that set a default `run`."""
    parser = ArgumentParser(description="Ask/tell optimization, for many knobs and costly evaluations.")
    group = parser.add_subparsers(required=True, metavar="command")
    adders = [add_extra_commands, _add_study_commands, _add_loop_commands, _add_answer_commands, _add_record_commands]
    for add_commands in filter(None, adders):
        add_commands(group)
    options = parser.parse_args()
    try:
        options.run(options)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)
