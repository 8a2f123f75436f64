"""Putting a LoRA adapter on the base, and saving it as a standard PEFT folder."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import peft
import torch
from peft.tuners.lora import LoraLayer
from safetensors.torch import load, save_file
from torch.nn.functional import linear

from shelftune.compute.model import Model
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import write_text

Forward = Callable[[torch.Tensor], torch.Tensor]

_IN_A_LAYER = re.compile(r"\.\d+\.")
_TEXT_PART = "model.language_model."


def _targets(model: Model, wanted: list[str] | None) -> list[str]:
    layers = [(n, m) for n, m in model.get_decoder().named_modules() if _IN_A_LAYER.search(n)]
    known = {name.rpartition(".")[2] for name, m in layers if isinstance(m, torch.nn.Linear)}
    if unknown := sorted(set(wanted or []) - known):
        raise UserError(
            f"`train.target_modules` names {', '.join(unknown)}, which this base's layers lack. "
            f"Choose among {', '.join(sorted(known))}."
        )
    return sorted(wanted or known)


def _adapted(layer: Model, inputs: torch.Tensor) -> torch.Tensor:
    """peft's LoRA forward pass as three matrix products, with no extra pass over the outputs."""
    rows = inputs.flatten(0, -2)
    outputs: torch.Tensor = layer.base_layer(rows)
    if not layer.disable_adapters:
        narrow = linear(rows, layer.lora_A.default.weight) * layer.scaling["default"]
        outputs.addmm_(narrow, layer.lora_B.default.weight.T.to(outputs.dtype))
    return outputs.view(*inputs.shape[:-1], -1)


_OFF = ContextVar("adapter off", default=False)


@contextmanager
def adapter_off() -> Iterator[None]:
    """Turn the adapter off in this thread only. peft's switch would affect all CPU workers."""
    token = _OFF.set(True)
    try:
        yield
    finally:
        _OFF.reset(token)


def _switched(base: Forward, adapted: Forward, inputs: torch.Tensor) -> torch.Tensor:
    return base(inputs) if _OFF.get() else adapted(inputs)


def attach_adapter(model: Model, settings: Train) -> Model:
    torch.manual_seed(settings.seed)
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM",
        target_modules=_targets(model, settings.target_modules),
        r=settings.rank,
        lora_alpha=settings.alpha or 2 * settings.rank,  # type: ignore[arg-type]
        lora_dropout=settings.dropout,
    )
    tuned = peft.get_peft_model(model, lora)
    for layer in tuned.modules():
        if isinstance(layer, LoraLayer):
            lora_layer: Model = layer
            plain = type(layer.base_layer) is torch.nn.Linear and not settings.dropout
            adapted = partial(_adapted, layer) if plain else lora_layer.forward
            lora_layer.forward = partial(_switched, layer.base_layer, adapted)
    return tuned


def _loads_with_its_other_parts(base: Checkpoint) -> bool:
    """Whether AutoModelForCausalLM gives the whole of a multimodal base, and not its text part."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as NAMES

    kind = base.settings("config.json")["model_type"]
    return base.is_multimodal and NAMES.get(kind) != NAMES.get(base.config["model_type"])


def _address_the_text_part(folder: Path, targets: list[str]) -> None:
    """Rename the tensors, or peft would load an untrained adapter with only a warning."""
    weights, settings = folder / "adapter_model.safetensors", folder / "adapter_config.json"
    tensors = load(weights.read_bytes())
    named = {n.replace("model.layers.", f"{_TEXT_PART}layers."): t for n, t in tensors.items()}
    save_file(named, weights, {"format": "pt"})
    pattern = rf"{re.escape(_TEXT_PART)}layers\..*\.({'|'.join(targets)})"
    keys = json.loads(settings.read_bytes()) | {"target_modules": pattern}
    write_text(settings, json.dumps(keys, indent=2))


def save_adapter(model: Model, base: Checkpoint, folder: Path) -> None:
    lora = model.peft_config["default"]
    lora.base_model_name_or_path = base.name
    lora.target_modules = sorted(lora.target_modules)
    model.save_pretrained(folder, save_embedding_layers=False)
    if _loads_with_its_other_parts(base):
        _address_the_text_part(folder, lora.target_modules)
    (folder / "README.md").unlink(missing_ok=True)
