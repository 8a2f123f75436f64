"""Qwen3 with experts. They are not linear layers, so an adapter reaches attention alone."""

from shelftune.models.family import QK_NORMS, Family, gguf_names
from shelftune.models.rope import Settings


def _problem(config: Settings) -> str | None:
    if config.get("mlp_only_layers") or config.get("decoder_sparse_step", 1) != 1:
        return "has layers without experts"
    return None if config.get("norm_topk_prob") else "does not normalize its experts' weights"


FAMILY = Family(
    "qwen3moe",
    keys={
        "expert_used_count": "num_experts_per_tok",
        "expert_feed_forward_length": "moe_intermediate_size",
    },
    modules=QK_NORMS | gguf_names("qwen3moe", "mlp.gate"),
    computed_keys=lambda c: {"expert_count": c.get("num_experts") or c["num_local_experts"]},
    problem=_problem,
    trains_in_full=False,
)
