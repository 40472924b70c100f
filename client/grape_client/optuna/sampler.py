"""The sampler and the pruner."""

import copy
import math
import operator
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler, RandomSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.trial import FrozenTrial, TrialState

from grape_client.client import Client
from grape_client.errors import GrapeError
from grape_client.optuna.mirror import ASK_ATTRIBUTE, MAX_OBJECTIVES, Mirror, Problem, get_ask_record
from grape_client.optuna.space import Space, convert_from_position, infer_space
from grape_client.replies import Json

_ID_ATTRIBUTE = "grape:id"  # a study's system attribute, since studies in different storages may share a name
_FINISHED_STATES = (TrialState.COMPLETE, TrialState.FAIL, TrialState.PRUNED)
_SERVER_SEED_MODULUS = 2**63
_FALLBACK_SEED_MODULUS = 2**32 - 5  # numpy's limit; a prime, so that the high bits of a seed count too


@dataclass
class _StudyState:
    """What a sampler has learned from the finished trials of one Optuna study."""

    source_id: str
    seen_numbers: set[int] = field(default_factory=set)
    space: Space = field(default_factory=Space)
    constraints: set[str] = field(default_factory=set)
    step_count: int = 0
    mirror: Mirror | None = None
    mirrors: dict[str, Mirror] = field(default_factory=dict)  # by name; a running trial may belong to an earlier one

    def add_trials(self, trials: Sequence[FrozenTrial]) -> None:
        """Learn from those of the finished `trials` that are new."""
        new_trials = [trial for trial in trials if trial.number not in self.seen_numbers]
        if not all(map(self.space.explains_trial, new_trials)):
            self.space = infer_space(trials)
        for trial in new_trials:
            self.seen_numbers.add(trial.number)
            self.constraints.update(trial.constraints)
            if trial.state == TrialState.COMPLETE and trial.last_step is not None:
                self.step_count = max(self.step_count, trial.last_step + 1)


def _get_finished_trials(study: Study) -> list[FrozenTrial]:
    """Read the storage, since Optuna's Hyperband pruner shows a sampler only the trials of one bracket."""
    return study._storage.get_all_trials(study._study_id, deepcopy=False, states=_FINISHED_STATES)


def _get_source_id(study: Study) -> str:
    if _ID_ATTRIBUTE not in study._storage.get_study_system_attrs(study._study_id):
        study._storage.set_study_system_attr(study._study_id, _ID_ATTRIBUTE, uuid.uuid4().hex)
    return str(study._storage.get_study_system_attrs(study._study_id)[_ID_ATTRIBUTE])


def _read_ask_record(study: Study, trial: FrozenTrial) -> Json | None:
    return get_ask_record(trial.number, study._storage.get_trial_system_attrs(trial._trial_id))


def _get_fixed_values(space: Space, trial: FrozenTrial) -> Json:
    """Return the values that `trial` was enqueued with or has already, by the server's names."""
    fixed, labels = {}, space.get_labels()
    for name, value in (trial.system_attrs.get("fixed_params", {}) | trial.params).items():
        if (parameter := space.parameters.get(name)) and not parameter.is_relative:
            (fixed[labels[name]],) = space.list_values(name, [parameter.distribution.to_internal_repr(value)])
    return fixed


class GrapeSampler(BaseSampler):
    """An Optuna sampler that asks GRAPE for each parameter that a finished trial has used.

    Args:
        url: As for `Client`: a server's address or a database URL.
        token: As for `Client`. It needs the admin scope.
        seed: Any integer, or None for a random one.
        fallback: Samples a parameter at its first use, and wherever GRAPE has no value. The default is random.
        constraints_func: Computes a trial's constraints, as in Optuna's samplers. `Trial.set_constraint` works too.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        seed: int | None = 0,
        fallback: BaseSampler | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self._url, self._client = url, Client(url, token)
        self._seed = None if seed is None else operator.index(seed)
        self._fallback = fallback or RandomSampler(self._seed and self._seed % _FALLBACK_SEED_MODULUS)
        self._constraints_func = constraints_func
        self._states: dict[tuple[str, str], _StudyState] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Optuna pickles samplers along with studies. The token is omitted, and $GRAPE_TOKEN supplies it again."""
        options: Json = {"seed": self._seed, "fallback": self._fallback, "constraints_func": self._constraints_func}
        return partial(GrapeSampler, self._url, **options), ()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Return the parameters with a constant range, from every branch that has been seen."""
        if len(study.directions) > MAX_OBJECTIVES:
            return {}
        with self._lock:
            state = self._get_state(study)
            state.add_trials(_get_finished_trials(study))
            return {name: each.distribution for name, each in state.space.parameters.items() if not each.is_relative}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Send the finished trials that the server lacks, ask for a point, and return its active parameters."""
        mirror = self._synchronize_mirror(study) if len(study.directions) <= MAX_OBJECTIVES else None
        if mirror is None:
            return {}
        space = mirror.problem.space
        asked = mirror.ask_trial(_get_fixed_values(space, trial))
        if asked is None:  # a finite space is used up
            return {
                name: self._fallback.sample_independent(study, trial, name, each) for name, each in search_space.items()
            }
        entries = {name: entry for name, entry in zip(space.parameters, asked["x"], strict=True) if entry is not None}
        positions = {name: entry for name, entry in entries.items() if space.parameters[name].is_relative}
        record: Json = {"optuna_trial": trial.number, "study": mirror.study.name, "positions": positions}
        record |= {"trial": asked["trial"], "study_id": asked["study_id"], "x": asked["x"]}
        study._storage.set_trial_system_attr(trial._trial_id, ASK_ATTRIBUTE, record)
        names = (entries.keys() & search_space.keys()) - positions.keys()
        return {name: search_space[name].to_external_repr(entries[name]) for name in names}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Return GRAPE's relative position in a range that varies between trials, or else the fallback's value."""
        record = _read_ask_record(study, trial)
        position = record["positions"].get(param_name) if record else None
        if position is not None and isinstance(param_distribution, FloatDistribution | IntDistribution):
            return param_distribution.to_external_repr(convert_from_position(param_distribution, position))
        return self._fallback.sample_independent(study, trial, param_name, param_distribution)

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        """Notify the fallback sampler."""
        self._fallback.before_trial(study, trial)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        """Tell the result. If that fails, Optuna keeps the result and the next ask sends it again."""
        if self._constraints_func is not None:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)
        self._fallback.after_trial(study, trial, state, values)
        finished = copy.copy(study._storage.get_trial(trial._trial_id))
        finished.state, finished.values = state, values
        with self._lock, suppress(GrapeError):
            if mirror := self._find_mirror(study, get_ask_record(trial.number, finished.system_attrs)):
                mirror.send_trial(finished)

    def reseed_rng(self) -> None:
        """Reseed the fallback sampler. The server keeps the points of parallel trials apart itself."""
        self._fallback.reseed_rng()

    def report_trial(self, study: Study, trial: FrozenTrial) -> bool:
        """Send the intermediate values of `trial` that are new, and return whether the server has pruned it."""
        record = _read_ask_record(study, trial)
        with self._lock:
            mirror = self._find_mirror(study, record)
        return mirror is not None and record is not None and mirror.report_values(trial, record)

    def _get_state(self, study: Study) -> _StudyState:
        source_id = _get_source_id(study)
        return self._states.setdefault((study.study_name, source_id), _StudyState(source_id))

    def _find_mirror(self, study: Study, record: Json | None) -> Mirror | None:
        return self._get_state(study).mirrors.get(record["study"]) if record else None

    def _synchronize_mirror(self, study: Study) -> Mirror | None:
        """Return the mirror of today's problem, with every finished trial, or None while no parameter is known."""
        with self._lock:
            state, trials = self._get_state(study), _get_finished_trials(study)
            state.add_trials(trials)
            if not state.space.parameters:
                return None
            directions = tuple(direction.name.lower() for direction in study.directions)
            problem = Problem(state.space, directions, tuple(sorted(state.constraints)), state.step_count)
            if state.mirror is None or state.mirror.problem != problem:
                # Without a seed, processes that share an Optuna study must still agree on the mirror.
                seed = (int(state.source_id, 16) if self._seed is None else self._seed) % _SERVER_SEED_MODULUS
                state.mirror = Mirror(self._client, study.study_name, state.source_id, problem, seed)
                state.mirrors[state.mirror.study.name] = state.mirror
            state.mirror.send_trials(trials)
            return state.mirror


class GrapePruner(BasePruner):
    """An Optuna pruner that uses GRAPE's early stopping. The study's sampler must be a `GrapeSampler`.

    It prunes nothing until one trial has completed, which shows how many steps there are.
    """

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        """Return whether `trial` should stop. Like Optuna's median pruner, it stops a trial whose last value is NaN."""
        if not isinstance(study.sampler, GrapeSampler):
            raise TypeError(f"GrapePruner needs a GrapeSampler, but the study's sampler is {study.sampler}")
        if trial.last_step is None:
            return False
        return math.isnan(trial.intermediate_values[trial.last_step]) or study.sampler.report_trial(study, trial)
