"""The part of an ask that the search and the fallback share. This module imports no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grape_core.space import Array, WorkLimits
from grape_core.space.sampling import VisitedPoints
from service.domain.feasibility import report_work_limit
from service.fields import Stage
from service.workers.ask_space import AskSpace, Params, create_ask_space, find_rig_position
from service.workers.snapshot import Plan, PlannedPoint, Snapshot

NO_SAFE_POINT = (
    "no safe point is known; tell or import a result that meets the safe limits, or wait for the pending results"
)
NO_FURTHER_SAFE_POINT = "no further point is known to be safe; tell the pending results, then ask again"


@dataclass(frozen=True)
class Ask:
    """A request for `count` trials, of which the budget allows `allowed_count`, at least 1."""

    snapshot: Snapshot
    space: AskSpace
    count: int
    allowed_count: int

    def create_plan(
        self, points: Array, stages: Sequence[Stage], rows: Sequence[int] = (), wait_reason: str | None = None
    ) -> Plan:
        """Return the plan of `points` (m, d). Too few mean an exhausted space, unless there is a `wait_reason`."""
        planned = list(zip(self.space.decode_points(points, rows), stages, strict=True))
        if len(planned) == self.allowed_count:
            return _create_full_plan(self.snapshot, self.count, planned)
        study = self.snapshot.study
        return Plan(study.id, study.version, planned, not wait_reason, wait_reason or self.space.exhausted_reason)

    def create_visited_points(self) -> VisitedPoints:
        """Return the points that must not be asked for again."""
        history = self.snapshot.history
        return VisitedPoints.from_points(history.points[history.visited_numbers])


def plan_trials(
    snapshot: Snapshot,
    count: int,
    fixed: Params,
    current_params: Params | None,
    plan_points: Callable[[Ask], Plan],
    work_limits: WorkLimits,
) -> Plan:
    """Return the plan of an ask. `plan_points` is called unless the budget, the space or safety decides it."""
    position = find_rig_position(snapshot, current_params)
    if allowed_count := snapshot.limit_count(count):
        with report_work_limit("loosen the constraints, or tell a feasible point of your own"):
            ask = Ask(snapshot, create_ask_space(snapshot, fixed, position, work_limits), count, allowed_count)
            plan = _plan_without_search(ask) or plan_points(ask)
    else:
        plan = _create_full_plan(snapshot, count, [])
    return replace(plan, position=position) if current_params else plan


def _create_full_plan(snapshot: Snapshot, count: int, points: list[PlannedPoint]) -> Plan:
    """Return the plan of as many `points` as the budget and the pause allow."""
    study, reason = snapshot.study, None
    if study.paused:
        reason = 'the study is paused; send it {"paused": false} to go on'
    elif len(points) < count:
        reason = f"the budget of {study.definition.budget} trials is used up"
    return Plan(study.id, study.version, points, bool(reason) and not study.paused, reason)


def _plan_without_search(ask: Ask) -> Plan | None:
    snapshot, space = ask.snapshot, ask.space.search_space
    if space.is_exhausted:
        return ask.create_plan(np.zeros((0, space.dim)), [])
    if snapshot.study.definition.outcome_set.safe_columns and not len(snapshot.history.find_safe_numbers()):
        return _plan_safe_start(ask)
    if not space.dim:  # all parameters are constants
        stages: list[Stage] = [] if len(snapshot.history.visited_numbers) else ["start"]
        return ask.create_plan(np.zeros((len(stages), 0)), stages)
    return None


def _plan_safe_start(ask: Ask) -> Plan:
    """Ask for `start` alone, once: it is the only point that the user has declared safe."""
    history, space = ask.snapshot.history, ask.space.search_space
    start = ask.space.find_declared_start(ask.snapshot)
    if start is None or start in VisitedPoints.from_points(history.points[history.tried_numbers]):
        return ask.create_plan(np.zeros((0, space.dim)), [], wait_reason=NO_SAFE_POINT)
    return ask.create_plan(start[None], ["start"], space.advance_to(start).selected_rows, NO_FURTHER_SAFE_POINT)
