"""Putting a LoRA adapter on the base, and saving it as a standard PEFT folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import peft
import torch
from safetensors.torch import save_file
from torch.nn.functional import linear

from shelftune.compute.model import Model
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint

_IN_A_LAYER = re.compile(r"\.\d+\.")
_TEXT_LAYERS = "model.language_model.layers."
_OFF = ContextVar("adapter off", default=False)


def _targets(model: Model, wanted: list[str] | None) -> list[str]:
    layers = [(n, m) for n, m in model.get_decoder().named_modules() if _IN_A_LAYER.search(n)]
    known = {name.rpartition(".")[2] for name, m in layers if isinstance(m, torch.nn.Linear)}
    if unknown := sorted(set(wanted or []) - known):
        raise UserError(
            f"`train.target_modules` names {', '.join(unknown)}, which this base's layers lack. "
            f"Choose among {', '.join(sorted(known))}."
        )
    return sorted(wanted or known)


@contextmanager
def adapter_off() -> Iterator[None]:
    """Turn the adapter off in this thread only. peft's switch would affect all CPU workers."""
    token = _OFF.set(True)
    try:
        yield
    finally:
        _OFF.reset(token)


def _forward(layer: Model, inputs: torch.Tensor) -> Any:
    """peft's forward pass. A plain layer's takes three matrix products, with no other pass."""
    if _OFF.get():
        return layer.base_layer(inputs)
    has_dropout = isinstance(layer.lora_dropout.default, torch.nn.Dropout)
    kind = type(layer.base_layer).__name__
    # A base that came in 4 bits keeps its own dtype, so without autocast it needs peft's casts.
    is_cast = kind == "Linear4bit" and torch.is_autocast_enabled(inputs.device.type)
    if has_dropout or not (kind == "Linear" or is_cast):
        return type(layer).forward(layer, inputs)
    rows = inputs.flatten(0, -2)
    outputs = layer.base_layer(rows)
    narrow = linear(rows, layer.lora_A.default.weight) * layer.scaling["default"]
    # Autograd may forbid a change in place to the result of bitsandbytes' own function.
    add = outputs.addmm_ if kind == "Linear" else outputs.addmm
    outputs = add(narrow, layer.lora_B.default.weight.T.to(outputs.dtype))
    return outputs.view(*inputs.shape[:-1], -1)


def attach_adapter(model: Model, settings: Train) -> Model:
    torch.manual_seed(settings.seed)
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM",
        target_modules=_targets(model, settings.target_modules),
        r=settings.rank,
        lora_alpha=settings.alpha or 2 * settings.rank,  # type: ignore[arg-type]
        lora_dropout=settings.dropout,
    )
    tuned: Model = peft.get_peft_model(model, lora)
    for layer in tuned.modules():
        if hasattr(layer, "lora_A"):
            layer.forward = partial(_forward, layer)
    return tuned


def _loads_with_its_other_parts(base: Checkpoint) -> bool:
    """Whether AutoModelForCausalLM gives the whole of a multimodal base, and not its text part."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as NAMES

    kind = base.settings("config.json")["model_type"]
    return base.is_multimodal and NAMES.get(kind) != NAMES.get(base.config["model_type"])


def save_adapter(model: Model, base: Checkpoint, folder: Path) -> None:
    lora = replace(model.peft_config["default"], inference_mode=True)
    lora.base_model_name_or_path, lora.target_modules = base.name, sorted(lora.target_modules)
    tensors = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    # Without the full names, peft would load an untrained adapter with only a warning.
    if _loads_with_its_other_parts(base):
        tensors = {name.replace("model.layers.", _TEXT_LAYERS): t for name, t in tensors.items()}
        lora.target_modules = rf"{re.escape(_TEXT_LAYERS)}.*\.({'|'.join(lora.target_modules)})"
    lora.save_pretrained(folder)
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
