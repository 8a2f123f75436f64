"""A model's folder in the Hugging Face layout: its settings and its safetensors."""

import json
import math
import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError

STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class StoredTensor:
    """Where a tensor lies in a safetensors file.

    The safetensors package reads bf16 only through torch, which export must not need.
    """

    name: str
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read(self) -> NDArray[np.float32]:
        if self.dtype not in STORAGE:
            raise UserError(
                f"Tensor {self.name} in {self.path} is {self.dtype}. Use a 16- or 32-bit model."
            )
        stored = np.fromfile(
            self.path, STORAGE[self.dtype], math.prod(self.shape), offset=self.offset
        ).reshape(self.shape)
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
class Checkpoint:
    name: str
    folder: Path
    identity: str
    """The exact version: a hub commit, or a digest of a folder's files."""

    def settings(self, file: str) -> dict[str, Any]:
        """One of the folder's JSON files, or nothing if it is absent."""
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except ValueError as error:
            raise UserError(f"{path} is damaged ({error}). Delete it and get it again.") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.settings("config.json")

    def weight_files(self) -> list[Path]:
        shards = self.settings("model.safetensors.index.json").get("weight_map", {}).values()
        return [self.folder / name for name in sorted(set(shards)) or ["model.safetensors"]]

    def is_complete(self) -> bool:
        needed = [self.folder / "config.json", self.folder / "tokenizer.json"]
        return all(path.exists() for path in needed + self.weight_files())

    @cached_property
    def tensors(self) -> dict[str, StoredTensor]:
        return {n: t for path in self.weight_files() for n, t in stored_tensors(path).items()}

    @property
    def parameters(self) -> int:
        return sum(math.prod(tensor.shape) for tensor in self.tensors.values())
