"""The architectures that shelftune converts itself. llama.cpp's converter takes any other.

A new one is a row in FAMILIES, or a file in architectures/ that the row names.
"""

from shelftune.errors import UserError
from shelftune.models.architectures import gemma3, gemma4, phi3, qwen3_5, qwen3_moe, smollm3
from shelftune.models.family import PAIRED, QK_NORMS, WINDOW, Family, gguf_names
from shelftune.models.rope import Settings

_GRANITE_FACTORS = {
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}
FAMILIES = {
    "llama": Family("llama", ("default", "llama3"), interleaved_heads=PAIRED, unpacks=True),
    "mistral": Family("llama", interleaved_heads=PAIRED),
    "qwen2": Family("qwen2", unpacks=True),
    "qwen3": Family("qwen3", modules=QK_NORMS, unpacks=True),
    "phi3": phi3.FAMILY,
    "gpt_oss": Family(
        "gpt-oss",
        ("yarn",),
        WINDOW
        | {
            "expert_count": "num_local_experts",
            "expert_used_count": "num_experts_per_tok",
            "expert_feed_forward_length": "intermediate_size",
        },
        gguf_names("gpt-oss", "post_attention_layernorm", "self_attn.sinks", "mlp.router"),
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
    "qwen3_moe": qwen3_moe.FAMILY,
    "smollm3": smollm3.FAMILY,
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
