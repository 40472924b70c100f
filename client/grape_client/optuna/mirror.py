"""The GRAPE study that mirrors an Optuna study. Idempotency keys keep it consistent when many processes feed it."""

import hashlib
import itertools
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from optuna.trial import FrozenTrial, TrialState

from grape_client.client import Client
from grape_client.errors import GrapeError
from grape_client.optuna.space import Space, create_label
from grape_client.replies import Json, Trial
from grape_client.transport import encode_json

MAX_OBJECTIVES = 4
MAX_OUTCOMES = 16
MAX_STEPS = 200  # longer curves are thinned, which saves requests
MAX_TRIALS_PER_IMPORT = 500

ASK_ATTRIBUTE = "grape:ask"  # a trial's system attribute: its GRAPE trial
_SOURCE_FIELD = "optuna_trial"  # in a GRAPE trial's data
_WORST_CONSTRAINT = "worst constraint"


@dataclass(frozen=True)
class Problem:
    """What a mirror's definition depends on. When it changes, a new mirror starts from all of the results.

    Attributes:
        space: The parameters.
        directions: "minimize" or "maximize" for each objective.
        constraints: The keys of Optuna's constraints, each of which is met at 0 or below.
        step_count: The largest intermediate step of a complete trial plus 1, or 0 if there is none.
    """

    space: Space
    directions: tuple[str, ...]
    constraints: tuple[str, ...]
    step_count: int

    @property
    def max_steps(self) -> int | None:
        """The study's `max_steps`."""
        return min(self.step_count, MAX_STEPS) if self.step_count > 1 else None

    def convert_step(self, step: int) -> int | None:
        """Return GRAPE's step for Optuna's `step`, or None from the last step on, whose value the tell gives."""
        if self.max_steps is None:
            return None
        converted = step * self.max_steps // self.step_count + 1
        return converted if converted < self.max_steps else None

    def get_constraint_labels(self) -> dict[str, str]:
        """Return the outcome of each constraint. If there are too many, all share one, which holds the worst."""
        if len(self.directions) + len(self.constraints) > MAX_OUTCOMES:
            return dict.fromkeys(self.constraints, _WORST_CONSTRAINT)
        return {key: f"constraint {create_label(key, index)}" for index, key in enumerate(self.constraints)}

    def create_definition(self) -> Json:
        """Return the fields of the study on the server."""
        outcomes: list[Json] = [{"name": f"objective {i}", "direction": each} for i, each in enumerate(self.directions)]
        outcomes += [{"name": label, "max": 0} for label in dict.fromkeys(self.get_constraint_labels().values())]
        definition: Json = {"parameters": self.space.create_definition(), "outcomes": outcomes}
        return definition | ({"max_steps": self.max_steps} if self.max_steps else {})

    def encode_result(self, trial: FrozenTrial) -> Json:
        """Return the status and values of the finished `trial`."""
        has_finite_curve = all(map(math.isfinite, trial.intermediate_values.values())) and self.encode_reports(trial)
        if trial.state == TrialState.PRUNED and has_finite_curve:
            return {"status": "pruned"}
        constraints, labels = trial.constraints, self.get_constraint_labels()
        is_finite = all(map(math.isfinite, trial.values or [math.nan])) and math.inf not in constraints.values()
        if trial.state != TrialState.COMPLETE or not is_finite:
            return {"status": "failed"}
        values = {f"objective {index}": value for index, value in enumerate(trial.values)}
        for key in sorted(constraints.keys() & labels.keys(), key=constraints.__getitem__):
            if math.isfinite(constraints[key]):
                values[labels[key]] = constraints[key]
        return {"values": values}

    def encode_reports(self, trial: FrozenTrial) -> dict[int, float]:
        """Return the finite intermediate values of `trial`, by GRAPE's step."""
        reports: dict[int, float] = {}
        for step, value in sorted(trial.intermediate_values.items()):
            if (converted := self.convert_step(step)) and math.isfinite(value):
                reports.setdefault(converted, value)
        return reports


def get_ask_record(trial_number: int, system_attrs: Json) -> Json | None:
    """Return the record of a trial's ask. A heartbeat retry inherits another trial's record, which does not count."""
    record: Json | None = system_attrs.get(ASK_ATTRIBUTE)
    return record if record and record["optuna_trial"] == trial_number else None


def _identify_source(trial: FrozenTrial) -> str:
    """Copies of an Optuna study share a mirror, so the number alone is not unique."""
    return f"{trial.number} {trial.datetime_start and trial.datetime_start.isoformat(timespec='seconds')}"


class Mirror:
    """A study on the server for one `Problem`. Calls that send finished trials must not overlap.

    Args:
        client: The client.
        source_name: The Optuna study's name.
        source_id: Distinguishes Optuna studies of the same name.
        problem: The definition.
        seed: The study's seed.
    """

    def __init__(self, client: Client, source_name: str, source_id: str, problem: Problem, seed: int) -> None:
        self.problem = problem
        definition = problem.create_definition() | {"seed": seed}
        relative = [parameter.is_relative for parameter in problem.space.parameters.values()]
        identity = encode_json([source_name, source_id, definition, relative, problem.step_count])
        prefix = re.sub(r"[^\w.-]", "_", source_name, flags=re.ASCII)[:150]
        self.study = client.create_study(
            f"optuna {prefix} {hashlib.sha256(identity.encode()).hexdigest()[:10]}", **definition
        )
        self._sent_sources: set[str] | None = None
        self._last_steps: dict[int, int] = {}  # the last reported step of each GRAPE trial

    def send_trials(self, trials: Sequence[FrozenTrial]) -> None:
        """Send those of the finished `trials` that the server lacks. A new mirror gets them in bulk."""
        if self._sent_sources is None:
            if trials and not any(self.study.info()["counts"].values()):
                for index, batch in enumerate(itertools.batched(trials, MAX_TRIALS_PER_IMPORT, strict=False)):
                    self._import_trials(batch, f"history {index}")
            stored = [trial["data"] for trial in self.study.trials() if isinstance(trial["data"], dict)]
            self._sent_sources = {data[_SOURCE_FIELD] for data in stored if _SOURCE_FIELD in data}
        for trial in trials:
            self.send_trial(trial)

    def send_trial(self, trial: FrozenTrial) -> None:
        """Send the finished `trial`, unless it was sent before."""
        source = _identify_source(trial)
        if self._sent_sources is None or source in self._sent_sources:
            return
        record = get_ask_record(trial.number, trial.system_attrs)
        if record is None or record["study"] != self.study.name or not self._end_asked_trial(trial, record):
            self._import_trials([trial], f"import {source}")
        self._sent_sources.add(source)

    def ask_trial(self, fixed: Json) -> Trial | None:
        """Return a trial that has the `fixed` values if the server accepts them, or None if no point is left."""
        try:
            return next(iter(self.study.ask(fixed=fixed)), None)
        except GrapeError as error:
            if not fixed or error.code != "invalid_input":
                raise
        return self.ask_trial({})

    def report_values(self, trial: FrozenTrial, record: Json) -> bool:
        """Send the new intermediate values of the running `trial`, and return whether the server has pruned it."""
        number = record["trial"]
        for step, value in self.problem.encode_reports(trial).items():
            if step > self._last_steps.setdefault(number, 0):
                if self.study.report_value(number, step, value, study_id=record["study_id"])["stop"]:
                    return True
                self._last_steps[number] = step
        return False

    def _end_asked_trial(self, trial: FrozenTrial, record: Json) -> bool:
        """End the GRAPE trial of `record`. Return False if it cannot take the result, as outside the bounds."""
        identity = {"trial": record["trial"], "study_id": record["study_id"]}
        row = identity | self._encode_row(trial, record["x"])
        try:
            if "reports" in row and record["trial"] not in self._last_steps:
                self.study.add_trials([row], duplicates="add")  # unlike a tell, this carries the whole curve
            else:
                self.study.tell(**{name: value for name, value in row.items() if name != "reports"})
        except GrapeError as error:
            if error.code == "invalid_input":
                with suppress(GrapeError):
                    self.study.tell(**identity, status="abandoned")
            elif error.code not in {"already_told", "study_replaced"}:
                raise
            return error.code == "already_told"
        return True

    def _import_trials(self, trials: Sequence[FrozenTrial], key: str) -> None:
        rows = [self._encode_row(trial) for trial in trials if trial.params]
        if not rows:
            return
        try:
            body = {"trials": rows, "key": key}
            self.study.connection.post(f"{self.study.path}/trials", body, outside_bounds=True, duplicates="add")
        except GrapeError as error:
            if error.code != "key_reused":  # another process has sent them
                raise

    def _encode_row(self, trial: FrozenTrial, asked_x: Sequence[float | None] | None = None) -> Json:
        row: Json = {
            "x": self.problem.space.encode_trial(trial, asked_x),
            "data": {_SOURCE_FIELD: _identify_source(trial)},
        }
        reports = [{"step": step, "value": value} for step, value in self.problem.encode_reports(trial).items()]
        return row | self.problem.encode_result(trial) | ({"reports": reports} if reports else {})
