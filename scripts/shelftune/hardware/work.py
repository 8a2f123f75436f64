"""What one pass through a model asks of a GPU: kernel launches, bytes moved and operations.

The constants were counted on the simulated device, and tests/gpu holds them to it.
"""

from dataclasses import astuple, dataclass

from shelftune.hardware.size import PACKED_BYTES, Size

# For one layer: without experts, and with them. Training's passes have adapters.
GENERATING_LAUNCHES = (56, 70)
FORWARD_LAUNCHES = (90, 82)
BACKWARD_LAUNCHES = (154, 126)
ROW_LAUNCHES = (1, 12)
"""In each direction, as attention runs on each row of a micro-batch alone."""
FORWARD_TRAFFIC = (3, 5)
BACKWARD_TRAFFIC = (7, 10)
"""The bytes that a layer's small kernels move, for each byte that it would keep."""

UNFUSED_EXPERT_LAUNCHES = 26
UNPACKING_LAUNCHES = 3 * 7
"""bitsandbytes unpacks each of a layer's matrices before its product. This was not counted."""
DELTA_NET_LAUNCHES = 150
"""Beyond those of attention, in each direction. This was not counted either."""
LOGIT_TRAFFIC = 50
"""The bytes moved for each logit of a label, forward and backward."""
UNPACKING_BYTES = 4.0
UNFUSED_EXPERT_BYTES = 12.5
LABELS_AT_ONCE = 128


@dataclass(frozen=True)
class Work:
    launches: float = 0
    traffic: float = 0
    """In bytes, of all but the matrix products."""
    weight_bytes: float = 0
    flops: float = 0
    fused_bytes: float = 0
    fused_flops: float = 0
    """Those of the MXFP4 kernel, which is taken to be slower than a library's product."""

    def __add__(self, other: "Work") -> "Work":
        return Work(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, times: float) -> "Work":
        return Work(*(part * times for part in astuple(self)))


@dataclass(frozen=True)
class Passes:
    """Of one model, in 16 bits."""

    size: Size
    quant: str | None
    fused: bool = True
    """Whether MXFP4 experts go through the fused kernel."""

    def _each_layer(self, counts: tuple[int, int]) -> Work:
        return Work(self.size.layers * counts[bool(self.size.experts)])

    def _experts(self, tokens: float) -> Work:
        size = self.size
        share = size.experts_per_token / size.expert_count
        reached = 1 - (1 - share) ** tokens
        weights, flops = size.experts * reached, 2 * tokens * size.experts * share
        if not size.packed_experts:
            return Work(weight_bytes=2 * weights, flops=flops)
        if self.fused:
            return Work(fused_bytes=weights * PACKED_BYTES["mxfp4"], fused_flops=flops)
        launches = size.layers * size.expert_count * reached * UNFUSED_EXPERT_LAUNCHES
        return Work(launches, weights * UNFUSED_EXPERT_BYTES, flops=flops)

    def _layers(self, tokens: float, context: float, traffic: tuple[int, int]) -> Work:
        """Once through, in either direction. Each token attends to `context` others."""
        size = self.size
        attention = 4 * size.layers * size.query_width * context
        work = Work(
            traffic=tokens * size.layers * size.layer_values * 2 * traffic[bool(size.experts)],
            weight_bytes=2 * size.linear,
            flops=tokens * (2 * size.linear + 2 * attention),  # Attention runs at half the rate.
        )
        if self.quant in ("4bit", "8bit"):
            work += Work(size.layers * UNPACKING_LAUNCHES, size.linear * UNPACKING_BYTES)
        work += Work(size.recurrent.layers * DELTA_NET_LAUNCHES)
        return work + self._experts(tokens) if size.experts else work

    def _head(self, rows: float, chunks: float = 1) -> Work:
        weights = self.size.vocabulary * self.size.width
        return Work(weight_bytes=2 * weights * chunks, flops=2 * weights * rows)

    def generating(self, rows: float, fed: float, context: float) -> Work:
        """Each row takes `fed` more tokens, and has `context` in its KV cache."""
        size = self.size
        # The cache is copied to grow, repeated for each query head, and then read.
        cache = 2 * context * (3 * size.key_width + 2 * size.query_width)
        scores = 10 * size.heads * fed * context if size.packed_experts else 0
        traffic = 2 * rows * (size.attending_layers * (cache + scores) + 6 * size.vocabulary)
        traffic += rows * size.recurrent.generation_traffic(fed)
        work = self._layers(rows * fed, context, FORWARD_TRAFFIC) + self._head(rows)
        return work + self._each_layer(GENERATING_LAUNCHES) + Work(40, traffic)

    def _loss(self, labels: float) -> Work:
        """Once through the head, in either direction."""
        chunks = -(-labels // LABELS_AT_ONCE)
        traffic = labels * self.size.vocabulary * LOGIT_TRAFFIC / 2
        return self._head(labels, chunks) + Work(20 * chunks, traffic)

    def _forward(self, tokens: float, rows: float) -> Work:
        launches = self._each_layer(FORWARD_LAUNCHES) + self._each_layer(ROW_LAUNCHES) * rows
        return self._layers(tokens, tokens / rows, FORWARD_TRAFFIC) + launches

    def scoring(self, tokens: float, rows: float, labels: float) -> Work:
        """A micro-batch's logits without gradients, as the teacher of a distillation gives them."""
        return self._forward(tokens, rows) + self._loss(labels)

    def training(
        self, tokens: float, rows: float, labels: float, *, checkpointing: bool, trained: float
    ) -> Work:
        """One micro-batch, forward and backward, with so many `trained` weights."""
        work = self._forward(tokens, rows) * (1 + checkpointing) + self._loss(labels) * 2
        work += self._layers(tokens, tokens / rows, BACKWARD_TRAFFIC)
        work += self._each_layer(BACKWARD_LAUNCHES) + self._each_layer(ROW_LAUNCHES) * rows
        return work + Work(traffic=20 * trained, flops=6 * trained * tokens)
