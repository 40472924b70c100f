"""The types of replies, which are plain dictionaries. A server's /docs page describes each field.

Estimates are in the outcome's own units, and `low` to `high` is a 95% interval for the true value.
"""

from typing import Any, Literal, TypedDict

type Json = dict[str, Any]
type Status = Literal["pending", "complete", "failed", "abandoned", "pruned"]
type Stage = Literal["start", "refine", "step", "explore"]


class Point(TypedDict):
    """A setting: `params` and `x`, or `candidate` in a pool."""

    params: Json | None
    x: list[float | None] | None
    candidate: str | None


class Trial(TypedDict):
    """One evaluation. In a pool, `params` and `x` are None."""

    trial: int
    study_id: str
    status: Status
    stage: Stage | None
    params: Json
    x: list[Any]
    candidate: str | None
    data: Any
    value: float | None
    values: dict[str, float | None] | None
    sem: float | dict[str, float] | None
    feasible: bool | None
    note: str | None
    suggested: Point | None
    fallback: bool
    imported: bool
    excluded: bool
    expired: bool
    reports: list[Json]
    history: list[Json]
    revision: int
    asked_at: str | None
    told_at: str | None
    expires_at: str | None


class Asked(TypedDict):
    """The reply to an ask."""

    trials: list[Trial]
    done: bool
    reason: str | None


class AskedTrials(list[Trial]):
    """The trials of an ask.

    Attributes:
        done: Whether the budget or the space had fewer trials left than were requested.
        reason: Why there are fewer trials than were requested, or None.
    """

    def __init__(self, reply: Asked) -> None:
        super().__init__(reply["trials"])
        self.done, self.reason = reply["done"], reply["reason"]


class Reported(TypedDict):
    """The reply to an intermediate value. If `stop` is true, the trial has ended as pruned."""

    stop: bool


class StudyInfo(TypedDict):
    """A study's definition and state."""

    name: str
    study_id: str
    parameters: list[Json]
    pool: Json | None
    constraints: list[Json]
    outcomes: list[Json]
    direction: Literal["minimize", "maximize"]
    seed: int
    budget: int | None
    start: Any
    explore: bool
    repeats: bool
    drift: bool
    lease_seconds: float | None
    max_steps: int | None
    forbidden: list[Json]
    sources: list[str]
    paused: bool
    counts: dict[Status, int]
    budget_used: int
    candidates: int | None
    best: Trial | None
    revision: int
    created_at: str


class Estimate(TypedDict):
    """The true value of one outcome."""

    mean: float | None
    low: float | None
    high: float | None


class Prediction(Estimate):
    """The estimates at one point. `mean`, `low` and `high` are those of the first objective."""

    outcomes: dict[str, Estimate] | None
    feasible_probability: float | None


class Alternative(Prediction, Point):
    """A tried setting that is nearly as good as the recommendation."""

    trial: int


class StopAdvice(TypedDict):
    """Whether further trials are worth their cost."""

    recommended: bool
    reason: str
    regret_bound: float | None


class Recommendation(Prediction):
    """The setting to use. The point is None until the study has an eligible result."""

    trial: int | None
    params: Json
    x: list[Any]
    candidate: str | None
    data: Any
    values: dict[str, float | None] | None
    alternatives: list[Alternative]
    stop: StopAdvice | None
    front: list[Trial] | None
    reason: str | None


class CurvePoint(Estimate):
    """The estimate at one value of a parameter."""

    value: Any


class NearOptimalRange(TypedDict):
    """The values of a parameter that are about as good as its best one: `values` for a choice, else a range."""

    low: float | None
    high: float | None
    values: list[Any] | None


class ParameterEffect(TypedDict):
    """How one parameter affects an outcome."""

    name: str
    importance: float
    curve: list[CurvePoint]
    near_optimal_range: NearOptimalRange | None


class ModelFit(TypedDict):
    """The cross-validation of the model."""

    r_squared: float
    coverage: float
    noise: float
    points: list[Json]


class Effects(TypedDict):
    """Which parameters matter for one outcome, over the whole space."""

    outcome: str
    parameters: list[ParameterEffect]
    fit: ModelFit | None
    reason: str | None


class Slope(TypedDict):
    """The local effect of one parameter, per unit of that parameter."""

    name: str
    slope: float | None
    low: float | None
    high: float | None
    importance: float


class Gradient(Point):
    """The gradient's posterior at the recommendation."""

    parameters: list[Slope]
    descent_probability: float | None
    expected_progress: float | None
    noise: float | None
    converged: bool
    reason: str | None


class Progress(TypedDict):
    """Parallel lists with an entry for each complete trial, oldest first."""

    trial: list[int]
    stage: list[Stage | None]
    values: dict[str, list[float | None]]
    feasible: list[bool | None]
    eligible: list[bool]
    failed: list[int]
    pruned: list[int]
    best: list[float | None] | None
    hypervolume: list[float] | None
    reference: dict[str, float] | None
    front: list[int] | None


class Imported(TypedDict):
    """What an import of results did."""

    added: int
    told: int
    unchanged: int
    skipped: int
    notices: list[str]
    ignored_columns: list[str]
    dry_run: bool
    preview: list[Json] | None


class Candidate(TypedDict):
    """A member of a pool, without its vector."""

    id: str
    data: Any
    withdrawn: bool


class Added(TypedDict):
    """How many candidates were added, and how many the pool now has."""

    added: int
    candidates: int


class Withdrawn(TypedDict):
    """How many candidates were withdrawn."""

    withdrawn: int
