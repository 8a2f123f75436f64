"""Reading some rows of a matrix from a file, without mapping all of it."""

from pathlib import Path
from typing import Any

import numpy as np

ALL = slice(None)


def read_rows(path: Path, offset: int, shape: tuple[int, int], dtype: str, rows: slice) -> Any:
    start, stop, _ = rows.indices(shape[0])
    skipped = start * shape[1] * np.dtype(dtype).itemsize
    flat = np.fromfile(path, dtype, (stop - start) * shape[1], offset=offset + skipped)
    return flat.reshape(stop - start, shape[1])
