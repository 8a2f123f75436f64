"""The weights that a correct export holds before it is quantized.

They are worked out from the base and the adapter's folder, and not by the export stages, whose
results they check.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from shelftune.models.checkpoint import Checkpoint, text_name
from shelftune.models.converted import converted_adapter, converted_base
from shelftune.models.dialect import DIALECTS, in_dialect, standardized
from shelftune.models.families import has_family
from shelftune.models.gguf.file import ALL, Tensor, TensorType, Values, computed, read_gguf
from shelftune.models.safetensors_file import stored_tensors
from shelftune.models.to_gguf import ToGguf

Read = Callable[[], Values]


@dataclass(frozen=True)
class Expected:
    """Tensors, by their names in the served file."""

    base: Mapping[str, Tensor]
    trained: Mapping[str, Tensor]
    """Only the tensors that training changed."""


def _with_update(weight: Tensor, a: Read, b: Read, scale: float) -> Tensor:
    def values(rows: slice) -> Values:
        return np.asarray(weight.values(rows) + (b()[rows] * scale) @ a(), np.float32)

    return computed(weight.name, weight.shape, TensorType.F16, values)


def _scale(adapter: Path) -> float:
    settings = json.loads((adapter / "adapter_config.json").read_bytes())
    rank = math.sqrt(settings["r"]) if settings.get("use_rslora") else settings["r"]
    return float(settings["lora_alpha"] / rank)


def _adapted(
    adapter: Path, to_gguf: ToGguf, base: Mapping[str, Tensor], architecture: str
) -> dict[str, Tensor]:
    saved = stored_tensors(adapter / "adapter_model.safetensors").items()
    stored = {text_name(key.removeprefix("base_model.model.")): one for key, one in saved}
    trained = {}
    for original in to_gguf.base.tensors:
        module = original.removesuffix(".weight")
        if (a := stored.get(f"{module}.lora_A.weight")) and (name := to_gguf.name(original)):
            b, own = stored[f"{module}.lora_B.weight"], in_dialect(architecture, name)
            factors = (
                partial(to_gguf.by_columns, name, a, ALL),
                partial(to_gguf.ordered, name, b, ALL),
            )
            trained[own] = _with_update(base[own], *factors, _scale(adapter))
    return trained


def _by_llama_cpp(original: Checkpoint, adapter: Path) -> Expected:
    """For a model with no family here, only llama.cpp's converter knows the tensors' names."""
    base, factors = read_gguf(converted_base(original))[1], converted_adapter(original, adapter)[1]
    trained = {
        name: _with_update(weight, a.values, factors[f"{name}.lora_b"].values, _scale(adapter))
        for name, weight in base.items()
        if (a := factors.get(f"{name}.lora_a"))
    }
    return Expected(base, trained)


def expected_weights(
    original: Checkpoint, named_gguf: str | None, adapter: Path, architecture: str
) -> Expected:
    """Nothing is read until a tensor's rows are asked for."""
    if not has_family(original.config):
        return _by_llama_cpp(original, adapter)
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
