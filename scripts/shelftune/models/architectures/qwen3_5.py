"""Qwen3.5's dense models, in which three layers of four are a gated delta net."""

from typing import Any

import numpy as np

from shelftune.models.family import PLUS_ONE, Family, Order, Recoding, every_nth
from shelftune.models.rope import Settings, rope_of

NORMS = ("attn_norm", "post_attention_norm", "attn_q_norm", "attn_k_norm", "output_norm")


def _interval(config: Settings) -> int:
    if kinds := config.get("layer_types"):
        return [*kinds, "full_attention"].index("full_attention") + 1
    return int(config.get("full_attention_interval", 4))


def _keys(config: Settings) -> dict[str, Any]:
    rope = rope_of(config)
    share = rope.get("partial_rotary_factor") or config.get("partial_rotary_factor", 0.25)
    return {
        "ssm.inner_size": config["linear_num_value_heads"] * config["linear_value_head_dim"],
        "full_attention_interval": _interval(config),
        "attention.recurrent_layers": [
            bool(n % _interval(config)) for n in range(1, config["num_hidden_layers"] + 1)
        ],
        "rope.dimension_count": int(config["head_dim"] * share),
        "rope.dimension_sections": [*rope.get("mrope_section", [11, 11, 10]), 0][:4],
    }


def _value_heads(config: Settings, size: int) -> Order:
    """transformers keeps a key head's value heads together. ggml interleaves them."""
    places = np.arange(config["linear_num_value_heads"] * size)
    return places.reshape(config["linear_num_key_heads"], -1, size).swapaxes(0, 1).flatten()


def _row_orders(config: Settings) -> dict[str, Order]:
    values = _value_heads(config, config["linear_value_head_dim"])
    first = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"]
    mixed = np.concatenate([np.arange(first), first + values])
    heads = dict.fromkeys(("ssm_alpha", "ssm_beta", "ssm_dt", "ssm_a"), _value_heads(config, 1))
    return heads | {"attn_qkv": mixed, "ssm_conv1d": mixed, "attn_gate": values}


FAMILY = Family(
    "qwen35",
    keys={
        "ssm.conv_kernel": "linear_conv_kernel_dim",
        "ssm.state_size": "linear_key_head_dim",
        "ssm.group_count": "linear_num_key_heads",
        "ssm.time_step_rank": "linear_num_value_heads",
    },
    aliases={".dt_bias": ".dt_proj.bias"},
    computed_keys=_keys,
    row_orders=_row_orders,
    column_orders=lambda c: {"ssm_out": _value_heads(c, c["linear_value_head_dim"])},
    recodings=dict.fromkeys(NORMS, PLUS_ONE)
    | {"ssm_a": Recoding(lambda log: -np.exp(log), lambda decay: np.log(-decay))},
    problem=lambda c: None if every_nth(c, _interval(c)) else "has an irregular order of layers",
    stateful="linear_attn",
)
