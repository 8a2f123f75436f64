"""What shelftune's own converter must know of an architecture: how it differs from Llama."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from shelftune.gguf.file import Values
from shelftune.models.rope import Factors, Settings, rope_keys, rope_tensors

Order = NDArray[np.int64]
"""For each row or column of a GGUF's tensor, its place in transformers."""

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
_ARCHITECTURES = {name: member for member, name in gguf.MODEL_ARCH_NAMES.items()}


def gguf_names(architecture: str, *modules: str) -> dict[str, str]:
    """llama.cpp's names for transformers' modules, both without a layer's prefix.

    Its map has many libraries' names for each tensor, so it alone cannot lead back to transformers.
    """
    names = gguf.get_tensor_name_map(_ARCHITECTURES[architecture], 1)
    return {
        module: (names.get_name(module) or names[f"model.layers.0.{module}"]).removeprefix("blk.0.")
        for module in modules
    }


MODULES = gguf_names(
    "llama",
    *("model.embed_tokens", "model.norm", "lm_head", "input_layernorm", "post_attention_layernorm"),
    *(f"self_attn.{kind}_proj" for kind in "qkvo"),
    *(f"mlp.{kind}_proj" for kind in ("gate", "up", "down")),
)
QK_NORMS = gguf_names("qwen3", "self_attn.q_norm", "self_attn.k_norm")


@dataclass(frozen=True)
class Recoding:
    """A change to each value of a tensor on its way into a GGUF, and the way back."""

    to_gguf: Callable[[Values], Values]
    from_gguf: Callable[[Values], Values]


PLUS_ONE = Recoding(lambda values: values + 1, lambda values: values - 1)
"""For a norm whose weights transformers stores as their distance from one."""


@dataclass(frozen=True)
class Family:
    """A tensor's kind is its name in a GGUF without the layer and the ending, such as attn_q."""

    architecture: str
    """llama.cpp's name for it."""
    ropes: tuple[str, ...] = ("default",)
    keys: Mapping[str, str] = field(default_factory=dict)
    modules: Mapping[str, str] = field(default_factory=dict)
    """Its own, beside SHAPE_KEYS and MODULES. A name with a dot in or after it gains no ending."""
    interleaved_heads: Mapping[str, str] = field(default_factory=dict)
    """Projections whose rows llama.cpp wants in rotary pairs, with the key of their head count."""
    packings: tuple[str | None, ...] = (None, "4bit", "8bit")
    activation: str = "silu"
    computed_keys: Callable[[Settings], dict[str, Any]] = lambda _: {}
    """Those that are not simply copied from config.json. None leaves a key out."""
    rope_factors: Callable[[Settings, int], Factors] = rope_tensors
    row_orders: Callable[[Settings], Mapping[str, Order]] = lambda _: {}
    column_orders: Callable[[Settings], Mapping[str, Order]] = lambda _: {}
    recodings: Mapping[str, Recoding] = field(default_factory=dict)
    """These three by kind."""
    problem: Callable[[Settings], str | None] = lambda _: None
    """A setting that the engines would ignore, as the end of a sentence about the base."""
    stateful: str | None = None
    """The module of a layer that carries state from each token to the next."""
    unpacks: bool = False
    """Whether from_gguf.py can make a checkpoint of its GGUF."""
    writes_only_in_chat: bool = False
    """Whether it writes badly outside its chat format, where a teacher is shown its examples."""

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
