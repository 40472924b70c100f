"""Queries on the studies' definitions, and a cache of parsed definitions by their hash."""

import threading
from collections.abc import Mapping
from itertools import batched
from typing import NamedTuple

import sqlalchemy as sa
from cachetools import LRUCache

from service.domain.definition import Definition
from service.storage.tables import definitions

_CACHE_SIZE = 64 * 2**20  # characters of JSON
_MIN_ENTRY_SIZE = _CACHE_SIZE // 4096  # bounds the number of entries
_BATCH_SIZE = 1000


class _CacheEntry(NamedTuple):
    definition: Definition
    size: int


_cache: LRUCache[str, _CacheEntry] = LRUCache(_CACHE_SIZE, lambda entry: entry.size)
_cache_lock = threading.Lock()


def get_definitions(connection: sa.Connection, hashes: Mapping[int, str]) -> dict[int, Definition]:
    """Return the definitions by study id. `hashes` has each study's `definition_hash` in this transaction."""
    with _cache_lock:
        found = {study_id: _cache[key].definition for study_id, key in hashes.items() if key in _cache}
    for study_ids in batched(hashes.keys() - found.keys(), _BATCH_SIZE, strict=False):
        for study_id, body in connection.execute(definitions.select().where(definitions.c.study_id.in_(study_ids))):
            found[study_id] = Definition.model_validate_json(body)
            size = min(max(len(body), _MIN_ENTRY_SIZE), _CACHE_SIZE)
            with _cache_lock:
                _cache[hashes[study_id]] = _CacheEntry(found[study_id], size)
    return found


def insert_definition(connection: sa.Connection, study_id: int, definition: Definition) -> None:
    """Store the definition of a new study."""
    connection.execute(definitions.insert(), {"study_id": study_id, "body": definition.serialize_json()})


def update_definition(connection: sa.Connection, study_id: int, definition: Definition) -> None:
    """Replace the stored definition of a study."""
    statement = definitions.update().where(definitions.c.study_id == study_id)
    connection.execute(statement, {"body": definition.serialize_json()})
