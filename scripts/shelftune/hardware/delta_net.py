"""What Qwen3.5's recurrent layers cost, as transformers runs them with no fused kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

CHUNK = 64
"""A row is padded to a multiple of so many tokens."""
FLOAT32_COPIES = 20
"""Of a token's values, those that are kept for the backward pass."""
EXPANSION = 2
"""The tokens that such a layer is given, for each of a pack. Openings are repeated and padded."""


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
        """Of its three large projections."""
        return [2 * self.key_width + self.value_width, self.value_width, self.value_width]

    @property
    def kept_values(self) -> int:
        """For one token of a pack, counted in 16-bit values."""
        return EXPANSION * 2 * (FLOAT32_COPIES * self.value_width + 2 * self.state // CHUNK)

    def generation_bytes(self, fed: int) -> int:
        """For one row: every layer's state, and one layer's work on `fed` tokens."""
        tokens = 1 if fed == 1 else -(-fed // CHUNK) * CHUNK
        return 4 * ((self.layers + 4) * self.state + tokens * FLOAT32_COPIES * self.value_width)

    def generation_traffic(self, fed: float) -> float:
        """The bytes moved for one row. Each step passes over the state about twelve times."""
        padded = 0 if fed <= 1 else CHUNK * 3 * FLOAT32_COPIES * self.value_width
        return 4 * self.layers * (12 * self.state + padded)
