"""Putting a LoRA adapter on the base, and saving it as a standard PEFT folder."""

import json
import shutil
from pathlib import Path

import peft
import torch
from peft.tuners.lora import LoraLayer

from shelftune.base.checkpoint import Checkpoint
from shelftune.chat.format import ChatFormat
from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.config.model import Train
from shelftune.files import write_text
from shelftune.train.attention import attend_within_examples


def _activation_bytes(model: Model, settings: Train, device: Device) -> int:
    """Roughly what one forward pass keeps for the backward pass."""
    shape = model.config
    per_token = 20 * shape.hidden_size + 6 * shape.intermediate_size
    layers = int(shape.num_hidden_layers)
    return int(per_token) * layers * settings.max_length * device.dtype.itemsize


def attach_adapter(model: Model, settings: Train, device: Device) -> Model:
    if _activation_bytes(model, settings, device) > device.free_bytes() / 2:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    attend_within_examples(model)
    torch.manual_seed(settings.seed)
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM",
        target_modules="all-linear",
        r=settings.rank,
        lora_alpha=settings.alpha or 2 * settings.rank,  # type: ignore[arg-type]
        lora_dropout=settings.dropout,
    )
    tuned = peft.get_peft_model(model, lora)
    for layer in tuned.modules():
        if isinstance(layer, LoraLayer):
            # Autocast would only cast each input back down.
            layer.cast_input_dtype_enabled = False
    return tuned


def save_adapter(model: Model, base: Checkpoint, chat: ChatFormat, folder: Path) -> None:
    lora = model.peft_config["default"]
    lora.base_model_name_or_path = base.name
    lora.target_modules = sorted(lora.target_modules)
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)
    shutil.copyfile(base.folder / "tokenizer.json", folder / "tokenizer.json")
    # The generic class makes AutoTokenizer use tokenizer.json as it stands, as training did.
    settings = base.settings("tokenizer_config.json") | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "chat_template": chat.jinja,
    }
    write_text(folder / "tokenizer_config.json", json.dumps(settings, indent=2))
    chat.save(folder)
