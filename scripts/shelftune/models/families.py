"""The architectures that shelftune converts itself. llama.cpp's converter takes any other.

A new one is a row in FAMILIES, or a file in architectures/ that the row names.
"""

from shelftune.errors import UserError
from shelftune.models.architectures import gemma3, gemma4, granite, qwen3_5, qwen3_moe, smollm3
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.family import PAIRED, QK_NORMS, WINDOW, Family, gguf_names
from shelftune.models.rope import Settings, rope_of

FAMILIES = {
    "llama": Family("llama", ("default", "llama3"), interleaved_heads=PAIRED, unpacks=True),
    "mistral": Family("llama", interleaved_heads=PAIRED),
    "qwen2": Family("qwen2", unpacks=True),
    "qwen3": Family("qwen3", modules=QK_NORMS, unpacks=True),
    "phi3": Family(
        "phi3",
        ("default", "longrope"),
        WINDOW,
        gguf_names("phi3", "self_attn.qkv_proj", "mlp.gate_up_proj"),
        unpacks=True,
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
        gguf_names("gpt-oss", "post_attention_layernorm", "self_attn.sinks", "mlp.router"),
        packings=("mxfp4",),
        unpacks=True,
        writes_only_in_chat=True,
    ),
    "gemma3_text": gemma3.FAMILY,
    "gemma4_text": gemma4.FAMILY,
    "granite": granite.FAMILY,
    "qwen3_5_text": qwen3_5.FAMILY,
    "qwen3_moe": qwen3_moe.FAMILY,
    "smollm3": smollm3.FAMILY,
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
        f"(for gpt_oss) MXFP4 model of a supported architecture: {', '.join(FAMILIES)}, or "
        "another that transformers and llama.cpp both have."
    )


def has_family(config: Settings) -> bool:
    """Gemma 4 with experts shares its model type with the dense ones."""
    return config.get("model_type") in FAMILIES and not config.get("enable_moe_block")


def writes_only_in_chat(base: Checkpoint) -> bool:
    family = FAMILIES.get(base.config["model_type"])
    return family is not None and family.writes_only_in_chat


def family_of(base: Checkpoint) -> Family:
    """The base's family. What the converter would get wrong is refused, from config.json alone."""
    config = base.config
    if not has_family(config):
        raise unsupported(base.name, f"has the architecture {config.get('model_type')}")
    family = FAMILIES[config["model_type"]]
    activation = config.get("hidden_activation") or config.get("hidden_act", family.activation)
    if (rope := rope_of(config)["rope_type"]) not in family.ropes:
        problem = f"uses {rope} rope scaling"
    elif activation != family.activation:
        problem = f"uses the {activation} activation"
    elif config.get("use_sliding_window"):
        problem = "uses a sliding window"
    elif base.quantization not in family.packings:
        packed = base.quantization
        problem = f"is already quantized with {packed}" if packed else "has unpacked experts"
    elif not (problem := family.problem(config) or ""):
        return family
    raise unsupported(base.name, problem)
