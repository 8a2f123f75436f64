"""The architectures that shelftune can convert, and what each needs in a GGUF."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shelftune.base.checkpoint import Checkpoint
from shelftune.errors import UserError

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Family:
    architecture: str
    """llama.cpp's name for it."""
    hyperparameters: Callable[[Settings], dict[str, int | float]]
    """GGUF keys, without the architecture's prefix, from config.json."""
    interleaved_heads: Mapping[str, str]
    """Projections whose rows llama.cpp wants in rotary pairs, with the key of their head count."""


def _rope(config: Settings) -> Settings:
    return config.get("rope_parameters") or config.get("rope_scaling") or {}


def _llama_hyperparameters(config: Settings) -> dict[str, int | float]:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    return {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "vocab_size": config["vocab_size"],
        "attention.head_count": heads,
        "attention.head_count_kv": config.get("num_key_value_heads") or heads,
        "attention.key_length": head_size,
        "attention.value_length": head_size,
        "attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        "rope.dimension_count": head_size,
        "rope.freq_base": float(_rope(config).get("rope_theta") or config.get("rope_theta", 1e4)),
    }


FAMILIES = {
    "llama": Family(
        "llama",
        _llama_hyperparameters,
        {"attn_q": "attention.head_count", "attn_k": "attention.head_count_kv"},
    ),
}


def family_of(base: Checkpoint) -> Family:
    """The base's family. What the converter would get wrong is refused, from config.json alone."""
    config = base.config
    rope = _rope(config).get("rope_type") or _rope(config).get("type") or "default"
    if config.get("model_type") not in FAMILIES:
        problem = f"has the architecture {config.get('model_type')}"
    elif rope != "default":
        problem = f"uses {rope} rope scaling"
    elif config.get("hidden_act", "silu") != "silu":
        problem = f"uses the {config['hidden_act']} activation"
    elif config.get("quantization_config"):
        problem = "is already quantized"
    else:
        return FAMILIES[config["model_type"]]
    raise UserError(
        f"{base.name} {problem}, which shelftune cannot export. Set `base.model` to a 16- or "
        f"32-bit model of a supported architecture: {', '.join(FAMILIES)}."
    )
