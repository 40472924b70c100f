"""Matrices in files, read a block of rows at a time."""

from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, Literal

import numpy as np

from grape_core.space import Array
from service.errors import InvalidInputError

type Matrix = Array | FileMatrix


@dataclass(frozen=True)
class FileMatrix:
    """A matrix whose bytes start at `offset` in the file `path`.

    It holds no open file or memory map between reads, because Windows cannot delete such a file.
    """

    path: Path
    shape: tuple[int, int]
    dtype: np.dtype[Any] | type[float] = float
    offset: int = 0
    order: Literal["C", "F"] = "C"

    def __getitem__(self, rows: slice) -> Array:
        """Return a copy of `rows`, as doubles."""
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)[rows], float)


def open_npy_matrix(path: Path) -> FileMatrix:
    """Return the matrix in the .npy file `path`, or raise `InvalidInputError`."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TypeError, TokenError) as error:
        raise InvalidInputError(f"body: not a whole .npy file of numbers ({error})") from None
    shape, dtype, offset, is_row_major = array.shape, array.dtype, array.offset, array.flags.c_contiguous
    del array  # or the traceback of the error below would keep the file mapped
    if len(shape) != 2 or dtype.kind not in "fiub":
        raise InvalidInputError(f"body: has dtype {dtype} and shape {shape}; send a row of numbers per candidate")
    return FileMatrix(path, shape, dtype, offset, "C" if is_row_major else "F")
