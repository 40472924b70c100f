"""Evaluations needed when outcomes go missing at random, against dropping the incomplete rows."""

from functools import partial

from benchmarks.harness.options import Options
from benchmarks.harness.run import complete_run
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers.grape import run_with_missing_outcomes
from benchmarks.problems.labs import LabRun
from benchmarks.problems.missing import BUDGET, MISSING_PROBLEMS, create_missing_run
from benchmarks.reporting.comparison import Comparison
from benchmarks.reporting.pages import SPEEDUP_NOTE, write_suite_page

DROPPING = "grape-dropping-rows"
SUITE = Suite[LabRun](
    "missing",
    MISSING_PROBLEMS,
    {
        GRAPE: OptimizerSpec(partial(run_with_missing_outcomes, drops_incomplete_rows=False), 20),
        DROPPING: OptimizerSpec(partial(run_with_missing_outcomes, drops_incomplete_rows=True), 20),
    },
    lambda search, *arguments: complete_run(search, create_missing_run(*arguments)),
)


def write_report(options: Options) -> None:
    comparison = Comparison(SUITE.store, dict.fromkeys(MISSING_PROBLEMS, BUDGET), [DROPPING])
    write_suite_page(
        SUITE, "Missing outcomes", options, SPEEDUP_NOTE, *comparison.format_all({"all": MISSING_PROBLEMS})
    )
