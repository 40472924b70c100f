"""The command-line options that the reports read."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    """Options of `write_report`.

    Attributes:
        data_directory: The directory of public data.
        is_quick: Measure at reduced sizes, and print the page without saving it.
        baseline_program: The `grape` executable of another version, whose server is measured in the same run.
    """

    data_directory: Path = Path("data")
    is_quick: bool = False
    baseline_program: Path | None = None

    def select_size[T](self, full: T, quick: T) -> T:
        """Return `quick` if `is_quick` is set, and otherwise `full`."""
        return quick if self.is_quick else full
