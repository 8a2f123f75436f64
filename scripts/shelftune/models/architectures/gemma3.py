"""Gemma 3's text model: five layers with a sliding window, then one without."""

from typing import Any

from shelftune.models.family import PLUS_ONE, WINDOW, Family, every_nth
from shelftune.models.rope import Settings, sliding_rope_base

NORMS = ("attn", "attn_q", "attn_k", "post_attention", "ffn", "post_ffw", "output")
LAYERS_OF_27B = 62
ACTIVATION = "gelu_pytorch_tanh"
# Its multimodal checkpoints leave out transformers' defaults.
DEFAULTS = {
    "vocab_size": 262_208,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "max_position_embeddings": 131_072,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
    "tie_word_embeddings": True,
}


def shared_keys(config: Settings) -> dict[str, Any]:
    """The GGUF keys that Gemma 4 has too."""
    cap = config.get("final_logit_softcapping")
    return {
        "rope.freq_base_swa": sliding_rope_base(config),
        "final_logit_softcapping": float(cap) if cap else None,
    }


def _problem(config: Settings) -> str | None:
    """A GGUF cannot hold these settings, so Ollama assumes the published models' values."""
    is_27b = config["num_hidden_layers"] == LAYERS_OF_27B
    width = config["hidden_size"] // config["num_attention_heads"]
    unlike = {
        "order of layers": not every_nth(config, 6) or config.get("sliding_window_pattern", 6) != 6,
        "query_pre_attn_scalar": config["query_pre_attn_scalar"]
        != (width if is_27b else config["head_dim"]),
        "attention": config.get("attn_logit_softcapping")
        or config.get("use_bidirectional_attention"),
        "sliding layers' rope": sliding_rope_base(config) != 1e4,
    }
    return next((f"differs from Gemma 3 in its {what}" for what in unlike if unlike[what]), None)


FAMILY = Family(
    "gemma3",
    ("default", "linear"),
    WINDOW,
    defaults=DEFAULTS,
    activation=ACTIVATION,
    computed_keys=shared_keys,
    recodings={f"{kind}_norm": PLUS_ONE for kind in NORMS},
    problem=_problem,
)
