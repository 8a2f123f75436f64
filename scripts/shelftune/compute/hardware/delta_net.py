"""The memory of Qwen3.5's recurrent layers, as transformers runs them with no fused kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

CHUNK = 64
"""A row is padded to a multiple of this many tokens."""
FLOAT32_COPIES = 20
"""How many copies of a token's values are kept for the backward pass."""
EXPANSION = 2
"""Such a layer sees this many tokens for each packed one: prefixes are repeated and padded."""


@dataclass(frozen=True)
class DeltaNet:
    layers: int = 0
    key_width: int = 0
    value_width: int = 0
    state: int = 0
    """The float32 values that one layer holds for one row."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "DeltaNet":
        if not config.get("linear_num_value_heads"):
            return cls()
        count, kinds = config["num_hidden_layers"], config.get("layer_types")
        attending = count // config.get("full_attention_interval", 4)
        values = config["linear_num_value_heads"] * config["linear_value_head_dim"]
        return cls(
            kinds.count("linear_attention") if kinds else count - attending,
            config["linear_num_key_heads"] * config["linear_key_head_dim"],
            values,
            values * config["linear_key_head_dim"],
        )

    @property
    def outputs(self) -> list[int]:
        """The output widths of the three large projections."""
        return [2 * self.key_width + self.value_width, self.value_width, self.value_width]

    @property
    def kept_values(self) -> int:
        """The 16-bit values kept for the backward pass, for each packed token."""
        return EXPANSION * 2 * (FLOAT32_COPIES * self.value_width + 2 * self.state // CHUNK)

    def generation_bytes(self, fed: int) -> int:
        """For one row: every layer's state, and one layer's work on `fed` tokens."""
        tokens = 1 if fed == 1 else -(-fed // CHUNK) * CHUNK
        return 4 * ((self.layers + 4) * self.state + tokens * FLOAT32_COPIES * self.value_width)
