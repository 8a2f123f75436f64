"""The weights that a right export holds before it is quantized.

They are worked out from the base and the adapter's folder, and not by the export stages, whose
results they check.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shelftune.export.dialect import standardized
from shelftune.gguf.file import Tensor, TensorType, Values, computed, read_gguf
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.families import DIALECTS, in_dialect
from shelftune.models.safetensors_file import StoredTensor, stored_tensors
from shelftune.models.to_gguf import ToGguf


@dataclass(frozen=True)
class Expected:
    """Both by their names in the served file."""

    base: Mapping[str, Tensor]
    trained: Mapping[str, Tensor]
    """Only the tensors that training changed."""


def _with_update(
    weight: Tensor, a: StoredTensor, b: StoredTensor, order: NDArray[np.int64], scale: float
) -> Tensor:
    def values(rows: slice) -> Values:
        update = (b.read()[order[rows]] * scale) @ a.read()
        return np.asarray(weight.values(rows) + update, np.float32)

    return computed(weight.name, weight.shape, TensorType.F16, values)


def _adapted(
    adapter: Path, to_gguf: ToGguf, base: Mapping[str, Tensor], architecture: str
) -> dict[str, Tensor]:
    settings = json.loads((adapter / "adapter_config.json").read_bytes())
    rank = math.sqrt(settings["r"]) if settings.get("use_rslora") else settings["r"]
    stored = stored_tensors(adapter / "adapter_model.safetensors")
    trained = {}
    for original in to_gguf.base.tensors:
        module = f"base_model.model.{original.removesuffix('.weight')}"
        if (a := stored.get(f"{module}.lora_A.weight")) and (name := to_gguf.name(original)):
            b, own = stored[f"{module}.lora_B.weight"], in_dialect(architecture, name)
            order = to_gguf.order(name, b.shape[0])
            trained[own] = _with_update(base[own], a, b, order, settings["lora_alpha"] / rank)
    return trained


def expected_weights(
    original: Checkpoint, named_gguf: str | None, adapter: Path, architecture: str
) -> Expected:
    """Nothing is read until a tensor's rows are asked for."""
    to_gguf = ToGguf(original)
    if named_gguf:
        metadata, base = read_gguf(Path(named_gguf))
        base = base if architecture in DIALECTS else standardized(metadata, base)[1]
    else:
        base = {tensor.name: tensor for tensor in to_gguf.tensors()}
    if (adapter / "adapter_config.json").exists():
        return Expected(base, _adapted(adapter, to_gguf, base, architecture))
    trained = {t.name: t for t in ToGguf(Checkpoint(str(adapter), adapter, "")).tensors()}
    if "output.weight" in base:  # Some converters write a tied head out.
        trained.setdefault("output.weight", trained["token_embd.weight"])
    return Expected(base, trained)
