"""Prepared statements through psycopg's binding of libpq. Its cursors would take most of a turn's CPU time."""

from collections.abc import Sequence
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer

_SUCCESS_STATUSES = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)


def execute_prepared(connection: sa.Connection, sql: str, values: Sequence[object]) -> list[list[Any]]:
    """Return the rows of `sql`, whose placeholders $1, $2, ... stand for `values`. Raise psycopg's errors.

    The engine must set `prepare_threshold=None`, or psycopg would deallocate every statement at a rollback.
    """
    driver: psycopg.Connection[Any] = connection.connection.driver_connection  # type: ignore[assignment]
    pgconn, statements = driver.pgconn, connection.info.setdefault("prepared_statements", {})
    if pgconn.transaction_status == pq.TransactionStatus.IDLE and driver.isolation_level and not driver.autocommit:
        _check_result(pgconn.exec_(f"BEGIN ISOLATION LEVEL {driver.isolation_level.name.replace('_', ' ')}".encode()))
    if sql not in statements:
        name = f"grape_{len(statements)}".encode()
        _check_result(pgconn.prepare(name, sql.encode()))
        statements[sql] = name, Transformer(driver)
    name, transformer = statements[sql]
    parameters: list[Any] = [
        None if value is None else transformer.get_dumper(value, PyFormat.TEXT).dump(value) for value in values
    ]
    result = _check_result(pgconn.exec_prepared(name, parameters))
    if not result.ntuples:
        return []
    transformer.set_pgresult(result)
    rows: list[list[Any]] = transformer.load_rows(0, result.ntuples, list)
    return rows


def _check_result(result: pq.abc.PGresult) -> pq.abc.PGresult:
    if result.status not in _SUCCESS_STATUSES:
        raise psycopg.errors.error_from_result(result)
    return result
