"""Gemma 4's dense text models. Layers differ in their heads, and later ones may share keys."""

from typing import Any

import numpy as np

from shelftune.models.architectures.gemma3 import ACTIVATION, shared_keys
from shelftune.models.family import WINDOW, Family
from shelftune.models.rope import Factors, Settings, rope_of

UNROTATED = 1e30
"""llama.cpp divides a frequency by this factor, which makes it zero."""
_TAGS = ("channel", "tool_call", "tool_response")


def _full_attention(config: Settings) -> tuple[int, int]:
    """Such a layer's head size and KV heads. transformers and Google save them differently."""
    own: Settings = next(iter((config.get("per_layer_config") or {}).values()), {})
    heads = config.get("num_global_key_value_heads") if config.get("attention_k_eq_v") else None
    return (
        own.get("head_dim") or config.get("global_head_dim", 512),
        own.get("num_key_value_heads") or heads or config["num_key_value_heads"],
    )


def _keys(config: Settings) -> dict[str, Any]:
    size, full_heads = _full_attention(config)
    sliding = [kind == "sliding_attention" for kind in config["layer_types"]]
    heads = [config["num_key_value_heads"] if slides else full_heads for slides in sliding]
    keys = shared_keys(config) | {
        "attention.sliding_window_pattern": sliding,
        "attention.head_count_kv": heads if len(set(heads)) > 1 else heads[0],
    }
    for key in ("attention.key_length", "attention.value_length", "rope.dimension_count"):
        keys |= {key: size, f"{key}_swa": config["head_dim"]}
    if config.get("use_double_wide_mlp"):
        shared, inner = config["num_kv_shared_layers"], config["intermediate_size"]
        keys["feed_forward_length"] = [inner] * (len(sliding) - shared) + [2 * inner] * shared
    return keys


def _rope_factors(config: Settings, dimensions: int) -> Factors:
    rotated = int(dimensions * rope_of(config).get("partial_rotary_factor", 1) / 2)
    factors = np.where(np.arange(dimensions // 2) < rotated, 1, UNROTATED)
    return {"rope_freqs.weight": factors.astype(np.float32)}


FAMILY = Family(
    "gemma4",
    ("proportional",),
    WINDOW
    | {
        "attention.shared_kv_layers": "num_kv_shared_layers",
        "embedding_length_per_layer_input": "hidden_size_per_layer_input",
    },
    aliases={".layer_scalar": ".layer_scalar.weight"},
    activation=ACTIVATION,
    computed_keys=_keys,
    rope_factors=_rope_factors,
    problem=lambda c: "is bidirectional" if c.get("use_bidirectional_attention") == "all" else None,
    converts=lambda c: not c.get("enable_moe_block"),
    # Ollama's renderer writes the BOS token, and up to 0.24 the tokenizer would add a second one.
    tokenizer_keys={"model": "gemma4", "add_space_prefix": False, "add_bos_token": False},
    visible_tokens=('<|"|>', *(f"<|{tag}>" for tag in _TAGS), *(f"<{tag}|>" for tag in _TAGS)),
    has_ollama_renderer=True,
    needs_chat_format=True,
)
