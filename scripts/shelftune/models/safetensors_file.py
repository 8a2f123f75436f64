"""Reading and writing safetensors files, a few rows at a time.

The safetensors package reads bf16 only through torch, which export must not need, and writes only
tensors that are fully in memory.
"""

import json
import math
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.models.gguf.file import ALL, Rows, read_rows
from shelftune.runtime.progress import progress

STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "U8": "u1"}


@dataclass(frozen=True)
class StoredTensor:
    name: str
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def raw(self, rows: Rows = ALL, width: int | None = None) -> NDArray[Any]:
        """The stored values, in rows of `width`, which by default is the last dimension."""
        if self.dtype not in STORAGE:
            raise UserError(
                f"Tensor {self.name} in {self.path} is {self.dtype}. Use a 16- or 32-bit model."
            )
        width = width or self.shape[-1]
        shape = math.prod(self.shape) // width, width
        return np.asarray(read_rows(self.path, self.offset, shape, STORAGE[self.dtype], rows))

    def read(self, rows: Rows = ALL) -> NDArray[np.float32]:
        stored = self.raw(rows)
        if self.dtype == "BF16":
            stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return stored.astype(np.float32, copy=False)


def stored_tensors(path: Path) -> dict[str, StoredTensor]:
    try:
        with path.open("rb") as file:
            (length,) = struct.unpack("<Q", file.read(8))
            header = json.loads(file.read(min(length, path.stat().st_size)))
        header.pop("__metadata__", None)
        end = max(entry["data_offsets"][1] for entry in header.values())
        if 8 + length + end > path.stat().st_size:
            raise ValueError("it is cut short")
    except (ValueError, struct.error) as error:
        raise UserError(f"{path} is damaged ({error}). Delete it and get it again.") from error
    return {
        name: StoredTensor(
            name, path, 8 + length + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"])
        )
        for name, entry in header.items()
    }


@dataclass(frozen=True)
class Pending:
    """A tensor to be written, whose bytes come in pieces."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    pieces: Callable[[], Iterable[NDArray[Any]]]


def write_safetensors(path: Path, tensors: Sequence[Pending], title: str) -> None:
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for tensor in tensors:
        start, end = end, end + math.prod(tensor.shape) * np.dtype(STORAGE[tensor.dtype]).itemsize
        entry = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": [start, end]}
        header[tensor.name] = entry
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file, progress(title, end, "bytes") as task:
        file.write(struct.pack("<Q", len(text)) + text)
        for tensor in tensors:
            for piece in tensor.pieces():
                task.advance(file.write(np.ascontiguousarray(piece).data))
