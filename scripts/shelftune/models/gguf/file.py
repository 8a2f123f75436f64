"""Reading and writing GGUF files. A tensor's data is read only when it is needed."""

import math
import os
import struct
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import gguf
import numpy as np
from gguf import GGUFValue, GGUFValueType
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from shelftune.errors import UserError
from shelftune.runtime.files import replacing
from shelftune.runtime.progress import progress

TensorType = gguf.GGMLQuantizationType
Metadata = dict[str, GGUFValue]
Values = NDArray[np.float32]
Rows = slice | range | NDArray[np.int64]

ALL = slice(None)
ARCHITECTURE = "general.architecture"
BLOCK_VALUES = 1 << 20
MOST_THREADS = 8
# What Ollama called MXFP4 before llama.cpp gave it a number.
EARLY_MXFP4 = 4


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    """In numpy's order. A GGUF file lists it reversed; mixing the two scrambles the weights."""
    type: TensorType
    stored: Callable[[slice], NDArray[Any]]
    """Reads or computes some rows, in the file's encoding. A row is the last dimension."""

    @property
    def byte_shape(self) -> tuple[int, ...]:
        return tuple(gguf.quant_shape_to_byte_shape(self.shape, self.type))

    def blocks(self) -> list[slice]:
        rows, step = math.prod(self.shape[:-1]), max(1, BLOCK_VALUES // self.shape[-1])
        return [slice(start, start + step) for start in range(0, rows, step)]

    def values(self, rows: slice = ALL) -> Values:
        raw = self.stored(rows).view(np.uint8)
        return np.asarray(gguf.dequantize(raw, self.type), np.float32)


def read_rows(path: Path, offset: int, shape: tuple[int, int], dtype: str, rows: Rows) -> Any:
    """Some rows of a matrix in a file. The map is closed at once, so that none stays resident."""
    return np.array(np.memmap(path, dtype, "r", offset, shape)[rows])


def computed(
    name: str, shape: tuple[int, ...], type_: TensorType, values: Callable[[slice], Values]
) -> Tensor:
    """A tensor that is computed in float32, checked, and rounded once."""

    def stored(rows: slice) -> NDArray[Any]:
        exact = values(rows)
        limit = np.finfo(np.float32 if type_ == TensorType.F32 else np.float16).max
        if not -limit <= exact.min() <= exact.max() <= limit:
            raise UserError(
                f"Tensor {name} holds a value that is not finite in {type_.name}. If training "
                "made it, lower `train.learning_rate`; otherwise get the base again."
            )
        return np.ascontiguousarray(gguf.quantize(exact, type_))

    return Tensor(name, shape, type_, stored)


def bits_of(quantization: str) -> int:
    """The bits in a quantization's name: 4 for Q4_K_M and for 4bit."""
    return int(next(filter(str.isdigit, quantization)))


def entry(value: Any) -> GGUFValue:
    """A metadata value in the type that llama.cpp expects of it: a lone integer is unsigned."""
    if isinstance(value, GGUFValue):
        return value
    if isinstance(value, list):
        return GGUFValue(value, GGUFValueType.ARRAY, GGUFValueType.get_type(value[0]))
    kind = GGUFValueType.get_type(value)
    return GGUFValue(value, GGUFValueType.UINT32 if kind == GGUFValueType.INT32 else kind)


def _pieces(tensors: Sequence[Tensor]) -> Iterator[NDArray[Any]]:
    """The tensors' bytes and padding in order, computed a few blocks ahead on every core."""
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    ahead: deque[Future[NDArray[Any]]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for tensor in tensors:
            for rows in tensor.blocks():
                ahead.append(pool.submit(tensor.stored, rows))
                while len(ahead) > 2 * threads:
                    yield ahead.popleft().result()
            padding = -math.prod(tensor.byte_shape) % gguf.GGUF_DEFAULT_ALIGNMENT
            ahead.append(pool.submit(partial(np.zeros, padding, np.uint8)))
        yield from (piece.result() for piece in ahead)


def write_gguf(path: Path, keys: Mapping[str, Any], tensors: Sequence[Tensor]) -> None:
    metadata = {key: entry(value) for key, value in keys.items()}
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
        with closing(writer):
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
        # GGUFWriter can only write whole tensors, which may not fit in memory.
        with scratch.open("ab") as file:
            writer.write_padding(file, file.tell())
            for piece in _pieces(tensors):
                task.advance(file.write(piece.data))


def _read_text(file: BinaryIO) -> str:
    return file.read(*struct.unpack("<Q", file.read(8))).decode()


def _read_values(file: BinaryIO, kind: GGUFValueType, count: int) -> list[Any]:
    if kind == GGUFValueType.STRING:
        return [_read_text(file) for _ in range(count)]
    dtype = np.dtype(gguf.GGUFReader.gguf_scalar_to_np[kind]).newbyteorder("<")
    return list(np.frombuffer(file.read(count * dtype.itemsize), dtype, count).tolist())


def _read_entry(file: BinaryIO) -> GGUFValue:
    kind = GGUFValueType(*struct.unpack("<I", file.read(4)))
    if kind != GGUFValueType.ARRAY:
        return GGUFValue(_read_values(file, kind, 1)[0], kind)
    item, count = struct.unpack("<IQ", file.read(12))
    return GGUFValue(_read_values(file, item, count), kind, GGUFValueType(item))


def read_gguf(path: Path) -> tuple[Metadata, dict[str, Tensor]]:
    """Read the header.

    gguf.GGUFReader takes seconds over a vocabulary, and its map keeps every tensor resident.
    """
    listed = []
    try:
        with path.open("rb") as file:
            magic, version, tensor_count, key_count = struct.unpack("<4sIQQ", file.read(24))
            if magic != b"GGUF" or version not in (2, 3):
                raise ValueError("it has no GGUF header")
            metadata = {_read_text(file): _read_entry(file) for _ in range(key_count)}
            for _ in range(tensor_count):
                name, (rank,) = _read_text(file), struct.unpack("<I", file.read(4))
                *shape, kind, offset = struct.unpack(f"<{rank}QIQ", file.read(8 * rank + 12))
                if kind == EARLY_MXFP4:
                    raise UserError(
                        f"{path} has the layout of Ollama's first gpt-oss. Get the current one "
                        "with `ollama pull`, or remove `base.ollama` and `base.gguf`."
                    )
                listed.append((name, tuple(reversed(shape)), TensorType(kind), offset))
            alignment = metadata.get("general.alignment", entry(gguf.GGUF_DEFAULT_ALIGNMENT)).value
            start = file.tell() + -file.tell() % alignment
        tensors = {}
        for name, dimensions, kind, offset in listed:
            *outer, width = gguf.quant_shape_to_byte_shape(dimensions, kind)
            if start + offset + math.prod(outer) * width > path.stat().st_size:
                raise ValueError(f"it ends inside tensor {name}")
            stored = partial(read_rows, path, start + offset, (math.prod(outer), width), "u1")
            tensors[name] = Tensor(name, dimensions, kind, stored)
    except (ValueError, KeyError, struct.error, OverflowError, MemoryError) as error:
        cause = str(error) or "its header is garbled"
        raise UserError(f"{path} is damaged ({cause}). Get or make it again.") from error
    return metadata, tensors
