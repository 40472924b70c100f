"""The generated pages under docs/results."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.harness.options import Options
from benchmarks.harness.suite import Suite

RESULTS_DIRECTORY = Path(__file__).parents[2] / "docs" / "results"
SPEEDUP_NOTE = "A figure is how many times fewer evaluations GRAPE needs, with a 95% interval. Losses are in bold."


def format_speedup(speedup: float, digits: int = 2) -> str:
    """Return `speedup` with `digits` decimals, in bold if it is a loss."""
    text = f"{speedup:.{digits}f}"
    return f"**{text}**" if float(text) < 1 else text


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table."""
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def write_page(name: str, title: str, options: Options, *blocks: str) -> None:
    """Print the page of the part `name`, and save it unless `options.is_quick`. Empty `blocks` are omitted."""
    origin = f"Written by `python -m benchmarks {name}`. [Benchmarks](../benchmarks.md) gives the method."
    text = "\n\n".join(filter(None, [f"# {title}", origin, *blocks])) + "\n"
    if not options.is_quick:
        (RESULTS_DIRECTORY / f"{name}.md").write_text(text)
    print(text)


def format_record_status[R](suite: Suite[R]) -> str:
    """Return a notice that names the variants of GRAPE whose records are stale or absent, or an empty string."""
    stale = ", ".join(f"`{name}`" for name in suite.list_stale_optimizers())
    absent = ", ".join(f"`{name}`" for name in suite.optimizers if not suite.store.load_runs(name))
    notices = [f"**The runs of {stale} come from an earlier version of the search.**"] * bool(stale)
    return " ".join(notices + [f"Not recorded: {absent}."] * bool(absent))


def write_suite_page[R](suite: Suite[R], title: str, options: Options, *blocks: str) -> None:
    """Write the page of `suite`, headed by the status of its records."""
    write_page(suite.name, title, options, format_record_status(suite), *blocks)
