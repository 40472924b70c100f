"""`grape run`: a program as the objective. Its arguments never pass through a shell."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from argparse import Namespace
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from grape_client import runner, tables
from grape_client.client import Study
from grape_client.evaluation import Evaluation, Outcome, StepReporter, evaluate_objective
from grape_client.replies import Json, Trial

POLL_INTERVAL_SECONDS = 0.05
MAX_LINE_BYTES = 2**16

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_LAST_NUMBER = re.compile(rf"(?:.*[\s:=])?({_NUMBER})", re.IGNORECASE)
_STEP_LINE = re.compile(rf"step[\s:=]+(\d+)(?:\D.*)?[\s:=]({_NUMBER})", re.IGNORECASE)
_OPTION = re.compile(r"--?[a-z][\w.-]*", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(?:[-+]*[\w.-]+=|-[a-z])\{[^{}]+\}", re.IGNORECASE)


class ProgramError(Exception):
    """One run of the program gave no result."""


def collect_placeholders(trial: Trial) -> Json:
    """Return the value of each placeholder for `trial`."""
    if trial["candidate"] is not None:
        fields = trial["data"] if isinstance(trial["data"], dict) else {}
        return {"trial": trial["trial"], "candidate": trial["candidate"], "data": trial["data"]} | fields
    params = trial["params"]
    return {"trial": trial["trial"], "params": params} | params | tables.flatten_params(params)


def _format_argument(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_format_argument, value))
    return value if isinstance(value, str) else json.dumps(value)


def build_arguments(template: Sequence[str], values: Mapping[str, Any], declared: Collection[str] = ()) -> list[str]:
    """Replace the placeholders in `template` with `values`.

    A block that is a whole argument becomes an argument for each entry. A name in `declared` that `values` lacks is an
    inactive parameter: its option is omitted, in the forms `--name {p}` and `name={p}`, and elsewhere it is empty.
    """

    def replace_placeholder(match: re.Match[str]) -> str:
        name = match[1]
        if name is not None and name not in values and name not in declared:
            raise ValueError(f"{match[0]} is none of {list(values)[:12]}; for braces themselves, write {{{{ and }}}}")
        return match[0][0] if name is None else _format_argument(values.get(name, ""))

    arguments: list[str] = []
    for previous, word in zip(["", *template], template, strict=False):
        name = word[word.find("{") + 1 : -1]
        is_whole, is_inactive = word == f"{{{name}}}", name in declared and name not in values
        if is_inactive and is_whole and _OPTION.fullmatch(previous):
            arguments.pop()
        elif is_whole and isinstance(values.get(name), list):
            arguments += map(_format_argument, values[name])
        elif not (is_inactive and _ASSIGNMENT.fullmatch(word)):
            arguments.append(_PLACEHOLDER.sub(replace_placeholder, word))
    return arguments


def _parse_object(line: str) -> dict[str, float | None] | None:
    with suppress(ValueError, TypeError):
        if line.startswith("{"):
            return {name: None if value is None else float(value) for name, value in json.loads(line).items()}
    return None


def parse_outcome(line: str) -> Outcome:
    """Return the number that ends `line`, or its JSON object of outcomes."""
    if (outcomes := _parse_object(line)) is not None:
        return outcomes
    if match := _LAST_NUMBER.fullmatch(line):
        return float(match[1])
    raise ProgramError(f"the last line of output does not end in a number: {line[-200:]!r}")


def parse_step(line: str) -> tuple[int, Outcome] | None:
    """Return the step and outcome of a line like `step 3: 0.61` or `{"step": 3, "loss": 0.61}`, or else None."""
    outcomes = _parse_object(line) or {}
    if (step := outcomes.pop("step", None)) is not None and step.is_integer() and outcomes:
        return int(step), outcomes
    match = _STEP_LINE.fullmatch(line)
    return (int(match[1]), float(match[2])) if match else None


def _read_last_line(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - MAX_LINE_BYTES, 0))
        return "".join(file.read().decode(errors="replace").strip().splitlines()[-1:]).strip()


def _read_new_lines(file: IO[bytes], *, is_complete: bool) -> Iterator[str]:
    """Yield the lines that were appended to `file`. An unterminated one stays unread unless `is_complete`."""
    while line := file.readline(MAX_LINE_BYTES):
        if not (is_complete or line.endswith(b"\n") or len(line) == MAX_LINE_BYTES):
            file.seek(-len(line), os.SEEK_CUR)
            return
        yield line.decode(errors="replace").strip()


@contextmanager
def _start_process(arguments: Sequence[str], output_path: Path, error_path: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Start the program in its own session, so that killing it also kills the processes that it started."""
    environment = {"PYTHONUNBUFFERED": "1"} | dict(os.environ)
    with output_path.open("wb") as output, error_path.open("wb") as errors:
        process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment, start_new_session=True
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
            process.wait()


@dataclass(frozen=True)
class Program:
    """A command line as an objective.

    Attributes:
        template: The arguments, with placeholders.
        declared: The names and labels of all of the study's parameters.
        timeout: Seconds after which a run is killed and fails, or None.
        reports_steps: Whether lines of output may be intermediate values.
        cancelled: Setting it kills every run.
    """

    template: Sequence[str]
    declared: Collection[str]
    timeout: float | None
    reports_steps: bool
    cancelled: threading.Event = field(default_factory=threading.Event)

    def evaluate_trial(self, trial: Trial, reporter: StepReporter) -> Evaluation:
        """Run the program for `trial`. A wrong placeholder or a missing program raises, since it fails everywhere."""
        arguments = build_arguments(self.template, collect_placeholders(trial), self.declared)
        return evaluate_objective(self._run_process, arguments, reporter, ProgramError)

    def _run_process(self, arguments: Sequence[str]) -> Generator[tuple[int, Outcome], None, Outcome | None]:
        with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            output_path, error_path = Path(directory, "stdout"), Path(directory, "stderr")
            last_step = None
            with _start_process(arguments, output_path, error_path) as process, output_path.open("rb") as output:
                for has_exited in self._poll_process(process):
                    lines = _read_new_lines(output, is_complete=has_exited) if self.reports_steps else ()
                    for last_step in filter(None, map(parse_step, lines)):
                        yield last_step
            if process.returncode:
                message = _read_last_line(error_path) or _read_last_line(output_path)
                raise ProgramError(f"the program exited with status {process.returncode}: {message[-500:]!r}")
            last_line = _read_last_line(output_path)
        # After step lines, the last of them is the result, unless the output ends with a result of its own.
        if last_step and (parse_step(last_line) or not (_parse_object(last_line) or _LAST_NUMBER.fullmatch(last_line))):
            return None
        return parse_outcome(last_line)

    def _poll_process(self, process: subprocess.Popen[bytes]) -> Iterator[bool]:
        """Yield whether `process` has exited, at each poll interval and once after its exit."""
        started_at = time.monotonic()
        while process.returncode is None:
            if self.cancelled.is_set():
                raise CancelledError
            if self.timeout and time.monotonic() - started_at > self.timeout and process.poll() is None:
                raise ProgramError(f"the program ran longer than the timeout of {self.timeout:g} s")
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_INTERVAL_SECONDS)
            if process.returncode is None:
                yield False
        yield True


def optimize_program(study: Study, options: Namespace) -> None:
    """Run `options.program` for each trial of `study`."""
    info = study.info()
    declared = {*tables.list_parameter_labels(info), *(parameter["name"] for parameter in info["parameters"])}
    program = Program(options.program, declared, options.timeout, reports_steps=bool(info["max_steps"]))
    with runner.raise_on_termination(), ThreadPoolExecutor(options.jobs, "grape_client program") as executor:
        try:
            stop = options.stop_when_recommended
            loop = runner.TrialLoop(study, options.trials, progress=not options.json, stop_when_recommended=stop)
            runner.run_on_executor(loop, program.evaluate_trial, executor, options.jobs)
        finally:
            program.cancelled.set()
