"""What a worker keeps between jobs. It is all a function of the stored rows, so it cannot change an ask."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache

from grape_core.space import Array, Pool
from grape_core.space.embedding import SAMPLE_ROWS, Embedding
from service.domain import eligibility, transfer
from service.domain.editing import is_search_affected
from service.domain.encoder import PointEncoder, PoolEncoder
from service.storage import candidates, sources, studies
from service.storage.studies import StudyRow
from service.workers import process
from service.workers.history import History
from service.workers.snapshot import EncodedSource, Snapshot

CACHE_BYTES = 256 * 2**20
_MIN_ENTRY_BYTES = CACHE_BYTES // 256  # counted for each study, which bounds their number


@dataclass
class _CacheEntry:
    study: StudyRow  # as it was last read
    pool_points: Array  # the embedded candidates; empty for parameters
    encoder: PointEncoder
    history: History
    sources: tuple[EncodedSource, ...]

    @property
    def nbytes(self) -> int:
        size = self.history.nbytes + self.pool_points.nbytes + sum(source.points.nbytes for source in self.sources)
        return min(max(size, _MIN_ENTRY_BYTES), CACHE_BYTES)

    def is_valid_for(self, study: StudyRow) -> bool:
        """A version that went back means that the database was restored from a backup."""
        old, new = self.study.definition, study.definition
        is_unchanged = old is new or not is_search_affected(old, new)
        return is_unchanged and self.study.version <= study.version and self.study.pool_size == study.pool_size


def _create_cache() -> LRUCache[tuple[int, datetime], _CacheEntry]:
    return LRUCache(CACHE_BYTES, lambda entry: entry.nbytes)


def read_snapshot(connection: sa.Connection, name: str) -> Snapshot:
    """Return the snapshot of the study `name`, reading only what changed since this worker last did."""
    study, cache = studies.get_study(connection, name), process.get_cache(_create_cache)
    entry = cache.pop((study.id, study.created_at), None)
    if entry is None or not entry.is_valid_for(study):
        pool_points = _embed_candidates(connection, study)
        encoder = create_encoder(connection, study, pool_points)
        history = History(study.definition, encoder.dim)
        entry = _CacheEntry(study, pool_points, encoder, history, _read_sources(connection, study, encoder))
    elif entry.study.withdrawals != study.withdrawals:
        entry.encoder = create_encoder(connection, study, entry.pool_points)
    entry.study = study
    snapshot = Snapshot.read_study(connection, study, entry.encoder, entry.history, entry.sources)
    cache[study.id, study.created_at] = entry
    return snapshot


def create_encoder(connection: sa.Connection, study: StudyRow, pool_points: Array) -> PointEncoder:
    """Return the encoder of `study`. If it has a pool, `pool_points` (p, d) are its candidates' coordinates."""
    if not study.definition.pool:
        return study.definition.space.encoder
    is_available = ~np.isin(np.arange(study.pool_size), candidates.list_withdrawn_numbers(connection, study))
    return PoolEncoder(replace(Pool.from_points(pool_points), is_available=is_available))


def _embed_candidates(connection: sa.Connection, study: StudyRow) -> Array:
    """Make two passes over the blocks, so that the whole matrix is never in memory."""
    if not study.pool_size:
        return np.zeros((0, 1))
    is_sampled = np.random.default_rng(0).permutation(study.pool_size) < SAMPLE_ROWS
    parts = [
        (block[is_sampled[first : first + len(block)]], block.min(0), block.max(0))
        for first, block in candidates.iterate_blocks(connection, study)
    ]
    samples, lows, highs = zip(*parts, strict=True)
    embedding = Embedding.fit_sample(np.concatenate(samples), np.min(lows, axis=0), np.max(highs, axis=0))
    blocks = candidates.iterate_blocks(connection, study)
    return np.concatenate([embedding.transform_vectors(block) for _, block in blocks])


def _read_sources(connection: sa.Connection, study: StudyRow, encoder: PointEncoder) -> tuple[EncodedSource, ...]:
    """Return the sources that have a result which this study can express."""
    rows = sources.list_sources(connection, study) if study.definition.sources else []
    copies = (transfer.SourceResults.model_validate_json(row.results) for row in rows)
    encoded = (_encode_source(connection, study, encoder, copy) for copy in copies)
    return tuple(source for source in encoded if len(source.points))


def _encode_source(
    connection: sa.Connection, study: StudyRow, encoder: PointEncoder, source: transfer.SourceResults
) -> EncodedSource:
    definition, outcome_set = study.definition, study.definition.outcome_set
    if definition.pool:
        ids = [result.candidate or "" for result in source.results]
        found = candidates.find_candidates(connection, study, ids)
        rows = [row for row, candidate in enumerate(ids) if candidate in found]
        x = np.array([found[ids[row]].number for row in rows], float)[:, None]
    else:
        rows, x = transfer.convert_source_points(definition, source)
    outcomes, sems = transfer.convert_source_outcomes(definition, source)
    values, sems = (
        outcome_set.compute_columns(outcomes[rows]),
        np.nan_to_num(sems[rows][:, outcome_set.column_outcomes]),
    )
    arrays = encoder.encode_points(x), values, sems, eligibility.find_allowed_points(definition, x)
    is_measured = ~np.isnan(values).all(1)
    return EncodedSource._make(array[is_measured] for array in arrays)
