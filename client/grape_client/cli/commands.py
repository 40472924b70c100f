"""What each command does. It returns its reply for --json, and a function that prints it for people."""

import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from grape_client.cli import arguments, views
from grape_client.cli.output import format_cell, print_line
from grape_client.client import Client
from grape_client.errors import GrapeError
from grape_client.replies import Json
from grape_client.runner import TerminationSignal
lazy from grape_client.cli import programs

type Output = tuple[object, Callable[[], object]]

INTERACTIVE_RETRY_TIMEOUT_SECONDS = 3
RUN_RETRY_TIMEOUT_SECONDS = 600

_IMPORT_QUERY = re.compile(r"\?(duplicates|trial_numbers|outside_bounds|sheet)(?:=true)?")
_TRIAL_QUERY_OPTIONS = ("status", "sort", "reverse", "search", "limit")


def run_command(name: str, options: Namespace) -> None:
    """Run the command `name` and print its output. An error exits with status 1 and one line on standard error."""
    timeout = RUN_RETRY_TIMEOUT_SECONDS if name == "run" else INTERACTIVE_RETRY_TIMEOUT_SECONDS
    try:
        with Client(options.url, patience=timeout) as client:
            reply, print_reply = _COMMANDS[name](client, options)
        if options.json:
            print(json.dumps(reply))
        else:
            print_reply()
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except TerminationSignal:
        raise KeyboardInterrupt from None
    except (GrapeError, OSError, ValueError) as error:
        sys.exit(f"grape: {format_cell(str(error))}")


def _create_study(client: Client, options: Namespace) -> Output:
    info = client.connection.post("/studies", {"name": options.file.stem} | arguments.read_document(options.file))
    return info, partial(views.print_studies, [info])


def _list_studies_or_trials(client: Client, options: Namespace) -> Output:
    query = arguments.omit_unset({name: getattr(options, name) for name in _TRIAL_QUERY_OPTIONS})
    if options.study is not None:
        trials = client.study(options.study).trials(**query)
        return {"trials": trials}, partial(views.print_trials, trials)
    if query:
        raise ValueError(f"--{next(iter(query))} applies to trials; name a study")
    studies = client.studies()
    return {"studies": studies}, partial(views.print_studies, studies)


def _show_study_or_trial(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    if options.trial is None:
        info = study.info()
        return info, partial(views.print_definition, info)
    trial = study.get_trial(options.trial)
    return trial, partial(views.print_fields, trial)


def _edit_study(client: Client, options: Namespace) -> Output:
    info = client.study(options.study).edit(**arguments.parse_edit_fields(options))
    return info, partial(views.print_definition, info)


def _delete_study(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    if sys.stdin.isatty() and not options.yes:
        trial_count = sum(study.info()["counts"].values())
        print(f"Delete '{study.name}' and its {trial_count} trials? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in {"y", "yes"}:
            raise ValueError(f"'{study.name}' was not deleted")
    study.delete()
    return {"deleted": study.name}, partial(print_line, f"Deleted {study.name}")


def _ask_trials(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    fields = {
        "fixed": arguments.parse_settings(study, options.fixed),
        "current_params": arguments.parse_settings(study, options.current),
        "lease_seconds": options.lease,
        "key": options.key,
    }
    reply = client.connection.post("/ask", {"study": study.name, "count": options.count} | arguments.omit_unset(fields))
    return reply, partial(views.print_asked, reply)


def _get_retry_fields(options: Namespace) -> Json:
    return arguments.omit_unset({"key": options.key, "study_id": options.study_id})


def _tell_result(client: Client, options: Namespace) -> Output:
    if options.trial != "new" and not options.trial.isdecimal():
        raise ValueError(f"trial: expected a trial's number or 'new', got '{options.trial}'")
    study, number = client.study(options.study), None if options.trial == "new" else int(options.trial)
    trial = study.tell(number, **arguments.parse_result_fields(study, options), **_get_retry_fields(options))
    return trial, partial(views.print_trials, [trial])


def _report_value(client: Client, options: Namespace) -> Output:
    value = arguments.parse_numbers(options.result)
    reply = client.study(options.study).report_value(options.trial, options.step, value, **_get_retry_fields(options))
    return reply, partial(print, "stop" if reply["stop"] else "continue")


def _run_program(client: Client, options: Namespace) -> Output:
    programs.optimize_program(client.study(options.study), options)
    return _get_best(client, Namespace(study=options.study, fixed=[]))


def _get_best(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    best, recommendation = study.info()["best"], study.recommendation(arguments.parse_settings(study, options.fixed))
    return {"best": best, "recommendation": recommendation}, partial(views.print_recommendation, best, recommendation)


def _predict_outcomes(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    points = [{"params": arguments.parse_settings(study, options.settings)}] if options.settings else []
    points += [{"candidate": candidate} for candidate in options.candidate]
    if options.file:
        document = arguments.read_document(options.file)
        if document.keys() != {"points"} or not isinstance(document["points"], list):
            raise ValueError(f"{options.file}: expected one field, the list 'points', got {list(document)}")
        points += document["points"]
    if not points:
        raise ValueError("no point to predict; give NAME=VALUE for each parameter, --candidate or --file")
    predictions = study.predict_outcomes(points)
    return {"predictions": predictions}, partial(views.print_predictions, predictions)


def _get_effects(client: Client, options: Namespace) -> Output:
    effects = client.study(options.study).get_effects(options.outcome)
    return effects, partial(views.print_effects, effects)


def _get_gradient(client: Client, options: Namespace) -> Output:
    gradient = client.study(options.study).gradient(options.outcome)
    return gradient, partial(views.print_gradient, gradient)


def _get_progress(client: Client, options: Namespace) -> Output:
    progress = client.study(options.study).get_progress()
    return progress, partial(views.print_progress, progress)


def _correct_trial(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    fields = arguments.parse_result_fields(study, options) | arguments.omit_unset({"excluded": options.excluded})
    if not fields:
        raise ValueError("nothing to correct; give a result or a flag such as --set or --exclude")
    trial = study.correct(options.trial, **fields)
    return trial, partial(views.print_trials, [trial])


def _undo_tell(client: Client, options: Namespace) -> Output:
    trial = client.study(options.study).undo_tell(options.trial)
    return trial, partial(views.print_trials, [trial])


def _import_table(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    trial_options = {name: getattr(options, name) or None for name in ("dry_run", "outside_bounds", "trial_numbers")}
    if options.candidates and any(trial_options.values()):
        raise ValueError("--dry-run, --outside-bounds and --trial-numbers apply to results, not to --candidates")
    add_rows = study.add_candidates if options.candidates else study.add_trials
    try:
        reply = add_rows(options.file, duplicates=options.duplicates, sheet=options.sheet, **trial_options)
    except GrapeError as error:  # the server's advice names query parameters
        raise ValueError(_IMPORT_QUERY.sub(lambda match: "--" + match[1].replace("_", "-"), str(error))) from None
    return reply, partial(views.print_import, reply)


def _export_study(client: Client, options: Namespace) -> Output:
    study = client.study(options.study)
    if options.file is None:
        if options.json:
            return {"trials": study.trials()}, print
        return None, partial(sys.stdout.buffer.write, study.csv())
    match options.file.suffix.lower():
        case ".zip":
            content = study.archive()
        case ".json":
            content = json.dumps({"trials": study.trials()}).encode()
        case ".xlsx" | ".xls" | ".ods" | ".parquet" | ".tsv" as suffix:
            raise ValueError(f"{options.file}: cannot write {suffix}; use .csv, .json or .zip")
        case _:
            content = study.csv()
    options.file.write_bytes(content)
    return {"file": str(options.file)}, partial(print_line, f"Wrote {options.file}")


def _restore_study(client: Client, options: Namespace) -> Output:
    info = client.restore(options.file, options.name).info()
    return info, partial(views.print_studies, [info])


def _list_candidates(client: Client, options: Namespace) -> Output:
    candidates = client.study(options.study).list_candidates(options.limit)
    return {"candidates": candidates}, partial(views.print_records, candidates)


def _withdraw_candidates(client: Client, options: Namespace) -> Output:
    reply = client.study(options.study).withdraw(options.ids)
    return reply, partial(views.print_records, [reply])


_COMMANDS: dict[str, Callable[[Client, Namespace], Output]] = {
    "create": _create_study,
    "list": _list_studies_or_trials,
    "show": _show_study_or_trial,
    "edit": _edit_study,
    "delete": _delete_study,
    "ask": _ask_trials,
    "tell": _tell_result,
    "report": _report_value,
    "run": _run_program,
    "best": _get_best,
    "predict": _predict_outcomes,
    "effects": _get_effects,
    "gradient": _get_gradient,
    "progress": _get_progress,
    "correct": _correct_trial,
    "undo": _undo_tell,
    "import": _import_table,
    "export": _export_study,
    "restore": _restore_study,
    "candidates": _list_candidates,
    "withdraw": _withdraw_candidates,
}
