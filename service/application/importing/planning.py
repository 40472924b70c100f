"""Plans an import: which rows add a trial, which tell a stored one, and which change nothing."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import sqlalchemy as sa

from service.application.context import verify_study_id
from service.application.importing import duplicates
from service.application.importing.numbering import Reference, TrialNumberResolver
from service.application.importing.rows import apply_row, draft_trial
from service.application.trial_updates import TrialUpdater, select_candidate_trial
from service.domain.definition import Definition
from service.errors import AmbiguousTrialError, DuplicateRowsError, ServiceError
from service.schemas.imports import PREVIEW_ROW_COUNT, Imported, ImportOptions, PreviewRow
from service.schemas.results import ParsedResult, ResultBatch
from service.schemas.trials import Trial
from service.storage import trials
from service.storage.bulk import BulkInsert
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

type RowAction = Literal["added", "told", "unchanged", "skipped"]


@dataclass(frozen=True)
class ImportPlan:
    """The writes of an import, and the state of the study that they were derived from.

    Attributes:
        response: The response once the writes are stored.
        added_rows: The new trials. They get their numbers when they are inserted.
        updated_rows: The new versions of stored trials.
        definition: The study's definition at the time of planning.
        revision: The revision of the study's trials at that time.
        read_numbers: The stored trials that the plan depends on. None in a pool, where it may depend on any.
    """

    response: Imported
    added_rows: BulkInsert
    updated_rows: list[TrialRow]
    definition: Definition
    revision: int
    read_numbers: frozenset[int] | None

    def is_current(self, connection: sa.Connection, study: StudyRow) -> bool:
        """Return whether the plan is still right. Asks and tells of other trials since the planning do not matter."""
        changes = [row for batch in trials.iterate_changed_trials(connection, study, self.revision) for row in batch]
        return study.definition == self.definition and not any(
            self.read_numbers is None or row.imported or row.number in self.read_numbers for row in changes
        )


def plan_import(connection: sa.Connection, study: StudyRow, batch: ResultBatch, options: ImportOptions) -> ImportPlan:
    """Return the plan for `batch`, or raise an error that names a row at fault. `batch` can be planned again."""
    return _ImportPlanner(connection, study, batch, options).create_plan()


class _ImportPlanner:
    def __init__(self, connection: sa.Connection, study: StudyRow, batch: ResultBatch, options: ImportOptions) -> None:
        self._connection, self._study, self._batch, self._options = connection, study, batch, options
        results = batch.results
        self._first_number, self._revision = trials.get_counters(connection, study)
        ids = [result.candidate for result in results if result.candidate]
        suggested = [result.metadata.suggested for result in results if result.metadata]
        self._updater = TrialUpdater.load(
            connection,
            study,
            ids + [each.candidate for each in suggested if each],
            allows_outside=options.outside_bounds,
        )
        is_numbered = options.trial_numbers != "ignore"
        numbers = {result.trial for result in results if result.trial is not None and is_numbered}
        self._stored = self._load_trials(numbers)
        is_trusted = options.trial_numbers == "match" or batch.row_numbers is None  # a JSON row is like a tell
        self._resolver = TrialNumberResolver(study, results, dict(self._stored), is_trusted=is_trusted)
        self._candidate_trials: dict[str | None, list[int]] = defaultdict(list)
        for row in trials.list_trials_by_candidate(connection, study, [*{*ids}]):
            self._stored[row.number] = row
            self._candidate_trials[row.candidate].append(row.number)
        self._added: list[TrialRow] = []
        self._updated: dict[int, TrialRow] = {}
        self._actions: list[tuple[RowAction, TrialRow | None]] = []
        self._notices = [*batch.notices]

    def _load_trials(self, numbers: set[int]) -> dict[int, TrialRow]:
        existing = [number for number in numbers if number < self._first_number]
        return {row.number: row for row in trials.list_trials_by_number(self._connection, self._study, existing)}

    def create_plan(self) -> ImportPlan:
        """Return the plan. Rows for stored trials are applied in the order of the file."""
        results = self._batch.results
        references = [*map(self._classify_number, results)]
        self._validate_points([r for r, kind in zip(results, references, strict=True) if kind is not Reference.STORED])
        drafts: dict[int, TrialRow] = {}
        index = 0
        try:
            for index, (result, reference) in enumerate(zip(results, references, strict=True)):
                if reference is not Reference.STORED and not result.is_placeholder:
                    drafts[index] = draft_trial(self._updater, self._first_number + len(drafts), result)
            repeated = self._find_duplicates(drafts, references)
            for index, result in enumerate(results):
                self._actions.append(self._plan_row(result, references[index], drafts.get(index), repeated.get(index)))
        except DuplicateRowsError:
            raise
        except ServiceError as error:
            raise type(error)(f"{self._batch.locate_row(index)}, {error}") from None
        definition = self._study.definition
        return ImportPlan(
            self._create_response(),
            trials.encode_trials(self._connection.dialect, definition, self._added),
            [*self._updated.values()],
            definition,
            self._revision,
            None if definition.pool else frozenset(self._stored),
        )

    def _classify_number(self, result: ParsedResult) -> Reference:
        if result.trial is None or self._options.trial_numbers == "ignore":
            return Reference.FOREIGN
        return self._resolver.classify_number(result)

    def _validate_points(self, results: list[ParsedResult]) -> None:
        """Mark the ordinary points of new trials as valid, all at once. The others are checked one by one."""
        space, located = self._study.definition.space, [result for result in results if result.x is not None]
        if not located:
            return
        x = np.array([result.x for result in located])
        is_integer = [parameter.type != "float" for parameter in space.entry_parameters]
        is_inside = (space.low <= x) & (x <= space.high) & ~(is_integer & (x != np.floor(x)))
        is_active = space.rules.find_active_entries(x)
        for result, is_valid in zip(located, np.where(is_active, is_inside, np.isnan(x)).all(1).tolist(), strict=True):
            result.is_point_valid = is_valid
        if count := (~is_active & ~np.isnan(x)).sum():
            self._notices.append(f"{count} value(s) of inactive parameters were dropped.")

    def _find_duplicates(self, drafts: dict[int, TrialRow], references: list[Reference]) -> dict[int, int]:
        """Return the number of the stored trial that each repeating row is for, by the row's index."""
        if not drafts or not self._first_number or self._options.duplicates == "add":
            return {}
        stored = trials.list_columns(self._connection, self._study, duplicates.COLUMN_NAMES)
        told_numbers = {self._batch.results[i].trial for i, kind in enumerate(references) if kind is Reference.STORED}
        repeated = duplicates.find_duplicates([row for row in stored if row.number not in told_numbers], drafts)
        self._stored |= self._load_trials({*repeated.values()})
        # Such a row could also be a replicate with the same reading, unless it has a time or candidates cannot repeat.
        definition = self._study.definition
        uncertain = [i for i in repeated if not drafts[i].asked_at and (definition.repeats or not definition.pool)]
        if uncertain and len(repeated) < len(drafts) and self._options.duplicates is None:
            raise DuplicateRowsError(
                f"{self._batch.locate_row(uncertain[0])}: it repeats the stored trial {repeated[uncertain[0]]}, and "
                f"{len(uncertain)} of {len(drafts)} rows repeat one; to import only the others, use ?duplicates=skip, "
                "or to add these as replicates, ?duplicates=add"
            )
        if uncertain:
            self._notices.append(
                f"{len(uncertain)} row(s) repeat stored trials and were not added again; "
                "to add them as replicates, use ?duplicates=add"
            )
        return repeated

    def _plan_row(
        self, result: ParsedResult, reference: Reference, draft: TrialRow | None, repeated_number: int | None
    ) -> tuple[RowAction, TrialRow | None]:
        if draft and draft.status == "pruned":  # its value is an intermediate one, and completes no stored trial
            result = replace(result, outcomes=None, sems=None)
        if repeated_number is not None:
            return self._tell_trial(self._stored[repeated_number], result)
        if reference is Reference.STORED and result.trial is not None:
            if result.trial in self._stored:
                verify_study_id(self._study, None if result.has_point else result.study_id)
                return self._tell_trial(self._stored[result.trial], result)
            if not result.is_placeholder:
                raise trials.create_missing_trial_error(self._study, result.trial)
        if draft is None:
            return "skipped", None
        if reference is Reference.AMBIGUOUS:
            raise AmbiguousTrialError(
                f"trial: the study's trial {result.trial} has other settings, so the column may hold your own "
                "numbers; to add the rows as new trials, use ?trial_numbers=ignore, or to record these settings "
                "for the study's trials, ?trial_numbers=match"
            )
        if draft.candidate and (result.trial is None or self._options.trial_numbers == "ignore"):
            rows = (self._stored[number] for number in self._candidate_trials[draft.candidate])
            allows_repeats = self._study.definition.repeats or self._options.duplicates == "add"
            if row := select_candidate_trial(rows, allows_repeats=allows_repeats):
                return self._tell_trial(row, result)
        self._added.append(draft)
        return "added", draft

    def _tell_trial(self, row: TrialRow, result: ParsedResult) -> tuple[RowAction, TrialRow]:
        if (told := apply_row(self._updater, row, result)) is row:
            return "unchanged", row
        self._stored[row.number] = self._updated[row.number] = told
        return "told", told

    def _create_response(self) -> Imported:
        counts, results = Counter(action for action, _ in self._actions), self._batch.results
        skipped = [self._batch.locate_row(i) for i, (action, _) in enumerate(self._actions) if action == "skipped"]
        if skipped:
            self._notices.append(f"{len(skipped)} row(s) have no result and were skipped: {', '.join(skipped[:10])}.")
        rows = (row for result, (_, row) in zip(results, self._actions, strict=True) if result.outcomes is not None)
        if count := sum(row is not None and row.status == "pruned" for row in rows):
            self._notices.append(f"The intermediate values of {count} pruned trial(s) were not stored as results.")
        return Imported(
            **{action: counts[action] for action in ("added", "told", "unchanged", "skipped")},
            ignored_columns=self._batch.ignored_columns,
            notices=self._notices,
            dry_run=self._options.dry_run,
            preview=self._create_preview() if self._options.dry_run else None,
        )

    def _create_preview(self) -> list[PreviewRow]:
        preview, next_number = [], self._first_number
        for action, row in self._actions[:PREVIEW_ROW_COUNT]:
            numbered = replace(row, number=next_number) if row and action == "added" else row
            preview.append(PreviewRow(action=action, trial=numbered and Trial.from_row(numbered, self._study)))
            next_number += action == "added"
        return preview
