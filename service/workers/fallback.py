"""Points for an ask that no worker answered in time. They need no model and little work, so the server chooses them."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from grape_core.config.safety import SafetyConfig
from grape_core.safe_region import SafeRegion
from grape_core.space import Array, WorkLimits
from grape_core.space.sampling import find_untried_point
from service.fields import Stage
from service.storage.studies import StudyRow
from service.workers import cache, inputs
from service.workers.ask import NO_FURTHER_SAFE_POINT, Ask, plan_trials
from service.workers.ask_space import Params, encode_start
from service.workers.history import History
from service.workers.snapshot import Plan, Snapshot

# Even the root node of a large integer program can take seconds, so the fallback's points come from no solver.
WORK_LIMITS = WorkLimits(solver_call_count=0, branch_count=3000)

_RECENT_COUNT = 30
_RADIUS_RANGE = (1e-4, 0.05)


def plan_fallback(
    connection: sa.Connection, study: StudyRow, count: int, fixed: Params, current_params: Params | None = None
) -> Plan:
    """Return a model-free plan of `count` trials. It only reads from `connection`, so it needs no lock."""
    rng = np.random.default_rng(study.version)
    encoder = cache.create_encoder(connection, study, rng.random((study.pool_size, 1)))  # a pool is sampled at random
    snapshot = Snapshot.read_study(connection, study, encoder, History(study.definition, encoder.dim))
    plan_points = _plan_safe_probes if study.definition.outcome_set.safe_columns else _plan_probes
    plan = plan_trials(snapshot, count, fixed, current_params, lambda ask: plan_points(ask, rng), WORK_LIMITS)
    return replace(plan, fallback=True)


def _plan_probes(ask: Ask, rng: np.random.Generator) -> Plan:
    """Choose probes around the best point, about as long as the latest ones, which the search can use as its own."""
    history, space, visited = ask.snapshot.history, ask.space.search_space, ask.create_visited_points()
    best = history.find_center_number()
    center = encode_start(ask.snapshot) if best is None else history.points[best]
    recent = history.points[history.tried_numbers[-_RECENT_COUNT:]]
    radius = _compute_radius(center, recent)
    probe_stage: Stage = "refine" if space.can_perturb_points else "explore"
    points: list[Array] = []
    stages: list[Stage] = []
    while len(points) < ask.allowed_count:
        if is_first := not (len(recent) or points):
            point = space.reachable_space.find_nearest_point(center)
        else:
            point = find_untried_point(space, center, radius, recent, visited, rng)
        if point is None:
            break
        points.append(point)
        stages.append("start" if is_first else probe_stage)
        space, visited = space.advance_to(point), visited.add_point(point)
    return ask.create_plan(np.reshape(points, (-1, space.dim)), stages, space.selected_rows)


def _compute_radius(center: Array, recent: Array) -> float:
    if len(recent) < 3:
        return _RADIUS_RANGE[1]
    return float(np.clip(np.median(np.sqrt(np.square(recent - center).mean(1))), *_RADIUS_RANGE))


def _plan_safe_probes(ask: Ask, rng: np.random.Generator) -> Plan:
    """Choose short moves from readings that meet the safe limits. A pool, whose vectors are not read, gets none."""
    history, space, visited = ask.snapshot.history, ask.space.search_space, ask.create_visited_points()
    numbers = history.select_numbers("complete", "failed")
    x, values, is_failed = history.points[numbers], history.values[numbers], history.has_status("failed")[numbers]
    region = SafeRegion.from_results(x, values, is_failed, inputs.build_options(history.definition), SafetyConfig())
    points: list[Array] = []
    while space.can_perturb_points and len(points) < ask.allowed_count:
        if (point := region.find_point(space, visited, rng)) is None:
            break
        points.append(point)
        space, visited = space.advance_to(point), visited.add_point(point)
    stages: list[Stage] = ["refine"] * len(points)
    return ask.create_plan(np.reshape(points, (-1, space.dim)), stages, wait_reason=NO_FURTHER_SAFE_POINT)
