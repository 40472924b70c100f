"""One call of an objective, which may run in another process: its argument, its steps and its result."""

import math
import traceback
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any, SupportsFloat

from grape_client.replies import Json, Trial
from grape_client.transport import Connection

type Outcome = SupportsFloat | Mapping[str, SupportsFloat | None]
type StepOutcome = Outcome | tuple[int, Outcome]
type Objective = Callable[[Any], Outcome | Generator[StepOutcome, None, Outcome | None]]

MAX_NOTE_LENGTH = 2000


class RemoteError(Exception):
    """The formatted traceback of an exception that was raised in another process."""


@dataclass(frozen=True)
class Evaluation:
    """The result of one call of an objective.

    Attributes:
        fields: The fields of the tell, or None if the server pruned the trial and needs no tell.
        cause: The exception that made the trial fail, if any.
    """

    fields: Json | None
    cause: Exception | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Replace `cause` with its text, since an arbitrary exception may not survive pickling."""
        cause = self.cause and RemoteError("".join(traceback.format_exception(self.cause)))
        return Evaluation, (self.fields, cause)

    @property
    def failure_note(self) -> str | None:
        """Why the trial failed, or None if it did not."""
        return self.fields["note"] if self.fields and self.fields.get("status") == "failed" else None

    @classmethod
    def from_exception(cls, error: Exception) -> Evaluation:
        """Return a failed evaluation whose note names `error`."""
        return cls({"status": "failed", "note": sanitize_note(f"{type(error).__name__}: {error}")}, error)

    @classmethod
    def from_outcome(cls, outcome: Any) -> Evaluation:
        """Convert an objective's return value. An outcome that is NaN or None is unmeasured.

        Raises:
            TypeError: `outcome` is not numeric. That is a bug in the objective, and no property of the point.
        """
        is_named = isinstance(outcome, Mapping)
        try:
            named = outcome if is_named else {"value": float(outcome)}
            numbers = {name: math.nan if value is None else float(value) for name, value in named.items()}
        except TypeError, ValueError:
            message = f"the objective must return a number, or a number for each outcome by name, got {outcome!r:.200}"
            raise TypeError(message) from None
        measured = {name: value for name, value in numbers.items() if not math.isnan(value)}
        if not measured or not all(map(math.isfinite, measured.values())):
            note = f"the objective returned {numbers if is_named else numbers['value']}"
            return cls({"status": "failed", "note": sanitize_note(note)})
        return cls({"values": measured} if is_named else measured)


def sanitize_note(text: str) -> str:
    """Return `text` within `MAX_NOTE_LENGTH`, without the NULs and lone surrogates that the server refuses."""
    return text[:MAX_NOTE_LENGTH].replace("\0", "").encode(errors="replace").decode()


def get_objective_argument(trial: Trial) -> Any:
    """Return the trial's `params`, or in a pool the candidate's `data`, or its id if it has no data."""
    if trial["candidate"] is None:
        return trial["params"]
    return trial["candidate"] if trial["data"] is None else trial["data"]


def identify_trial(study_name: str, trial: Trial) -> Json:
    """Return the fields that name `trial` in a tell or a report."""
    return {"study": study_name, "trial": trial["trial"], "study_id": trial["study_id"]}


_get_worker_connection = cache(Connection)


class StepReporter:
    """Sends one trial's intermediate values. It can be pickled, and then connects from the receiving process."""

    def __init__(self, connection: Connection, identity: Json, max_steps: int | None) -> None:
        self._connection, self._identity, self._max_steps = connection, identity, max_steps
        self._step = 0
        self._last_outcome: Outcome | None = None

    def __getstate__(self) -> Json:
        connection = self._connection
        arguments = (connection.url, connection.token, connection.retry_timeout) if self._max_steps else None
        return vars(self) | {"_connection": arguments}

    def __setstate__(self, state: Json) -> None:
        vars(self).update(state, _connection=state["_connection"] and _get_worker_connection(*state["_connection"]))

    def report_step(self, item: StepOutcome) -> Evaluation | None:
        """Report the outcome of the next step, or a pair (step, outcome).

        Returns:
            The evaluation if it must end now, because it was pruned or its value is not finite. Otherwise None.
        """
        if not self._max_steps:
            raise TypeError("the objective yields intermediate values, but the study has no max_steps")
        self._step, self._last_outcome = item if isinstance(item, tuple) else (self._step + 1, item)
        evaluation = Evaluation.from_outcome(self._last_outcome)
        if evaluation.failure_note:
            return evaluation
        if self._step == self._max_steps:  # the tell gives the value at the last step
            return None
        reply = self._connection.post("/report", self._identity | {"step": self._step} | (evaluation.fields or {}))
        return Evaluation(None) if reply["stop"] else None

    def get_final_evaluation(self, outcome: Outcome | None = None) -> Evaluation:
        """Return the evaluation of a generator that ended with `outcome`, or else with its last yielded one."""
        return Evaluation.from_outcome(self._last_outcome if outcome is None else outcome)


def evaluate_objective(
    objective: Objective, argument: Any, reporter: StepReporter, failure_type: type[Exception] = Exception
) -> Evaluation:
    """Call `objective(argument)`, and drive it step by step if it is a generator.

    An exception of `failure_type` from the objective makes a failed evaluation. Any other one propagates.
    """
    try:
        result = objective(argument)
    except failure_type as error:
        return Evaluation.from_exception(error)
    if not isinstance(result, Generator):
        return Evaluation.from_outcome(result)
    with closing(result):
        while True:
            try:
                item = next(result)
            except StopIteration as stop:
                return reporter.get_final_evaluation(stop.value)
            except failure_type as error:
                return Evaluation.from_exception(error)
            if evaluation := reporter.report_step(item):
                return evaluation
