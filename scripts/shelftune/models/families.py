"""The architectures that shelftune can train and serve. A new one is a row in FAMILIES."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gguf

from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.rope import Settings, rope_keys, rope_of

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
_ARCHITECTURES = {name: member for member, name in gguf.MODEL_ARCH_NAMES.items()}


def _gguf_names(architecture: str, *modules: str) -> dict[str, str]:
    """llama.cpp's names for transformers' modules, both without a layer's prefix.

    Its map has many libraries' names for each tensor, so it alone cannot lead back to transformers.
    """
    names = gguf.get_tensor_name_map(_ARCHITECTURES[architecture], 1)
    return {
        module: (names.get_name(module) or names[f"model.layers.0.{module}"]).removeprefix("blk.0.")
        for module in modules
    }


MODULES = _gguf_names(
    "llama",
    *("model.embed_tokens", "model.norm", "lm_head", "input_layernorm", "post_attention_layernorm"),
    *(f"self_attn.{kind}_proj" for kind in "qkvo"),
    *(f"mlp.{kind}_proj" for kind in ("gate", "up", "down")),
)


@dataclass(frozen=True)
class Family:
    architecture: str
    """llama.cpp's name for it."""
    ropes: tuple[str, ...] = ("default",)
    keys: Mapping[str, str] = field(default_factory=dict)
    modules: Mapping[str, str] = field(default_factory=dict)
    """Its own, beside SHAPE_KEYS and MODULES."""
    interleaved_heads: Mapping[str, str] = field(default_factory=dict)
    """Projections whose rows llama.cpp wants in rotary pairs, with the key of their head count."""
    packings: tuple[str | None, ...] = (None, "4bit", "8bit")

    def hyperparameters(self, config: Settings) -> dict[str, Any]:
        heads = config["num_attention_heads"]
        given = {"num_key_value_heads": heads, "head_dim": config["hidden_size"] // heads}
        given |= {key: value for key, value in config.items() if value is not None}
        keys = {key: given.get(name, 0) for key, name in {**SHAPE_KEYS, **self.keys}.items()}
        return keys | {"vocab_size": config["vocab_size"]} | rope_keys(config, given["head_dim"])


_PAIRED = {"attn_q": "attention.head_count", "attn_k": "attention.head_count_kv"}
_WINDOW = {"attention.sliding_window": "sliding_window"}

FAMILIES = {
    "llama": Family("llama", ("default", "llama3"), interleaved_heads=_PAIRED),
    "mistral": Family("llama", interleaved_heads=_PAIRED),
    "qwen2": Family("qwen2"),
    "qwen3": Family("qwen3", modules=_gguf_names("qwen3", "self_attn.q_norm", "self_attn.k_norm")),
    "phi3": Family(
        "phi3",
        ("default", "longrope"),
        _WINDOW,
        _gguf_names("phi3", "self_attn.qkv_proj", "mlp.gate_up_proj"),
    ),
    "gpt_oss": Family(
        "gpt-oss",
        ("yarn",),
        _WINDOW
        | {
            "expert_count": "num_local_experts",
            "expert_used_count": "num_experts_per_tok",
            "expert_feed_forward_length": "intermediate_size",
        },
        _gguf_names("gpt-oss", "post_attention_layernorm", "self_attn.sinks", "mlp.router"),
        packings=("mxfp4",),
    ),
}

# Ollama's library has its own name for gpt-oss, and for the ends of some of its tensors' names.
DIALECTS = {
    "gptoss": (
        "gpt-oss",
        {
            "attn_output": "attn_out",
            "attn_sinks.weight": "attn_sinks",
            "post_attention_norm": "ffn_norm",
        },
    )
}


def standard_architecture(architecture: str) -> str:
    return DIALECTS[architecture][0] if architecture in DIALECTS else architecture


def in_dialect(architecture: str, name: str) -> str:
    """A tensor's name in a GGUF of this architecture, from llama.cpp's name."""
    for standard, own in DIALECTS.get(architecture, ("", {}))[1].items():
        name = name.replace(standard, own)
    return name


def unsupported(name: str, problem: str) -> UserError:
    return UserError(
        f"{name} {problem}, which shelftune cannot export. Choose a 16-bit, bitsandbytes or "
        f"(for gpt_oss) MXFP4 model of a supported architecture: {', '.join(FAMILIES)}."
    )


def family_of(base: Checkpoint) -> Family:
    """The base's family. What the converter would get wrong is refused, from config.json alone."""
    config = base.config
    family = FAMILIES.get(config.get("model_type", ""))
    if family is None:
        problem = f"has the architecture {config.get('model_type')}"
    elif (rope := rope_of(config)["rope_type"]) not in family.ropes:
        problem = f"uses {rope} rope scaling"
    elif config.get("hidden_act", "silu") != "silu":
        problem = f"uses the {config['hidden_act']} activation"
    elif config.get("use_sliding_window"):
        problem = "uses a sliding window"
    elif base.quantization not in family.packings:
        packed = base.quantization
        problem = f"is already quantized with {packed}" if packed else "has unpacked experts"
    else:
        return family
    raise unsupported(base.name, problem)
