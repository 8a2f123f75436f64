"""A model's size and memory use, worked out from config.json before any weights are downloaded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from shelftune.compute.hardware.delta_net import DeltaNet
from shelftune.config.model import Train
from shelftune.models.checkpoint import Checkpoint, expert_counts
from shelftune.models.families import family_of

GIB = 1 << 30
# torch and its libraries, on a GPU and in RAM.
GPU_OVERHEAD = 0.6 * GIB
RAM_OVERHEAD = GIB
PACKED_BYTES = {"4bit": 0.52, "8bit": 1.0, "mxfp4": 17 / 32}


def gib(count: float) -> str:
    return f"{count / GIB:.1f} GiB"


@dataclass(frozen=True)
class Size:
    layers: int
    width: int
    inner: int
    """The feed-forward values that one token has in one layer."""
    vocabulary: int
    tables: int
    """The weights of the embeddings and the head."""
    linear: int
    experts: int
    adapted: int
    """The inputs and outputs of all linear layers: an adapter's weights for each unit of rank."""
    heads: int
    query_width: int
    key_width: int
    expert_share: float
    """The share of the experts that one token passes through."""
    sliding_layers: int
    window: int
    packed_experts: bool = False
    recurrent: DeltaNet = field(default_factory=DeltaNet)

    @classmethod
    def of(cls, base: Checkpoint) -> "Size":
        return cls.from_config(base.config)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Size":
        """An unknown architecture is treated as if its layers were Llama's."""
        layers, width = config["num_hidden_layers"], config["hidden_size"]
        heads, inner = config["num_attention_heads"], config["intermediate_size"]
        head = config.get("head_dim") or width // heads
        queries, keys = heads * head, (config.get("num_key_value_heads") or heads) * head
        experts, used = expert_counts(config)
        expert_inner = config.get("moe_intermediate_size") or inner
        dense = [inner] * 3 * (not experts or bool(config.get("enable_moe_block")))
        recurrent = DeltaNet.from_config(config)
        # Beside a delta net, attention has a gate as wide as its queries.
        attending = [queries * (2 if recurrent.layers else 1), keys, queries, keys, *dense]
        outputs = attending * (layers - recurrent.layers)
        outputs += [*recurrent.outputs, *dense] * recurrent.layers
        embedded = width * (1 if config.get("tie_word_embeddings") else 2)
        embedded += layers * (config.get("hidden_size_per_layer_input") or 0)
        return cls(
            layers,
            width,
            expert_inner * used + inner * bool(dense),
            config["vocab_size"],
            config["vocab_size"] * embedded,
            width * sum(outputs),
            layers * experts * 3 * width * expert_inner,
            sum(width + count for count in outputs),
            heads,
            queries,
            keys,
            used / (experts or 1),
            (config.get("layer_types") or []).count("sliding_attention"),
            config.get("sliding_window") or 0,
            family_of(config).has_packed_experts,
            recurrent,
        )

    @property
    def parameters(self) -> int:
        return self.tables + self.linear + self.experts

    @property
    def active_parameters(self) -> float:
        return self.vocabulary * self.width + self.linear + self.experts * self.expert_share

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
        return (4 + each) * settings.rank * self.adapted

    @property
    def logit_bytes(self) -> int:
        """The memory of the loss for one chunk of labels. A KL term needs the most."""
        return 128 * self.vocabulary * 26

    def activation_bytes(self, value_bytes: int, *, checkpointing: bool) -> int:
        """Bytes for each token of a micro-batch. Checkpointing keeps only each layer's input."""
        if checkpointing:
            return (self.layers * self.width + 2 * self.layer_values) * value_bytes
        return self.layers * self.layer_values * value_bytes

    def training_bytes(self, settings: Train, quant: str | None, value_bytes: int) -> float:
        """The least that training needs, with gradient checkpointing."""
        if settings.method == "full":  # float32 weights, and 16-bit copies of them for a pass.
            weights = self.weight_bytes(None, 4 if value_bytes == 4 else 6)
        else:
            weights = self.weight_bytes(quant, value_bytes)
        activations = settings.max_length * self.activation_bytes(value_bytes, checkpointing=True)
        return weights + self.optimizer_bytes(settings) + activations + self.logit_bytes

    def generation_bytes(self, rows: int, length: int, fed: int, value_bytes: int) -> int:
        """Memory besides the weights, for rows that reach `length` by reading `fed` more tokens."""
        attending = self.layers - self.recurrent.layers
        forgotten = self.sliding_layers * max(0, length - self.window - fed)
        # One more layer's worth exists while a layer's cache is copied to grow.
        kv_cache = 2 * self.key_width * ((attending + 1) * length - forgotten)
        repeated_for_each_head = 2 * self.query_width * length
        # With attention sinks, transformers has no fused kernel, and holds the scores four times.
        scores = (4 * self.heads if self.packed_experts else 2) * fed * length
        values = (
            kv_cache
            + repeated_for_each_head
            + scores
            + fed * (self.layer_values - self.recurrent.kept_values)
        )
        logits = self.vocabulary * (4 + 2 * value_bytes)
        return rows * (values * value_bytes + logits + self.recurrent.generation_bytes(fed))
