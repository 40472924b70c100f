"""Plain-text tables."""

from collections.abc import Iterable, Sequence

lazy from rich.cells import cell_len


def format_cell(value: object) -> str:
    """Format `value` with 6 significant digits. Control characters are escaped, so text cannot drive the terminal."""
    if isinstance(value, list):
        return ", ".join(map(format_cell, value))
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def print_line(text: object) -> None:
    """Print `text` with its control characters escaped."""
    print(format_cell(text))


def _measure_width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` under `header` in aligned columns. No cell is wrapped or truncated, so each row is one line."""
    lines = [list(map(format_cell, row)) for row in (header, *rows)]
    widths = [max(map(_measure_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - _measure_width(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())
