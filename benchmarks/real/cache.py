"""A disk cache of derived arrays, in the user's cache directory."""

from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from platformdirs import user_cache_path

type Arrays = dict[str, Any]


def load_cached_arrays(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Return the arrays stored under `key`, calling `compute` on a cache miss. The write is atomic."""
    path = user_cache_path("grape-benchmarks", ensure_exists=True) / f"{key}.npz"
    if not path.exists():
        arrays = compute()
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.savez(file, **arrays)
        Path(file.name).replace(path)
    with np.load(path) as archive:
        return dict(archive)
