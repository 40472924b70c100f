"""Bulk inserts. Rows are converted to driver values beforehand, so that the write lock is held only to insert them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat
from operator import is_
from typing import Any, Self

import sqlalchemy as sa


@dataclass(frozen=True)
class BulkInsert:
    """`row_count` rows of `table`, as a list of driver values for each column."""

    table: sa.Table
    row_count: int
    columns: dict[str, Sequence[Any]]

    @classmethod
    def encode_columns(cls, dialect: sa.Dialect, table: sa.Table, columns: Mapping[str, Sequence[Any]]) -> Self:
        """Return the insert of `columns`, which have equal lengths. A column that is all None is left out."""
        encoded = {
            name: _encode_values(dialect, table.c[name], values)
            for name, values in columns.items()
            if not all(map(is_, values, repeat(None)))
        }
        return cls(table, len(next(iter(columns.values()))), encoded)

    def execute(self, connection: sa.Connection, first_number: int, **constants: object) -> None:
        """Insert the rows, with the column `number` counting from `first_number`, and `constants` in every row."""
        if not self.row_count:
            return
        dialect = connection.dialect
        columns: dict[str, Iterable[Any]] = {"number": range(first_number, first_number + self.row_count)}
        columns |= {
            name: repeat(*_encode_values(dialect, self.table.c[name], [value])) for name, value in constants.items()
        }
        columns |= self.columns
        target = f"{self.table.name} ({', '.join(map(dialect.identifier_preparer.quote, columns))})"
        rows = zip(*columns.values(), strict=False)
        if dialect.name == "sqlite":
            connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", [*rows])
        else:
            _copy_rows(connection, f"COPY {target} FROM STDIN", rows)


def _encode_values(dialect: sa.Dialect, column: sa.Column[Any], values: Sequence[Any]) -> Sequence[Any]:
    encode = column.type.dialect_impl(dialect).bind_processor(dialect)
    if encode is None or not values:
        return values
    is_constant = all(map(is_, values, repeat(values[0])))  # as the time of an import is
    return [encode(values[0])] * len(values) if is_constant else [*map(encode, values)]


def _copy_rows(connection: sa.Connection, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        with closing(connection.connection.cursor()) as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except driver_error as error:  # SQLAlchemy has no interface to COPY, so it does not translate these
        raise sa.exc.DBAPIError.instance(statement, None, error, driver_error) from None
