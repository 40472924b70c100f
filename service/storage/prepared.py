"""Statements that go straight to the driver. For a short query, `Connection.execute` costs more than the database."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

lazy from service.storage.libpq import execute_prepared

type Processor = Callable[[Any], Any]
type Statement = sa.Select[*tuple[Any, ...]] | sa.Insert | sa.Update


@dataclass(frozen=True)
class _CompiledStatement:
    """A statement's SQL for one dialect, and the conversions between Python's values and the driver's."""

    sql: str
    parameter_names: Sequence[str]
    constants: dict[str, Any]
    default_factories: dict[str, Processor]
    bind_processors: dict[str, Processor]
    result_processors: dict[int, Processor]

    def encode_parameters(self, parameters: Mapping[str, object]) -> list[object]:
        values = {**self.constants, **parameters}
        for name, create_default in self.default_factories.items():
            values[name] = create_default(None)
        for name, process in self.bind_processors.items():
            if values[name] is not None:
                values[name] = process(values[name])
        return [values[name] for name in self.parameter_names]

    def decode_rows(self, rows: list[list[Any]]) -> list[list[Any]]:
        for row in rows:
            for index, process in self.result_processors.items():
                if row[index] is not None:
                    row[index] = process(row[index])
        return rows


class PreparedStatement:
    """A statement of every ask or tell. It is compiled once for each dialect and each set of parameter names.

    It must have no expanding parameter and select no floating-point column, and its types must map NULL to None.
    """

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _CompiledStatement] = {}

    def execute(self, connection: sa.Connection, parameters: Mapping[str, object]) -> list[list[Any]]:
        """Run the statement in the transaction of `connection`, and return the rows that it selects, if any."""
        dialect = connection.dialect
        if (compiled := self._compiled.get(key := (dialect.name, *parameters))) is None:
            compiled = self._compiled[key] = _compile_statement(self._statement, dialect, [*parameters])
        execute = _execute_on_cursor if dialect.name == "sqlite" else execute_prepared
        try:
            return compiled.decode_rows(execute(connection, compiled.sql, compiled.encode_parameters(parameters)))
        except dialect.loaded_dbapi.Error as error:
            raise sa.exc.DBAPIError.instance(compiled.sql, None, error, dialect.loaded_dbapi.Error) from None


def _execute_on_cursor(connection: sa.Connection, sql: str, values: Sequence[object]) -> list[list[Any]]:
    cursor = connection.connection.cursor()
    cursor.execute(sql, values)
    return [list(row) for row in cursor.fetchall()]


def _compile_statement(statement: Statement, dialect: sa.Dialect, names: list[str]) -> _CompiledStatement:
    sql_dialect = dialect if dialect.positional else type(dialect)(paramstyle="numeric_dollar")  # type: ignore[call-arg]
    compiled = statement.compile(dialect=sql_dialect, column_keys=names)
    binds = {name: bind for bind, name in compiled.bind_names.items()}
    bind_processors = {name: bind.type.dialect_impl(dialect).bind_processor(dialect) for name, bind in binds.items()}
    columns: list[sa.ColumnElement[Any]] = [*statement.selected_columns] if isinstance(statement, sa.Select) else []
    result_processors = [column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns]
    defaults: dict[str, Any] = {column.key: column.default for column in compiled.insert_prefetch}
    defaults |= {column.key: column.onupdate for column in compiled.update_prefetch}
    return _CompiledStatement(
        str(compiled),
        compiled.positiontup or [],
        {name: bind.value for name, bind in binds.items() if not bind.required},
        {name: default.arg for name, default in defaults.items()},
        {name: process for name, process in bind_processors.items() if process},
        {index: process for index, process in enumerate(result_processors) if process},
    )
