"""The resources that the use cases of one server, or of one in-process client, share."""

import asyncio
from dataclasses import dataclass, field

from service.application.admission import Admission
from service.concurrency import KeyedSemaphore
from service.storage.database import Database
from service.workers.pool import JobRunner

MAX_READS_PER_STUDY = 3  # concurrent transactions, of the database's CONNECTION_COUNT
MAX_CONCURRENT_COMMITS = 4  # of asks; the others wait outside the database's queue, so that tells overtake them


@dataclass(frozen=True)
class Service:
    """The database, the workers, and the limits that share them fairly among studies."""

    database: Database
    workers: JobRunner
    analysis_workers: JobRunner  # separate from `workers`, so that no report delays an ask
    admission: Admission
    read_slots: KeyedSemaphore = field(default_factory=lambda: KeyedSemaphore(MAX_READS_PER_STUDY))
    write_slots: KeyedSemaphore = field(default_factory=lambda: KeyedSemaphore(1))
    # The version check serializes a study's asks. This limit avoids computing points that would fail it.
    ask_slots: KeyedSemaphore = field(default_factory=lambda: KeyedSemaphore(1))
    fallback_slots: KeyedSemaphore = field(default_factory=lambda: KeyedSemaphore(1))
    commit_slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_CONCURRENT_COMMITS))
    # A hint that saves an ask the transaction which looks for a prefetched point. Another replica may outdate it.
    studies_without_prefetch: set[str] = field(default_factory=set)
