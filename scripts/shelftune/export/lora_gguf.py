"""The lora_gguf rule: a PEFT adapter to llama.cpp's adapter format."""

import json
import math
import re
from functools import partial
from pathlib import Path

from shelftune.errors import UserError
from shelftune.export.chat_keys import trained_chat_keys
from shelftune.models.checkpoint import Checkpoint, text_name
from shelftune.models.converted import converted_adapter
from shelftune.models.families import has_family
from shelftune.models.gguf.file import ARCHITECTURE, Tensor, TensorType, computed, write_gguf
from shelftune.models.record import open_original
from shelftune.models.safetensors_file import stored_tensors
from shelftune.models.to_gguf import ToGguf
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage

ALPHA = "adapter.lora.alpha"
PEFT_NAME = re.compile(r"base_model\.model\.(?P<module>.+)\.lora_(?P<factor>[AB])\.weight")
RETRAIN = "Make the adapter again from this base: shelftune run --forcerun train"


def _alpha(adapter: Path) -> float:
    """The alpha for which llama.cpp's alpha / rank is PEFT's scale."""
    settings = json.loads((adapter / "adapter_config.json").read_bytes())
    for key in ("use_dora", "rank_pattern", "alpha_pattern"):
        if settings.get(key):
            raise UserError(f"{adapter} uses {key}, which a LoRA GGUF cannot hold. {RETRAIN}")
    alpha = float(settings["lora_alpha"])
    return alpha * math.sqrt(settings["r"]) if settings.get("use_rslora") else alpha


def _factors(checkpoint: Checkpoint, adapter: Path) -> tuple[str, list[Tensor]]:
    """The architecture, and the adapter's tensors with its names and row order."""
    if not has_family(checkpoint.config):
        metadata, factors = converted_adapter(checkpoint, adapter)
        return metadata[ARCHITECTURE].value, list(factors.values())
    to_gguf = ToGguf(checkpoint)
    tensors = []
    for original, stored in sorted(stored_tensors(adapter / "adapter_model.safetensors").items()):
        parts = PEFT_NAME.fullmatch(original)
        target = checkpoint.tensors.get(text_name(f"{parts['module']}.weight")) if parts else None
        if not parts or not target or not (name := to_gguf.name(target.name)):
            raise UserError(f"Adapter tensor {original} has no place in the base. {RETRAIN}")
        # B has a row for each row of the weight, and A a column for each column.
        axis = 0 if parts["factor"] == "B" else -1
        if len(stored.shape) != 2 or stored.shape[axis] != target.shape[axis]:
            raise UserError(
                f"Adapter tensor {original} has shape {stored.shape}, which does not fit the "
                f"base's {target.shape}. {RETRAIN}"
            )
        values = partial(to_gguf.ordered if axis == 0 else to_gguf.by_columns, name, stored)
        factor = f"{name}.lora_{parts['factor'].lower()}"
        tensors.append(computed(factor, stored.shape, TensorType.F32, values))
    return to_gguf.family.architecture, tensors


def convert_adapter(base: Path, adapter: Path, output: Path) -> None:
    if not (adapter / "adapter_config.json").exists():
        raise UserError("`train.method: full` makes no LoRA adapter. Ask for merged.gguf.")
    alpha = _alpha(adapter)
    architecture, tensors = _factors(open_original(base), adapter)
    keys = {
        ARCHITECTURE: architecture,
        "general.type": "adapter",
        "adapter.type": "lora",
        ALPHA: alpha,
        **trained_chat_keys(adapter),
    }
    write_gguf(output, keys, tensors)
    say(f"Converted the adapter: {len(tensors)} tensors in {output}.")


if __name__ == "__main__":
    run_stage(convert_adapter)
