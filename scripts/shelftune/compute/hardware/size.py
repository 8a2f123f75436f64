"""A model's size and memory use, worked out from config.json before any weights are downloaded."""

from collections.abc import Mapping
from typing import Any

from shelftune.config.model import Train
from shelftune.models.checkpoint import Checkpoint, expert_counts
from shelftune.models.families import family_of

GIB = 1 << 30
# torch and its libraries, on a GPU and in RAM.
GPU_OVERHEAD = 0.6 * GIB
RAM_OVERHEAD = GIB
PACKED_BYTES = {"4bit": 0.52, "8bit": 1.0, "mxfp4": 17 / 32}

DELTA_CHUNK = 64
"""A recurrent layer pads a row to a multiple of this many tokens."""
DELTA_COPIES = 20
"""A DeltaNet layer keeps this many float32 copies of a token's values for the backward pass."""
DELTA_EXPANSION = 2
"""Tokens that such a layer sees for each packed token, as prefixes are repeated and padded."""


def gib(count: float) -> str:
    return f"{count / GIB:.1f} GiB"


class DeltaNet:
    """Qwen3.5's recurrent layers, as transformers runs them. Other models have zeros here."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        key_head = config.get("linear_key_head_dim", 0)
        keys = config.get("linear_num_key_heads", 0) * key_head
        values = config.get("linear_num_value_heads", 0) * config.get("linear_value_head_dim", 0)
        self.layers = 0
        if values:
            count, kinds = config["num_hidden_layers"], config.get("layer_types")
            attending = count // config.get("full_attention_interval", 4)
            self.layers = kinds.count("linear_attention") if kinds else count - attending
        self.value_width: int = values
        # The float32 values that one layer holds for one row.
        self.state: int = values * key_head
        # The output widths of the three large projections.
        self.outputs = [2 * keys + values, values, values]

    @property
    def kept_values(self) -> int:
        """The 16-bit values kept for the backward pass, for each packed token."""
        float32_values = DELTA_COPIES * self.value_width + 2 * self.state // DELTA_CHUNK
        return DELTA_EXPANSION * 2 * float32_values

    @property
    def state_bytes(self) -> int:
        """What all layers keep for one row in generation: a matrix, and four inputs."""
        return int(self.layers * 4 * (self.state + 4 * self.outputs[0]))

    def working_bytes(self, rows: int, tokens: int) -> int:
        """What one layer needs in generation to read `tokens` in all."""
        return 4 * (3 * rows * self.state + tokens * DELTA_COPIES * self.value_width)


class Size:
    """An unknown architecture is treated as if its layers were Llama's."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.layers: int = config["num_hidden_layers"]
        self.width: int = config["hidden_size"]
        self.vocabulary: int = config["vocab_size"]
        self.heads: int = config["num_attention_heads"]
        head = config.get("head_dim") or self.width // self.heads
        self.query_width: int = self.heads * head
        self.key_width: int = (config.get("num_key_value_heads") or self.heads) * head
        self.sliding_layers: int = (config.get("layer_types") or []).count("sliding_attention")
        self.window: int = config.get("sliding_window") or 0
        self.recurrent = DeltaNet(config)
        self.packed_experts = family_of(config).has_packed_experts

        (experts, used), inner = expert_counts(config), config["intermediate_size"]
        expert_inner = config.get("moe_intermediate_size") or inner
        dense = [inner] * 3 * (not experts or bool(config.get("enable_moe_block")))
        # The feed-forward values that one token has in one layer.
        self.inner: int = expert_inner * used + inner * bool(dense)
        self.experts: int = self.layers * experts * 3 * self.width * expert_inner
        self.active_experts: int = self.layers * used * 3 * self.width * expert_inner

        # Beside a delta net, attention has a gate as wide as its queries.
        queries = self.query_width * (2 if self.recurrent.layers else 1)
        attending = [queries, self.key_width, self.key_width, self.query_width, *dense]
        outputs = attending * (self.layers - self.recurrent.layers)
        outputs += [*self.recurrent.outputs, *dense] * self.recurrent.layers
        self.linear: int = self.width * sum(outputs)
        # The inputs and outputs of all linear layers: an adapter's weights for each unit of rank.
        self.adapted: int = sum(self.width + count for count in outputs)

        embedded = self.width * (1 if config.get("tie_word_embeddings") else 2)
        embedded += self.layers * (config.get("hidden_size_per_layer_input") or 0)
        # The weights of the embeddings and the head.
        self.tables: int = self.vocabulary * embedded

    @classmethod
    def of(cls, base: Checkpoint) -> "Size":
        return cls(base.config)

    @property
    def parameters(self) -> int:
        return self.tables + self.linear + self.experts

    @property
    def active_parameters(self) -> int:
        return self.vocabulary * self.width + self.linear + self.active_experts

    @property
    def layer_values(self) -> int:
        """The values that one layer keeps for the backward pass, for each token."""
        return 20 * self.width + 6 * self.inner + self.recurrent.kept_values

    @property
    def file_bytes(self) -> float:
        """The size of the unquantized model, as a download or as a GGUF."""
        each_expert = PACKED_BYTES["mxfp4"] if self.packed_experts else 2
        return 2 * (self.tables + self.linear) + self.experts * each_expert

    def weight_bytes(self, quant: str | None, value_bytes: int) -> float:
        """gpt-oss leaves its embeddings in their file, and bitsandbytes packs no experts."""
        if quant == "mxfp4":
            return (
                value_bytes * (self.tables / 2 + self.linear) + self.experts * PACKED_BYTES[quant]
            )
        unpacked = self.tables + self.experts
        return value_bytes * unpacked + PACKED_BYTES.get(quant or "", value_bytes) * self.linear

    def optimizer_bytes(self, settings: Train) -> float:
        """Gradients and moments, and an adapter's own weights."""
        each = 4 + (2 if settings.optimizer == "adamw_8bit" else 8)
        if settings.method == "full":
            return each * (self.tables + self.linear)
        # Whitening keeps 128 directions in float32 for each distinct input of a layer's matrices.
        inputs = 2 * self.width + self.query_width + (0 if self.experts else self.inner)
        whitening = 4 * 128 * self.layers * inputs * (settings.optimizer == "adamw_whitened")
        return whitening + (4 + each) * settings.rank * self.adapted

    @property
    def logit_bytes(self) -> int:
        """The memory of the loss for one chunk of labels."""
        return 256 * self.vocabulary * 8

    def activation_bytes(self, value_bytes: int, *, checkpointing: bool) -> int:
        """Bytes for each token of a micro-batch. Checkpointing keeps only each layer's input."""
        if checkpointing:
            return (self.layers * self.width + 2 * self.layer_values) * value_bytes
        return self.layers * self.layer_values * value_bytes

    def gpu_activation_bytes(self, value_bytes: int, kept: int) -> int:
        """The same with fused kernels, when only `kept` layers have no gradient checkpointing."""
        fused = 5 * self.width + 7 * self.query_width + 7 * self.inner // 2
        each = (fused + self.recurrent.kept_values) * value_bytes
        return self.activation_bytes(value_bytes, checkpointing=True) + kept * each

    def training_bytes(self, settings: Train, quant: str | None, value_bytes: int) -> float:
        """The least that training needs, with gradient checkpointing."""
        if settings.method == "full":  # float32 weights, and 16-bit copies of them for a pass.
            weights = self.weight_bytes(None, 4 if value_bytes == 4 else 6)
        else:
            weights = self.weight_bytes(quant, value_bytes)
        activations = settings.max_length * self.activation_bytes(value_bytes, checkpointing=True)
        return weights + self.optimizer_bytes(settings) + activations + self.logit_bytes
