"""The stored form of a trial's learning curve: the row width, then a row of step and outcomes for each report."""

import numpy as np

from grape_core.space import Array


def pack_reports(reports: Array) -> Array | None:
    """Return the stored form of `reports`, which has shape (m, 1 + outcome count) and is sorted by step."""
    return np.append(reports.shape[1], reports) if len(reports) else None


def unpack_reports(packed: Array | None, outcome_count: int) -> Array:
    """Invert `pack_reports`. An outcome that was added after the last report is NaN."""
    if packed is None:
        return np.empty((0, 1 + outcome_count))
    stored = packed[1:].reshape(-1, int(packed[0]))
    reports = np.full((len(stored), 1 + outcome_count), np.nan)
    reports[:, : stored.shape[1]] = stored
    return reports
