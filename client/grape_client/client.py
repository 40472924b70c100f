"""The blocking client: a method for each route of the HTTP API."""

import itertools
import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote
lazy from concurrent.futures import ThreadPoolExecutor

lazy import pandas as pd
lazy import plotly.graph_objects as go

from grape_client import replies, runner, tables
from grape_client.evaluation import (
    Evaluation,
    Objective,
    Outcome,
    StepReporter,
    evaluate_objective,
    get_objective_argument,
)
from grape_client.replies import Json, Trial
from grape_client.transport import ZIP_TYPE, Connection, Upload, encode_json
lazy from grape_client import plots

MAX_PAGE_SIZE = 1000
MAX_POINTS_PER_PREDICTION = 1000

logger = logging.getLogger("grape_client")


class TrialFilters(TypedDict, total=False):
    """Further options of `Study.trials`. `search` is part of a note or of a candidate's id."""

    search: str | None
    feasible: bool | None
    excluded: bool | None
    awaiting: bool | None
    reverse: bool | None


def _evaluate_trial(objective: Objective, trial: Trial, reporter: StepReporter) -> Evaluation:
    return evaluate_objective(objective, get_objective_argument(trial), reporter)


def _get_trial_number(trial: Trial | int) -> int:
    return trial["trial"] if isinstance(trial, Mapping) else trial


def _create_value_fields(value: Outcome | None) -> Json:
    return {} if value is None else {"values" if isinstance(value, Mapping) else "value": value}


class Study:
    """A handle on one study, from `Client.create_study` or `Client.study`.

    Extra keyword arguments of a method become fields of its HTTP request. Every method raises `GrapeError` if the
    server refuses the request or cannot be reached.
    """

    def __init__(self, connection: Connection, name: str, study_id: str | None = None) -> None:
        self.connection, self.name, self.path = connection, name, f"/studies/{quote(name, safe='')}"
        self._study_id = study_id
        self._study_ids_by_trial: dict[int, str] = {}

    def __repr__(self) -> str:
        return f"<Study {self.name!r} at {self.connection.display_url}>"

    def ask(self, /, count: int = 1, **fields: Any) -> replies.AskedTrials:
        """Return `count` trials to evaluate. `fields` may hold `fixed`, `current_params` and `lease_seconds`.

        The list is shorter, perhaps empty, if the budget is used up, the study is paused or no safe point is known.
        Its attributes `done` and `reason` say which.
        """
        asked = replies.AskedTrials(self.connection.post("/ask", {"study": self.name, "count": count} | fields))
        if not asked and not asked.done:
            logger.warning("Study '%s' gave no trial: %s", self.name, asked.reason)
        self._remember_study_ids(asked)
        return asked

    def tell(self, /, trial: Trial | int | None = None, value: Outcome | None = None, **fields: Any) -> Trial:
        """Record a result, and return the trial as it is stored.

        Args:
            trial: A trial or its number. None records a point that nobody asked for, given as `params` or `x`.
            value: A number, or a dictionary with some or all of the outcomes.
            **fields: Such as `sem`, `status`, `params`, `note` and `data`.
        """
        reply = self.connection.post("/tell", self._identify_trial(trial) | _create_value_fields(value) | fields)
        self._remember_study_ids(reply.get("trials", []))
        told: Trial = reply
        return told

    def report_value(
        self, /, trial: Trial | int, step: int, value: Outcome | None = None, **fields: Any
    ) -> replies.Reported:
        """Report the intermediate `value` of `trial` at `step`, from 1 to the study's `max_steps`.

        If the reply's `stop` is true, the trial has ended as pruned and needs no tell.
        """
        body = self._identify_trial(trial) | {"step": step} | _create_value_fields(value) | fields
        reply: replies.Reported = self.connection.post("/report", body)
        return reply

    def optimize(
        self,
        objective: Objective,
        trials: int | None = None,
        *,
        jobs: int | None = None,
        executor: Executor | None = None,
        progress: bool = False,
        stop_when_recommended: bool = False,
    ) -> replies.Recommendation:
        """Ask, evaluate and tell until the study is done, and return the recommendation.

        An exception or a NaN from the objective makes a failed trial. Ctrl-C, SIGTERM and SIGHUP abandon the
        unfinished trials.

        Args:
            objective: Takes the params, or a candidate's data. Returns a number, or a number for each outcome by name.
                In a study with `max_steps` it may be a generator that yields such a result, or a pair (step, result),
                for each step. The generator is closed when its trial is pruned.
            trials: The most trials to evaluate in this call.
            jobs: Evaluations at a time. The default is 1, or the size of `executor`.
            executor: Runs the evaluations. Without it they run in this thread, or in threads if `jobs` exceeds 1.
            progress: Whether to show a progress bar with the best value.
            stop_when_recommended: Whether to end once the recommendation's `stop.recommended` is true.

        Raises:
            ObjectiveError: The objective failed repeatedly in the same way before any success.
        """
        if jobs is None:
            jobs = 1 if executor is None else runner.get_worker_count(executor)
        runner.validate_job_count(jobs)
        evaluate = partial(_evaluate_trial, objective)
        loop = runner.TrialLoop(self, trials, progress=progress, stop_when_recommended=stop_when_recommended)
        if executor is not None:
            runner.run_on_executor(loop, evaluate, executor, jobs)
        elif jobs == 1:
            runner.run_sequentially(loop, evaluate)
        else:
            threads = ThreadPoolExecutor(jobs, "grape_client objective")
            try:
                runner.run_on_executor(loop, evaluate, threads, jobs)
            finally:
                threads.shutdown(wait=False)
        return self.recommendation()

    def info(self) -> replies.StudyInfo:
        """Return the definition, the counts by status and the best trial."""
        reply: replies.StudyInfo = self.connection.get(self.path)
        self._study_id = self._study_id or reply["study_id"]
        return reply

    def recommendation(self, fixed: Mapping[str, Any] | None = None) -> replies.Recommendation:
        """Return the setting to use, among those that have the `fixed` values."""
        query = encode_json(fixed) if fixed else None
        reply: replies.Recommendation = self.connection.get(f"{self.path}/recommendation", fixed=query)
        return reply

    def predict_outcomes(self, points: tables.Points) -> list[replies.Prediction]:
        """Return a prediction for each of `points`, in order.

        Args:
            points: A DataFrame with a column for each parameter, an array of shape (point_count, dim) with rows like
                `x`, or a list of params, trials, candidate ids or the API's points. One dictionary is one point.
        """
        items: Any = [points] if isinstance(points, Mapping | str) else points
        if tables.is_dataframe(items):
            rows = tables.convert_dataframe_to_points(items, self.info())
        else:
            rows = list(map(tables.convert_to_point, items))
        predictions: list[replies.Prediction] = []
        for batch in itertools.batched(rows, MAX_POINTS_PER_PREDICTION, strict=False):
            reply = self.connection.post(f"{self.path}/predict", {"points": batch})
            if reply["reason"] and not predictions:
                logger.warning("%s", reply["reason"])
            predictions += reply["predictions"]
        return predictions

    def get_effects(self, outcome: str | None = None) -> replies.Effects:
        """Return each parameter's importance and curve for `outcome`, by default the first objective."""
        reply: replies.Effects = self.connection.get(f"{self.path}/effects", outcome=outcome)
        return reply

    def gradient(self, outcome: str | None = None) -> replies.Gradient:
        """Return the slopes of `outcome`, by default the first objective, at the recommendation."""
        reply: replies.Gradient = self.connection.get(f"{self.path}/gradient", outcome=outcome)
        return reply

    def get_progress(self) -> replies.Progress:
        """Return the results in order, with the best value so far or the hypervolume."""
        reply: replies.Progress = self.connection.get(f"{self.path}/progress")
        return reply

    def trials(
        self,
        /,
        status: replies.Status | None = None,
        *,
        sort: str | None = None,
        limit: int | None = None,
        **filters: Unpack[TrialFilters],
    ) -> list[Trial]:
        """Return at most `limit` trials that have `status` and match `filters`.

        They are oldest first, unless `sort` is "value" (best first), "values.<outcome>" or "params.<name>".
        """
        if unknown := filters.keys() - TrialFilters.__optional_keys__:
            raise TypeError(f"unknown filters {sorted(unknown)}; expected {sorted(TrialFilters.__optional_keys__)}")
        return self._list_pages("trials", limit, status=status, sort=sort, **filters)

    def get_trial(self, trial: Trial | int) -> Trial:
        """Return the stored state of `trial`, with its history."""
        reply: Trial = self.connection.get(f"{self.path}/trials/{_get_trial_number(trial)}")
        return reply

    def to_dataframe(self, status: replies.Status | None = None, *, sort: str | None = None) -> pd.DataFrame:
        """Return `trials(status, sort=sort)` with a column for each parameter and outcome. It needs pandas."""
        return tables.create_dataframe(self.trials(status, sort=sort), self.info())

    def plot_history(self) -> go.Figure:
        """Plot the results and the best value so far, or the hypervolume. It needs Plotly."""
        return plots.plot_history(self.get_progress())

    def plot_effects(self, outcome: str | None = None, *, max_parameters: int = 9) -> go.Figure:
        """Plot `outcome` against each of the `max_parameters` most important parameters. It needs Plotly."""
        return plots.plot_effects(self.get_effects(outcome), self.info(), max_parameters)

    def plot_front(self) -> go.Figure:
        """Plot several objectives against each other, with the Pareto front marked. It needs Plotly."""
        return plots.plot_front(self.get_progress(), {trial["trial"] for trial in self.recommendation()["front"] or []})

    def add_trials(self, /, table: tables.Table, values: Any = None, **options: Any) -> replies.Imported:
        """Import results, all or none.

        Args:
            table: Rows like tells, a DataFrame, the path of a CSV, .xlsx or JSON file, or an array of shape
                (row_count, dim) with rows like `x`.
            values: For an array, the outcomes in the order of declaration, of shape (row_count,) or (row_count,
                outcome_count). Without it, they are the array's last columns.
            **options: The route's query parameters, such as `dry_run` and `outside_bounds`.
        """
        if values is not None and tables.is_dataframe(table):
            raise TypeError("values: applies only to an array; add the outcomes to the DataFrame as columns")
        if values is not None or tables.is_array(table):
            table = tables.convert_array_to_trials(table, values, self.info())
        body = tables.encode_table("trials", table)
        reply: replies.Imported = self.connection.post(f"{self.path}/trials", body, **options)
        return reply

    def add_candidates(self, /, table: tables.Table, **options: Any) -> replies.Added:
        """Add candidates to the pool, all or none.

        Args:
            table: Rows with `id`, `vector` and `data`, a DataFrame, the path of a CSV, .xlsx, JSON or .npy file, or an
                array of shape (candidate_count, dim).
            **options: The route's query parameters.
        """
        body = tables.encode_vectors(table) if tables.is_array(table) else tables.encode_table("candidates", table)
        reply: replies.Added = self.connection.post(f"{self.path}/candidates", body, **options)
        return reply

    def list_candidates(self, limit: int | None = None) -> list[replies.Candidate]:
        """Return the first `limit` candidates of the pool, without their vectors."""
        return self._list_pages("candidates", limit)

    def withdraw(self, ids: Iterable[str] | str) -> replies.Withdrawn:
        """Stop the candidates with `ids` from being asked for. Their results stay."""
        body = {"ids": [ids] if isinstance(ids, str) else list(ids)}
        reply: replies.Withdrawn = self.connection.post(f"{self.path}/candidates/withdraw", body)
        return reply

    def correct(self, /, trial: Trial | int, **fields: Any) -> Trial:
        """Change `fields` of `trial`, such as `value`, `params` or `excluded`. Its history keeps the old version."""
        body = {"study_id": self._get_study_id(trial)} | fields
        reply: Trial = self.connection.post(f"{self.path}/trials/{_get_trial_number(trial)}", body)
        return reply

    def undo_tell(self, trial: Trial | int) -> Trial:
        """Make `trial` pending again. Given the reply of its tell, this is refused if the trial has changed since."""
        told = trial if isinstance(trial, Mapping) else self.get_trial(trial)
        body = {"revision": told["revision"], "study_id": self._get_study_id(trial)}
        reply: Trial = self.connection.post(f"{self.path}/trials/{told['trial']}/undo", body)
        return reply

    def edit(self, /, **fields: Any) -> replies.StudyInfo:
        """Change `parameters`, `outcomes`, `constraints`, `forbidden`, `budget` or `paused`. No trial is lost."""
        reply: replies.StudyInfo = self.connection.post(self.path, fields)
        return reply

    def csv(self) -> bytes:
        """Return every trial as a CSV file."""
        return self.connection.send("GET", f"{self.path}/trials.csv").content

    def archive(self) -> bytes:
        """Return the whole study as a ZIP file, for `Client.restore`."""
        return self.connection.send("GET", f"{self.path}/export").content

    def delete(self) -> None:
        """Remove the study and all of its trials."""
        self.connection.send("DELETE", self.path)

    def _remember_study_ids(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self._study_id = self._study_ids_by_trial[trial["trial"]] = trial["study_id"]

    def _get_study_id(self, trial: Trial | int | None) -> str:
        """Return the id of the study that `trial` came from, so that a study that was created since refuses it."""
        study_id = trial.get("study_id") if isinstance(trial, Mapping) else None
        if trial is not None:
            study_id = study_id or self._study_ids_by_trial.get(_get_trial_number(trial))
        return study_id or self._study_id or self.info()["study_id"]

    def _identify_trial(self, trial: Trial | int | None) -> Json:
        number = None if trial is None else _get_trial_number(trial)
        return {"study": self.name, "trial": number, "study_id": self._get_study_id(trial)}

    def _list_pages(self, resource: str, limit: int | None, **query: Any) -> list[Any]:
        items: list[Any] = []
        cursor, page_size = None, limit if limit and limit < MAX_PAGE_SIZE else None
        while limit is None or len(items) < limit:
            page = self.connection.get(f"{self.path}/{resource}", cursor=cursor, limit=page_size, **query)
            items += page[resource]
            if (cursor := page["next"]) is None:
                break
        return items[:limit]


class Client:
    """A thread-safe client.

    Args:
        url: A server's address, or a database URL such as "sqlite:///studies.db", which needs no server. The default
            is $GRAPE_URL, or else a server on this machine.
        token: A bearer token. The default is $GRAPE_TOKEN.
        patience: The retry timeout, in seconds, of a request that gets no reply or meets an overload.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 600) -> None:
        self.connection = Connection(url, token, patience)

    def __repr__(self) -> str:
        return f"<Client of {self.connection.display_url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def create_study(self, name: str, **definition: Any) -> Study:
        """Create the study `name` from the fields of `definition`, or open it if it exists with that definition."""
        return self._open_study(self.connection.post("/studies", {"name": name} | definition))

    def study(self, name: str) -> Study:
        """Return a handle on the existing study `name`. It sends no request."""
        return Study(self.connection, name)

    def studies(self) -> list[replies.StudyInfo]:
        """Return every study that the token may read."""
        return list(self.connection.get("/studies")["studies"])

    def restore(self, archive: str | PathLike[str] | bytes, name: str | None = None) -> Study:
        """Load a study from `archive`, a ZIP file's path or content, under `name` or its own name."""
        upload = Upload(archive if isinstance(archive, bytes) else Path(archive), ZIP_TYPE)
        return self._open_study(self.connection.post("/restore", upload, name=name))

    def close(self) -> None:
        """Release the network connections or the database."""
        self.connection.http.close()

    def _open_study(self, info: replies.StudyInfo) -> Study:
        return Study(self.connection, info["name"], info["study_id"])
