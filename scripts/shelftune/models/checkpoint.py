"""A model's folder in the Hugging Face layout: its settings and its safetensors."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shelftune.errors import UserError
from shelftune.models.families import family_of
from shelftune.models.family import Family
from shelftune.models.safetensors_file import StoredTensor, stored_tensors

SPACE = "▁"
"""How a SentencePiece vocabulary writes a space."""

TEXT_NAMES = {
    r"^model\.language_model\.": "model.",
    r"^language_model\.model\.": "model.",
    r"^language_model\.lm_head": "lm_head",
}
"""Where multimodal checkpoints keep the tensors of their text part."""
EMBEDDINGS, HEAD = "model.embed_tokens.weight", "lm_head.weight"
_ROWS_AT_ONCE = 4096


def text_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a model's text part, which is all that is trained and served."""
    shared = {
        key: config[key] for key in ("tie_word_embeddings", "quantization_config") if key in config
    }
    text = shared | config["text_config"] if config.get("text_config") else dict(config)
    return {**family_of(text).defaults, **text}


def expert_counts(config: Mapping[str, Any]) -> tuple[int, int]:
    """How many experts a layer has, and how many of them one token passes through."""
    count = config.get("num_local_experts") or config.get("num_experts") or 0
    used = config.get("num_experts_per_tok") or config.get("top_k_experts") or 1
    return count, used if count else 0


def text_name(name: str) -> str:
    """A tensor's name in a text-only model."""
    for pattern, plain in TEXT_NAMES.items():
        name = re.sub(pattern, plain, name)
    return name


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    identity: str
    """The exact version: a hub commit, or a digest of a folder's files."""

    def settings(self, file: str) -> dict[str, Any]:
        """One of the folder's JSON files, or {} if it is absent."""
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except ValueError as error:
            raise UserError(f"{path} is damaged ({error}). Delete it and get it again.") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        return text_config(self.settings("config.json"))

    @property
    def family(self) -> Family:
        return family_of(self.config)

    @property
    def is_multimodal(self) -> bool:
        return bool(self.settings("config.json").get("text_config"))

    def weight_files(self) -> list[Path]:
        shards = self.settings("model.safetensors.index.json").get("weight_map", {}).values()
        return [self.folder / name for name in sorted(set(shards)) or ["model.safetensors"]]

    def is_complete(self) -> bool:
        needed = [self.folder / "config.json", self.folder / "tokenizer.json"]
        return all(path.exists() for path in needed + self.weight_files())

    @cached_property
    def tensors(self) -> dict[str, StoredTensor]:
        """The text model's tensors, without those for multi-token prediction."""
        stored = [t for path in self.weight_files() for t in stored_tensors(path).values()]
        if any(text_name(tensor.name) != tensor.name for tensor in stored):
            stored = [t for t in stored if text_name(t.name) != t.name or t.name == HEAD]
        named = (
            replace(t, name=text_name(t.name)) for t in stored if not t.name.startswith("mtp.")
        )
        return {tensor.name: tensor for tensor in named}

    @cached_property
    def has_own_head(self) -> bool:
        """Some checkpoints say that the head is tied to the embeddings, and store another."""
        head, table = self.tensors.get(HEAD), self.tensors.get(EMBEDDINGS)
        if not (head and table and self.config.get("tie_word_embeddings")):
            return head is not None
        blocks = (slice(n, n + _ROWS_AT_ONCE) for n in range(0, head.shape[0], _ROWS_AT_ONCE))
        return not all(np.array_equal(head.read(rows), table.read(rows)) for rows in blocks)

    @property
    def tokenizer(self) -> dict[str, Any]:
        return self.settings("tokenizer.json")

    @property
    def chat_templates(self) -> dict[str, str]:
        """The templates by name. Some bases have a second one, `tool_use`."""
        if (file := self.folder / "chat_template.jinja").exists():
            return {"default": file.read_text("utf-8")}
        own = self.settings("tokenizer_config.json").get("chat_template") or ""
        if isinstance(own, str):
            return {"default": own}
        return {entry["name"]: entry["template"] for entry in own}

    @property
    def chat_template(self) -> str:
        return self.chat_templates.get("default", "")

    @property
    def quantization(self) -> str | None:
        """How the weights are packed: mxfp4, 4bit, 8bit, or another method's name."""
        packing = self.config.get("quantization_config")
        if not packing:
            return None
        if packing.get("load_in_4bit") or packing.get("load_in_8bit"):
            return "4bit" if packing.get("load_in_4bit") else "8bit"
        return str(packing.get("quant_method", "an unknown method"))

    @property
    def parameters(self) -> int:
        """A byte holds two packed weights."""
        return sum(
            math.prod(tensor.shape) * (2 if tensor.dtype == "U8" else 1)
            for name, tensor in self.tensors.items()
            if name.endswith(("weight", "_blocks", "_proj"))
        )
