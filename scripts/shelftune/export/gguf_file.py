"""GGUF files as metadata and tensors that are read only when they are written."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import gguf
import numpy as np
from gguf import GGUFValue, GGUFValueType
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.files import replacing
from shelftune.progress import progress

TensorType = gguf.GGMLQuantizationType
Metadata = dict[str, GGUFValue]
Values = NDArray[np.float32]

ARCHITECTURE = "general.architecture"
SCALARS = {
    kind: struct.Struct(f"<{code}")
    for kind, code in zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True)
}


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    """In numpy's order. A GGUF file lists it reversed; mixing the two scrambles the weights."""
    type: TensorType
    stored: Callable[[], NDArray[Any]]
    """Reads or computes the bytes as they lie in the file."""

    @property
    def byte_shape(self) -> tuple[int, ...]:
        return tuple(gguf.quant_shape_to_byte_shape(self.shape, self.type))

    def values(self) -> Values:
        raw = self.stored().view(np.uint8).reshape(self.byte_shape)
        return np.asarray(gguf.dequantize(raw, self.type), np.float32).reshape(self.shape)


def computed(
    name: str, shape: tuple[int, ...], type_: TensorType, values: Callable[[], Values]
) -> Tensor:
    """A tensor that is computed in float32, checked, and rounded once."""

    def stored() -> NDArray[Any]:
        exact = values()
        limit = np.finfo(np.float32 if type_ == TensorType.F32 else np.float16).max
        if not -limit <= exact.min() <= exact.max() <= limit:
            raise UserError(
                f"Tensor {name} holds a value that is not finite in {type_.name}. If training "
                "made it, lower `train.learning_rate`; otherwise get the base again."
            )
        return np.ascontiguousarray(gguf.quantize(exact, type_))

    return Tensor(name, shape, type_, stored)


def entry(value: Any) -> GGUFValue:
    """A metadata value in the type that llama.cpp expects of it: a lone integer is unsigned."""
    if isinstance(value, list):
        return GGUFValue(value, GGUFValueType.ARRAY, GGUFValueType.get_type(value[0]))
    kind = GGUFValueType.get_type(value)
    return GGUFValue(value, GGUFValueType.UINT32 if kind == GGUFValueType.INT32 else kind)


def write_gguf(path: Path, metadata: Metadata, tensors: Sequence[Tensor]) -> None:
    sizes = [math.prod(tensor.byte_shape) for tensor in tensors]
    with replacing(path) as scratch, progress(f"Writing {path.name}", sum(sizes), "bytes") as task:
        writer = gguf.GGUFWriter(scratch, metadata[ARCHITECTURE].value)
        for key, item in metadata.items():
            if key not in (ARCHITECTURE, "general.alignment"):
                writer.add_key_value(key, item.value, item.type, item.sub_type)
        for tensor, size in zip(tensors, sizes, strict=True):
            writer.add_tensor_info(
                tensor.name, tensor.byte_shape, np.dtype(np.uint8), size, tensor.type
            )
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            for tensor, size in zip(tensors, sizes, strict=True):
                writer.write_tensor_data(tensor.stored())
                task.advance(size)
        finally:
            writer.close()


def _read(file: BinaryIO, kind: int) -> Any:
    if kind == GGUFValueType.STRING:
        return file.read(_read(file, GGUFValueType.UINT64)).decode()
    return SCALARS[kind].unpack(file.read(SCALARS[kind].size))[0]


def _read_entry(file: BinaryIO) -> GGUFValue:
    kind = GGUFValueType(_read(file, GGUFValueType.UINT32))
    if kind != GGUFValueType.ARRAY:
        return GGUFValue(_read(file, kind), kind)
    item, count = struct.unpack("<IQ", file.read(12))
    return GGUFValue([_read(file, item) for _ in range(count)], kind, GGUFValueType(item))


def read_gguf(path: Path) -> tuple[Metadata, dict[str, Tensor]]:
    """Read the header.

    gguf.GGUFReader takes seconds over a vocabulary, and its map keeps every tensor resident.
    """
    metadata: Metadata = {}
    listed = []
    try:
        with path.open("rb") as file:
            magic, version, tensor_count, key_count = struct.unpack("<4sIQQ", file.read(24))
            if magic != b"GGUF" or version not in (2, 3):
                raise ValueError("it has no GGUF header")
            for _ in range(key_count):
                key = _read(file, GGUFValueType.STRING)
                metadata[key] = _read_entry(file)
            for _ in range(tensor_count):
                name, rank = _read(file, GGUFValueType.STRING), _read(file, GGUFValueType.UINT32)
                *shape, kind, offset = struct.unpack(f"<{rank}QIQ", file.read(8 * rank + 12))
                listed.append((name, tuple(reversed(shape)), TensorType(kind), offset))
            alignment = metadata.get("general.alignment", entry(gguf.GGUF_DEFAULT_ALIGNMENT)).value
            start = file.tell() + -file.tell() % alignment
        tensors = {}
        for name, dimensions, kind, offset in listed:
            size = math.prod(gguf.quant_shape_to_byte_shape(dimensions, kind))
            if start + offset + size > path.stat().st_size:
                raise ValueError(f"it ends inside tensor {name}")
            stored = partial(np.fromfile, path, np.uint8, size, offset=start + offset)
            tensors[name] = Tensor(name, dimensions, kind, stored)
    except (ValueError, KeyError, struct.error) as error:
        raise UserError(f"{path} is damaged ({error}). Delete it and run again.") from error
    return metadata, tensors
