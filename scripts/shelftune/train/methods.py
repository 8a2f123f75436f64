"""What differs between training an adapter and training the weights themselves."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from transformers.modeling_layers import GradientCheckpointingLayer

from shelftune.compute.device import Device
from shelftune.compute.model import Model, load_model
from shelftune.config.model import Train
from shelftune.models.chat.format import ChatFormat
from shelftune.models.checkpoint import HEAD, Checkpoint
from shelftune.models.families import has_family
from shelftune.models.safetensors_file import Pending, write_safetensors
from shelftune.runtime.files import write_text
from shelftune.train.attention import attend_within_examples
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.lora import adapter_off, attach_adapter, save_adapter


def load_for(base: Checkpoint, settings: Train, device: Device, quant: str | None) -> Model:
    """Full training loads the weights in float32, or small updates would round to nothing."""
    full = settings.method == "full"
    return load_model(base, replace(device, dtype=torch.float32) if full else device, quant)


def has_dropout(model: Model) -> bool:
    """A model of an unknown family may have dropout that is no module."""
    found = any(isinstance(module, torch.nn.Dropout) and module.p for module in model.modules())
    return found or not has_family(model.config.to_dict())


def checkpoint_layers(model: Model, batch_plan: BatchPlan) -> None:
    if not batch_plan.gradient_checkpointing:
        return
    # A CUDA graph cannot capture the saving of the random state, which only dropout needs.
    options = {"use_reentrant": False, "preserve_rng_state": has_dropout(model)}
    model.activation_checkpointing_enable(options)
    model.disable_input_require_grads()  # Only the reentrant kind needs the embeddings' gradient.
    layers = [layer for layer in model.modules() if isinstance(layer, GradientCheckpointingLayer)]
    for layer in layers[::-1][: batch_plan.kept_layers]:
        layer.gradient_checkpointing = False


def trainable(model: Model, settings: Train, batch_plan: BatchPlan) -> Model:
    attend_within_examples(model)
    model = model if settings.method == "full" else attach_adapter(model, settings)
    checkpoint_layers(model, batch_plan)
    return model


def _save_weights(model: Model, base: Checkpoint, folder: Path) -> None:
    """Matrices are rounded to F16 as the export rounds them. bf16 would lose much of the update."""

    def values(weight: torch.Tensor) -> list[NDArray[Any]]:
        return [weight.detach().to("cpu", torch.half if weight.ndim > 1 else torch.float).numpy()]

    trained = dict(model.named_parameters())
    tensors = [
        Pending(name, "F16" if weight.ndim > 1 else "F32", weight.shape, partial(values, weight))
        for name, weight in model.state_dict().items()
        if name in trained or (name in base.tensors and name != HEAD)
    ]
    config = {key: value for key, value in base.config.items() if key != "torch_dtype"}
    write_text(folder / "config.json", json.dumps(config | {"dtype": "float16"}, indent=2))
    write_safetensors(folder / "model.safetensors", tensors, "Saving the model")


def save(model: Model, base: Checkpoint, settings: Train, chat: ChatFormat, folder: Path) -> None:
    (_save_weights if settings.method == "full" else save_adapter)(model, base, folder)
    shutil.copyfile(base.folder / "tokenizer.json", folder / "tokenizer.json")
    # The generic class makes AutoTokenizer use tokenizer.json as it stands, as training did.
    keys = base.settings("tokenizer_config.json") | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "chat_template": chat.jinja,
    }
    write_text(folder / "tokenizer_config.json", json.dumps(keys, indent=2))
    chat.save(folder)


@contextmanager
def as_base(model: Model, base: Checkpoint, settings: Train) -> Iterator[None]:
    """Make the model predict as the base. After full training, this overwrites its weights."""
    if settings.method == "full":
        for name, weight in model.named_parameters():
            weight.data.copy_(torch.from_numpy(base.tensors[name].read()).view_as(weight))
    with adapter_off():
        yield
