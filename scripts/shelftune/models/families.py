"""The architectures that shelftune converts itself. llama.cpp's converter takes any other.

A new one is a row in FAMILIES, or a file in architectures/ that the row names.
"""

from typing import Any

from shelftune.errors import UserError
from shelftune.models.architectures import gemma3, gemma4, qwen3_5
from shelftune.models.family import PAIRED, WINDOW, Family
from shelftune.models.rope import ORIGINAL, ORIGINAL_KEY, Settings, rope_of

_GRANITE_FACTORS = {
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}


def _phi3_config(keys: Settings) -> dict[str, Any]:
    """Phi-3 and Phi-4 may rotate only part of a head."""
    head = keys["embedding_length"] // keys["attention.head_count"]
    share = keys["rope.dimension_count"] / (keys.get("attention.key_length") or head)
    return {"head_dim": None, "partial_rotary_factor": share, ORIGINAL: keys[ORIGINAL_KEY]}


def _qwen3_moe_problem(config: Settings) -> str | None:
    if config.get("mlp_only_layers") or config.get("decoder_sparse_step", 1) != 1:
        return "has layers without experts"
    return None if config.get("norm_topk_prob") else "does not normalize its experts' weights"


def _smollm3_problem(config: Settings) -> str | None:
    interval, layers = config.get("no_rope_layer_interval", 4), config["num_hidden_layers"]
    rotated = config.get("no_rope_layers") or [n % interval for n in range(1, layers + 1)]
    as_served = all(bool(flag) == bool(n % 4) for n, flag in enumerate(rotated, 1))
    return None if as_served else "skips rotation in layers other than every fourth"


FAMILIES = {
    "llama": Family("llama", ("default", "llama3"), interleaved_heads=PAIRED, unpacks=True),
    "mistral": Family("llama", interleaved_heads=PAIRED),
    "qwen2": Family("qwen2", unpacks=True, knows_hermes_tools=True),
    "qwen3": Family("qwen3", unpacks=True, knows_hermes_tools=True),
    "phi3": Family(
        "phi3",
        ("default", "longrope"),
        WINDOW,
        computed_keys=lambda c: {
            ORIGINAL_KEY: rope_of(c).get(ORIGINAL, c["max_position_embeddings"])
        },
        unpacks=True,
        config_from_gguf=_phi3_config,
    ),
    "gpt_oss": Family(
        "gpt-oss",
        ("yarn",),
        WINDOW
        | {
            "expert_count": "num_local_experts",
            "expert_used_count": "num_experts_per_tok",
            "expert_feed_forward_length": "intermediate_size",
        },
        aliases={".sinks": ".sinks.weight"},
        has_packed_experts=True,
        unpacks=True,
        needs_chat_format=True,
    ),
    "gemma3_text": gemma3.FAMILY,
    "gemma4_text": gemma4.FAMILY,
    "granite": Family(
        "granite",
        interleaved_heads=PAIRED,
        computed_keys=lambda c: {key: float(c.get(n, 1)) for key, n in _GRANITE_FACTORS.items()},
    ),
    "qwen3_5_text": qwen3_5.FAMILY,
    "qwen3_moe": Family(
        "qwen3moe",
        keys={
            "expert_used_count": "num_experts_per_tok",
            "expert_feed_forward_length": "moe_intermediate_size",
        },
        computed_keys=lambda c: {"expert_count": c.get("num_experts") or c["num_local_experts"]},
        problem=_qwen3_moe_problem,
        trains_in_full=False,
    ),
    "smollm3": Family("smollm3", interleaved_heads=PAIRED, problem=_smollm3_problem),
}
_OTHER = Family("", converts=lambda _: False)


def family_of(config: Settings) -> Family:
    """A model type that is not listed gets the default traits."""
    return FAMILIES.get(config.get("model_type", ""), _OTHER)


def has_family(config: Settings) -> bool:
    """Whether shelftune converts this model itself."""
    return family_of(config).converts(config)


def unsupported(name: str, problem: str) -> UserError:
    return UserError(
        f"{name} {problem}, which shelftune cannot export. Choose a 16-bit, bitsandbytes or "
        f"(for gpt_oss) MXFP4 model of a supported architecture: {', '.join(FAMILIES)}, or "
        "another that transformers and llama.cpp both have."
    )
