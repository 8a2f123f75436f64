"""SmolLM3: Llama, with no rotation in every fourth layer."""

from shelftune.models.family import PAIRED, Family
from shelftune.models.rope import Settings


def _problem(config: Settings) -> str | None:
    interval, layers = config.get("no_rope_layer_interval", 4), config["num_hidden_layers"]
    rotated = config.get("no_rope_layers") or [n % interval for n in range(1, layers + 1)]
    as_served = all(bool(flag) == bool(n % 4) for n, flag in enumerate(rotated, 1))
    return None if as_served else "skips rotation in layers other than every fourth"


FAMILY = Family("smollm3", interleaved_heads=PAIRED, problem=_problem)
