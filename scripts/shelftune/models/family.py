"""The traits of a model architecture: how it differs from Llama."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.models.gguf.file import Values
from shelftune.models.rope import Factors, Settings, rope_keys, rope_tensors

Order = NDArray[np.int64]
"""For each row or column of a GGUF's tensor, its index in transformers."""

# GGUF keys, without the architecture's prefix, and config.json's names for them.
SHAPE_KEYS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.value_length": "head_dim",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
}
PAIRED = {"attn_q": "attention.head_count", "attn_k": "attention.head_count_kv"}
WINDOW = {"attention.sliding_window": "sliding_window"}


@dataclass(frozen=True)
class Recoding:
    """An elementwise change to a tensor on its way into a GGUF, and its inverse."""

    to_gguf: Callable[[Values], Values]
    from_gguf: Callable[[Values], Values]


PLUS_ONE = Recoding(lambda values: values + 1, lambda values: values - 1)
"""For a norm whose weights transformers stores as offsets from one."""


@dataclass(frozen=True)
class Family:
    """A tensor's kind is its name in a GGUF without the layer and the ending, such as attn_q."""

    architecture: str
    """llama.cpp's name for the architecture."""
    ropes: tuple[str, ...] = ("default",)
    keys: Mapping[str, str] = field(default_factory=dict)
    """Additions to SHAPE_KEYS."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Endings of tensor names that gguf's name map knows under another spelling."""
    defaults: Settings = field(default_factory=dict)
    """Values that published config.json files leave out."""
    interleaved_heads: Mapping[str, str] = field(default_factory=dict)
    """Projections whose rows llama.cpp wants in rotary pairs, with the key of their head count."""
    activation: str = "silu"
    computed_keys: Callable[[Settings], dict[str, Any]] = lambda _: {}
    """GGUF keys that are not simply copied from config.json. None leaves a key out."""
    rope_factors: Callable[[Settings, int], Factors] = rope_tensors
    row_orders: Callable[[Settings], Mapping[str, Order]] = lambda _: {}
    column_orders: Callable[[Settings], Mapping[str, Order]] = lambda _: {}
    recodings: Mapping[str, Recoding] = field(default_factory=dict)
    """The orders and the recodings are keyed by a tensor's kind."""
    tokenizer_keys: Settings = field(default_factory=dict)
    """For a tokenizer that llama.cpp knows by the family's name."""
    visible_tokens: tuple[str, ...] = ()
    """Special tokens that must stay in a reply, for Ollama's parser to read."""
    converts: Callable[[Settings], bool] = lambda _: True
    """False leaves a model to llama.cpp's converter."""
    problem: Callable[[Settings], str | None] = lambda _: None
    """A setting that Ollama would ignore, as the end of a sentence about the base."""
    unpacks: bool = False
    """Whether from_gguf.py can turn such a GGUF into a checkpoint."""
    config_from_gguf: Callable[[Settings], dict[str, Any]] = lambda _: {}
    """Values for that checkpoint's config.json that are not simply copied. None leaves one out."""
    stateful: str | None = None
    """The module of a layer that carries state from each token to the next."""
    has_packed_experts: bool = False
    trains_in_full: bool = True
    has_ollama_renderer: bool = False
    knows_hermes_tools: bool = False
    """Whether the model gets Hermes' tool format even if its template is plain ChatML."""
    needs_chat_format: bool = False
    """Whether the model generates badly from plain text, so a teacher's prompt must be a chat."""

    def hyperparameters(self, config: Settings) -> dict[str, Any]:
        heads = config["num_attention_heads"]
        given = {"num_key_value_heads": heads, "head_dim": config["hidden_size"] // heads}
        given |= {key: value for key, value in config.items() if value is not None}
        keys = {key: given.get(name, 0) for key, name in {**SHAPE_KEYS, **self.keys}.items()}
        keys |= {"vocab_size": config["vocab_size"]} | rope_keys(config, given["head_dim"])
        keys |= self.computed_keys(given)
        return {key: value for key, value in keys.items() if value is not None}


def every_nth(config: Settings, count: int) -> bool:
    """Whether each `count`th layer, and no other, has full attention."""
    kinds = config.get("layer_types") or []
    return all((kind == "full_attention") == (n % count == 0) for n, kind in enumerate(kinds, 1))
