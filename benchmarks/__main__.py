"""Record the runs that are missing, measure performance, and write the pages under docs/results."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.harness.options import Options
from benchmarks.harness.suite import GRAPE, Suite, configure_process, record_runs

_QUALITY_PARTS = (
    *("real", "conditional", "pruning", "transfer", "descriptors", "prompts", "safety", "targets", "missing"),
    *("simulators", "synthetic", "labs", "drift", "pools", "attacks"),
)
_PERFORMANCE_PARTS = ("speed", "features", "overhead", "interfaces", "dashboard", "load", "crashes")
MODULES = {
    **{part: f"benchmarks.quality.{part}" for part in _QUALITY_PARTS},
    "coverage": "benchmarks.quality.coverage",
    **{part: f"benchmarks.performance.{part}" for part in _PERFORMANCE_PARTS},
}
_PARTS_WITHOUT_DATA = ("simulators", "synthetic", "drift", *(part for part in _PERFORMANCE_PARTS if part != "features"))


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", choices=MODULES, help="by default, all that the data allows")
    add("--data", type=Path, help="the directory of public data; docs/benchmarks.md lists its files")
    add("--optimizers", nargs="*", metavar="NAME", help="by default, GRAPE and its variants; with no name, only report")
    add("--tasks", nargs="+", metavar="NAME", help="record only these tasks")
    add("--seeds", type=int, help="record this many seeds, instead of each optimizer's own number")
    add("--processes", type=int, default=1, help="record in this many processes")
    add("--again", action="store_true", help="first delete all records of the selected optimizers")
    add("--quick", action="store_true", help="measure performance at reduced sizes; print pages without saving them")
    add("--baseline", type=Path, help="the `grape` executable of another version, for `overhead` to measure too")
    return parser


def _validate_names(parser: argparse.ArgumentParser, flag: str, names: Sequence[str] | None, known: list[str]) -> None:
    if unknown := [name for name in names or [] if name not in known]:
        parser.error(f"{flag}: unknown {', '.join(unknown)}; expected any of {', '.join(dict.fromkeys(known))}")


def _record_suite(suite: Suite[Any], arguments: argparse.Namespace, options: Options) -> None:
    if arguments.optimizers is None:
        optimizers = [name for name in suite.optimizers if name.startswith(GRAPE)]
    else:
        optimizers = [name for name in suite.optimizers if name in arguments.optimizers]
    if not (tasks := [name for name in suite.tasks if name in (arguments.tasks or suite.tasks)]):
        return
    for name in optimizers if arguments.again else []:
        suite.store.delete_runs(name)
    record_runs(suite, optimizers, tasks, options.data_directory, arguments.seeds, arguments.processes)


def main(argv: Sequence[str] | None = None) -> None:
    parser = _create_parser()
    arguments = parser.parse_args(argv)
    parts = arguments.parts or (MODULES if arguments.data else _PARTS_WITHOUT_DATA)
    if not arguments.data and (unavailable := [part for part in parts if part not in _PARTS_WITHOUT_DATA]):
        parser.error(f"--data is required for {', '.join(unavailable)}")
    modules = {part: import_module(MODULES[part]) for part in parts}
    suites = {part: module.SUITE for part, module in modules.items() if part in _QUALITY_PARTS}
    _validate_names(parser, "--optimizers", arguments.optimizers, [n for s in suites.values() for n in s.optimizers])
    _validate_names(parser, "--tasks", arguments.tasks, [name for suite in suites.values() for name in suite.tasks])
    options = Options(arguments.data or Path(), arguments.quick, arguments.baseline)
    configure_process()
    for part, module in modules.items():
        if part in suites:
            _record_suite(suites[part], arguments, options)
        module.write_report(options)


if __name__ == "__main__":
    main()
