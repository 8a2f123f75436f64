"""Granite's dense models: Llama, with four factors."""

from shelftune.models.family import PAIRED, Family

FACTORS = {
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}

FAMILY = Family(
    "granite",
    interleaved_heads=PAIRED,
    computed_keys=lambda config: {key: float(config.get(own, 1)) for key, own in FACTORS.items()},
)
