"""Choosing the device, and the number format that is both safe and fast on it."""

import math
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from numpy.typing import NDArray

from shelftune.compute.cpu_workers import in_workers, worker_count
from shelftune.compute.hardware.memory import GpuMemory
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.progress import counted


@dataclass(frozen=True)
class Device:
    kind: str
    """cuda, rocm, mps or cpu."""
    dtype: torch.dtype

    @property
    def place(self) -> str:
        """torch's name for the device. ROCm builds call their GPUs cuda."""
        return "cuda" if self.kind == "rocm" else self.kind

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def gpu(self) -> Any:
        """torch's module for a GPU with memory of its own, or None."""
        return None if self.kind in ("cpu", "mps") else torch.get_device_module(self.place)

    def __str__(self) -> str:
        if self.gpu:
            return f"{self.gpu.get_device_name()} in {self.dtype_name}"
        threads = counted(torch.get_num_threads(), "CPU thread")
        return f"{'the Apple GPU' if self.kind == 'mps' else threads} in {self.dtype_name}"

    def autocast(self) -> AbstractContextManager[None]:
        if self.dtype == torch.float32:
            return torch.autocast(self.place, enabled=False)
        return torch.autocast(self.place, self.dtype)

    def free_bytes(self) -> int:
        """The driver counts what torch holds in reserve as taken, but torch can use it again."""
        if gpu := self.gpu:
            return int(gpu.mem_get_info()[0] + gpu.memory_reserved() - gpu.memory_allocated())
        return int(psutil.virtual_memory().available)

    def put(self, values: torch.Tensor | NDArray[Any]) -> torch.Tensor:
        """Send values from the host. A plain copy would wait for all that the GPU has queued."""
        tensor = torch.as_tensor(values)
        pinned = tensor.pin_memory() if self.place == "cuda" else tensor
        return pinned.to(self.place, non_blocking=bool(self.gpu))

    def flops(self) -> float:
        """Operations a second in a matrix product: the best of a few short tries."""
        size = 768 if self.kind == "cpu" else 4096
        matrix = torch.ones(size, size, device=self.place, dtype=self.dtype)

        def multiply(_: int) -> float:
            return sum((matrix @ matrix.T)[0, 0].item() for _ in range(4))

        rates = []
        for workers in [1, worker_count(self.place)] * 8:
            started = time.perf_counter()
            list(in_workers(multiply, range(workers), workers))
            rates.append(workers * 4 * 2 * size**3 / (time.perf_counter() - started))
        return max(rates)


def _available() -> list[str]:
    gpus = []
    if torch.cuda.is_available():
        gpus.append("rocm" if torch.version.hip else "cuda")
    if torch.backends.mps.is_available():
        gpus.append("mps")
    return [*gpus, "cpu"]


def has_bfloat16(kind: str) -> bool:
    """Whether the hardware has bfloat16. Emulating it is several times slower than float32."""
    if kind == "cpu":
        features = torch.cpu.get_capabilities()
        return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    if kind == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def choose_kind(wanted: str) -> str:
    available = _available()
    kind = available[0] if wanted in ("auto", "cuda") and "rocm" in available else wanted
    kind = available[0] if kind == "auto" or (kind == "gpu" and available[1:]) else kind
    if kind not in available:
        raise UserError(
            f"`train.device` is {wanted}, but torch {torch.__version__} finds only "
            f"{' and '.join(available)}. Check the driver and the torch build (docs/install.md), "
            "use a GPU elsewhere with --profile (docs/ssh.md), or set `preset: small`, which "
            "needs none."
        )
    return kind


def gpu_of(kind: str) -> GpuMemory | None:
    """The memory of a GPU that has its own."""
    return GpuMemory(*torch.cuda.mem_get_info()) if kind in ("cuda", "rocm") else None


def _is_stored_in_bfloat16(model: Checkpoint) -> bool:
    """Until the weights are downloaded, go by config.json. Most weights are in bfloat16."""
    if not model.is_complete():
        return (model.config.get("dtype") or model.config.get("torch_dtype")) in (None, "bfloat16")
    floats = [tensor for tensor in model.tensors.values() if tensor.dtype not in ("U8", "I8")]
    return max(floats, key=lambda tensor: math.prod(tensor.shape)).dtype == "BF16"


def choose_device(wanted: str, precision: str, model: Checkpoint) -> Device:
    """Use bfloat16 only for weights stored in it: rounding others would change the model."""
    kind = choose_kind(wanted)
    if precision != "auto":
        return Device(kind, getattr(torch, precision))
    # gpt-oss overflows in float16, and does not fit in float32.
    needs_bfloat16 = model.quantization == "mxfp4" and kind != "cpu"
    if _is_stored_in_bfloat16(model) and (has_bfloat16(kind) or needs_bfloat16):
        return Device(kind, torch.bfloat16)
    return Device(kind, torch.float16 if kind in ("cuda", "rocm") else torch.float32)
