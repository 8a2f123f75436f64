"""A model's folder in the Hugging Face layout: its settings and its safetensors."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from shelftune.errors import UserError
from shelftune.models.safetensors_file import StoredTensor, stored_tensors

SPACE = "▁"
"""How a SentencePiece vocabulary writes a space."""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    identity: str
    """The exact version: a hub commit, or a digest of a folder's files."""

    def settings(self, file: str) -> dict[str, Any]:
        """One of the folder's JSON files, or nothing if it is absent."""
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except ValueError as error:
            raise UserError(f"{path} is damaged ({error}). Delete it and get it again.") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.settings("config.json")

    def weight_files(self) -> list[Path]:
        shards = self.settings("model.safetensors.index.json").get("weight_map", {}).values()
        return [self.folder / name for name in sorted(set(shards)) or ["model.safetensors"]]

    def is_complete(self) -> bool:
        needed = [self.folder / "config.json", self.folder / "tokenizer.json"]
        return all(path.exists() for path in needed + self.weight_files())

    @cached_property
    def tensors(self) -> dict[str, StoredTensor]:
        return {n: t for path in self.weight_files() for n, t in stored_tensors(path).items()}

    @property
    def chat_template(self) -> str:
        if (file := self.folder / "chat_template.jinja").exists():
            return file.read_text("utf-8")
        own = self.settings("tokenizer_config.json").get("chat_template") or ""
        return own if isinstance(own, str) else "".join(entry["template"] for entry in own)

    @property
    def quantization(self) -> str | None:
        """How the weights are packed: mxfp4, 4bit, 8bit, or another method's name."""
        packing = self.config.get("quantization_config")
        if not packing:
            return None
        if packing.get("load_in_4bit") or packing.get("load_in_8bit"):
            return "4bit" if packing.get("load_in_4bit") else "8bit"
        return str(packing.get("quant_method", "an unknown method"))

    def _count(self, expert_share: float) -> int:
        return sum(
            int(math.prod(tensor.shape) * (expert_share if ".experts." in name else 1))
            * (2 if tensor.dtype == "U8" else 1)
            for name, tensor in self.tensors.items()
            if name.endswith(("weight", "_blocks"))
        )

    @property
    def parameters(self) -> int:
        return self._count(1)

    @property
    def active_parameters(self) -> int:
        """Those that one token passes through."""
        config = self.config
        return self._count(
            config.get("num_experts_per_tok", 1) / config.get("num_local_experts", 1)
        )
