"""Infers a GRAPE space, with conditional parameters, from the finished trials of a define-by-run objective."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from grape_client.replies import Json

type NumericDistribution = FloatDistribution | IntDistribution
type Condition = dict[str, tuple[int, ...]]  # the entries of each parent for which a parameter is active

MAX_CHOICES = 1000
MAX_LABEL_LENGTH = 100
# An int with more values, such as a layer's width, would separate any two sets of trials by chance.
MAX_PARENT_VALUES = 64
# A range that lasted at most this many trials was computed by the objective, and not edited by its author.
MAX_TRANSIENT_TRIALS = 3
MIN_TRANSIENT_RANGES = 2

_UNIT_INTERVAL = FloatDistribution(0, 1)


def _get_scale_ends(distribution: NumericDistribution) -> list[float]:
    return [math.log(end) if distribution.log else end for end in (distribution.low, distribution.high)]


def convert_to_position(distribution: NumericDistribution, value: float) -> float:
    """Return the relative position of `value` in the range of `distribution`, from 0 to 1."""
    low, high = _get_scale_ends(distribution)
    scaled = math.log(value) if distribution.log else value
    return 0.5 if low == high else min(max((scaled - low) / (high - low), 0), 1)


def convert_from_position(distribution: NumericDistribution, position: float) -> float:
    """Return the value of `distribution` that is nearest to the relative `position`."""
    low, high = _get_scale_ends(distribution)
    value = math.exp(low + position * (high - low)) if distribution.log else low + position * (high - low)
    if distribution.step:
        value = distribution.low + round((value - distribution.low) / distribution.step) * distribution.step
    return min(max(value, distribution.low), distribution.high)


def create_label(text: str, index: int) -> str:
    """Return `text` if the server accepts it as a name, or else a unique printable abbreviation."""
    is_valid = text.isprintable() and 0 < len(text) <= MAX_LABEL_LENGTH
    return text if is_valid else f"{index}: {text!r:.{MAX_LABEL_LENGTH}}"


@dataclass(frozen=True)
class Parameter:
    """A parameter of the objective.

    Attributes:
        distribution: Its latest distribution, or the unit interval if `is_relative`.
        condition: When it is active. Empty means always.
        is_relative: Its range varies between trials, so GRAPE chooses its relative position in the range.
    """

    distribution: BaseDistribution
    condition: Condition = field(default_factory=dict)
    is_relative: bool = False

    def list_values(self) -> list[str]:
        """Return the labels of a categorical's choices. The index keeps choices such as 1 and "1" distinct."""
        assert isinstance(self.distribution, CategoricalDistribution)
        return [f"{index}: {choice!r:.{MAX_LABEL_LENGTH}}" for index, choice in enumerate(self.distribution.choices)]

    def get_default_entry(self) -> float:
        """Return the entry of `x` that stands in where a trial did not use this parameter."""
        if isinstance(self.distribution, FloatDistribution | IntDistribution):
            return convert_from_position(self.distribution, 0.5)
        return 0

    def encode_value(self, distribution: BaseDistribution, value: Any) -> float:
        """Return the entry of `x` for `value`, which was drawn from `distribution`."""
        if self.is_relative and isinstance(distribution, FloatDistribution | IntDistribution):
            return convert_to_position(distribution, value)
        return distribution.to_internal_repr(value)


@dataclass(frozen=True)
class Space:
    """The parameters by name, with each parent before its children."""

    parameters: dict[str, Parameter] = field(default_factory=dict)

    def get_labels(self) -> dict[str, str]:
        """Return each parameter's name on the server."""
        return {name: create_label(name, index) for index, name in enumerate(self.parameters)}

    def create_definition(self) -> list[Json]:
        """Return the `parameters` of the study on the server."""
        labels, definitions = self.get_labels(), []
        for name, parameter in self.parameters.items():
            distribution = parameter.distribution
            if isinstance(distribution, CategoricalDistribution):
                fields: Json = {"type": "choice", "values": parameter.list_values()}
            else:
                fields = {"type": "int" if isinstance(distribution, IntDistribution) else "float"}
                fields |= {key: getattr(distribution, key) for key in ("low", "high", "log", "step")}
            when = {
                labels[parent]: self.list_values(parent, entries) for parent, entries in parameter.condition.items()
            }
            definitions.append({"name": labels[name]} | fields | ({"when": when} if when else {}))
        return definitions

    def list_values(self, name: str, entries: Iterable[float]) -> list[Any]:
        """Return the server's value of the parameter `name` for each of `entries` of `x`."""
        if isinstance(self.parameters[name].distribution, CategoricalDistribution):
            values = self.parameters[name].list_values()
            return [values[int(entry)] for entry in entries]
        return list(entries)

    def encode_trial(self, trial: FrozenTrial, asked_x: Sequence[float | None] | None = None) -> list[float | None]:
        """Return `x` for `trial`. An active parameter that it did not use takes its `asked_x` or a default."""
        entries: dict[str, float | None] = {}
        for index, (name, parameter) in enumerate(self.parameters.items()):
            if not all(entries[parent] in allowed for parent, allowed in parameter.condition.items()):
                entries[name] = None
            elif name in trial.params:
                entries[name] = parameter.encode_value(trial.distributions[name], trial.params[name])
            else:
                asked = asked_x[index] if asked_x else None
                entries[name] = parameter.get_default_entry() if asked is None else asked
        return list(entries.values())

    def explains_trial(self, trial: FrozenTrial) -> bool:
        """Return whether `trial` used exactly the parameters and ranges that this space predicts."""
        used = {name: each for name, each in trial.distributions.items() if _is_searchable(each)}
        if not used.keys() <= self.parameters.keys():
            return False
        for (name, parameter), entry in zip(self.parameters.items(), self.encode_trial(trial), strict=True):
            if name not in trial.params:
                if entry is not None and _has_all_parameters(trial):
                    return False
            elif entry is None or not (parameter.is_relative or parameter.distribution == trial.distributions[name]):
                return False
        return True


def _is_searchable(distribution: BaseDistribution) -> bool:
    return not distribution.single() and len(getattr(distribution, "choices", ())) <= MAX_CHOICES


def _has_all_parameters(trial: FrozenTrial) -> bool:
    """A trial that failed, or was pruned before its first step, may have ended before its last suggestion."""
    return trial.state == TrialState.COMPLETE or bool(trial.intermediate_values)


def _has_dynamic_range(distributions: Sequence[BaseDistribution]) -> bool:
    run_lengths = [len(list(run)) for _, run in itertools.groupby(distributions)]
    return sum(length <= MAX_TRANSIENT_TRIALS for length in run_lengths[:-1]) >= MIN_TRANSIENT_RANGES


def _list_parent_entries(parameter: Parameter) -> range:
    """Return the entries of `x` of a parameter that can be a parent, or an empty range."""
    distribution = parameter.distribution
    if isinstance(distribution, CategoricalDistribution):
        return range(len(distribution.choices))
    if isinstance(distribution, IntDistribution):
        entries = range(distribution.low, distribution.high + 1, distribution.step)
        return entries if (distribution.high - distribution.low) // distribution.step < MAX_PARENT_VALUES else range(0)
    return range(0)


def _get_entry(trial: FrozenTrial, name: str) -> int | None:
    return int(trial.distributions[name].to_internal_repr(trial.params[name])) if name in trial.params else None


def _select_allowed_entries(parent: Parameter, present: set[int], absent: set[int]) -> tuple[int, ...]:
    """Return the parent's entries that activate a child, given those seen with and without the child."""
    entries = _list_parent_entries(parent)
    if isinstance(parent.distribution, IntDistribution) and all(entry < min(present) for entry in absent - present):
        return tuple(entry for entry in entries if entry >= min(present))  # as in `for layer in range(layer_count)`
    return tuple(entry for entry in entries if entry in present)


def _infer_condition(
    earlier: Mapping[str, Parameter], present: Sequence[FrozenTrial], absent: Sequence[FrozenTrial]
) -> Condition:
    """Greedily choose parents among `earlier` that allow all `present` trials and exclude the most `absent` ones."""
    parents = [
        name
        for name, parameter in earlier.items()
        if absent and _list_parent_entries(parameter) and all(name in trial.params for trial in present)
    ]
    condition: Condition = {}
    while absent and parents:
        options = []
        for index, name in enumerate(parents):
            seen, unseen = ({_get_entry(trial, name) for trial in trials} for trials in (present, absent))
            allowed = _select_allowed_entries(earlier[name], _omit_none(seen), _omit_none(unseen))
            remaining = [trial for trial in absent if _get_entry(trial, name) in allowed]
            # Ties go to a parent that is no mere sibling in the same branch, then a categorical, then the nearest.
            is_categorical = isinstance(earlier[name].distribution, CategoricalDistribution)
            rank = (not allowed, len(remaining), None in unseen, not is_categorical, -index)
            options.append((rank, name, allowed, remaining))
        _, name, allowed, remaining = min(options, key=lambda option: option[0])
        if not allowed or len(remaining) == len(absent):
            break
        condition[name], absent = allowed, remaining
        parents.remove(name)
    return condition


def _omit_none(entries: set[int | None]) -> set[int]:
    return {entry for entry in entries if entry is not None}


def infer_space(trials: Sequence[FrozenTrial]) -> Space:
    """Return the space of every searchable parameter of the finished `trials`, which are in order of their numbers.

    A parameter that some trials lack gets a condition on earlier categoricals and small ints, as far as they explain
    its absence. Otherwise it counts as always active.
    """
    parameters: dict[str, Parameter] = {}
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        present = [trial for trial in trials if name in trial.params]
        absent = [trial for trial in trials if name not in trial.params and _has_all_parameters(trial)]
        distributions = [trial.distributions[name] for trial in present]
        is_relative = _has_dynamic_range(distributions)
        if is_relative or _is_searchable(distributions[-1]):
            condition = _infer_condition(parameters, present, absent)
            parameters[name] = Parameter(_UNIT_INTERVAL if is_relative else distributions[-1], condition, is_relative)
    return Space(parameters)
