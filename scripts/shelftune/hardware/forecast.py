"""Memory and seconds on a card, from a model's config.json and the card's published rates.

These are a roofline's figures. No card has confirmed them.
"""

import math
from dataclasses import dataclass

from shelftune.config.model import Train
from shelftune.hardware.batches import (
    GPU_ROWS,
    generation_rows,
    gpu_micro_batch,
    prefill_width,
    writing_bytes,
)
from shelftune.hardware.cards import Card
from shelftune.hardware.memory import Gpu, choose_quant
from shelftune.hardware.size import GPU_OVERHEAD, Size
from shelftune.hardware.work import Passes, Work
from shelftune.models.checkpoint import Checkpoint

LIBRARY_SHARE = 0.8
"""Of a card's published rates, what torch's own kernels are taken to reach."""
FUSED_SHARE = 0.4
"""The same for the MXFP4 kernel, which has never been tuned on a card."""
LAUNCH_SECONDS = 12e-6
"""The host's time for one kernel, with the Python around it."""
GAP_SECONDS = 2e-6
SAMPLING_SECONDS = 25e-6
"""The host's time to draw and decode one row's token."""
DECODING_SAMPLES = 8


@dataclass(frozen=True)
class Lengths:
    """What is typical of the work, in tokens."""

    preamble: int = 480
    """The instruction and examples, which are read once and then held for each row."""
    query: int = 200
    reply: int = 220
    """Replies are taken to be spread evenly from half of this to one and a half times it."""
    prompts_at_once: int = 300
    """How many prompts of one task the teacher is handed together."""
    row: float = 60
    """Of a training row, without the opening that it shares with others."""
    label_share: float = 0.8


@dataclass(frozen=True)
class Forecast:
    quant: str | None
    study_bytes: float
    training_bytes: float
    fits: bool
    study_rows: int
    micro_batch_tokens: int
    gradient_checkpointing: bool
    seconds_per_read_token: float
    seconds_per_written_token: float
    seconds_per_trained_token: float
    seconds_per_scored_token: float
    """For a forward pass with the adapter off, which a KL term adds."""

    def study_seconds(self, read: float, written: float) -> float:
        return read * self.seconds_per_read_token + written * self.seconds_per_written_token

    def training_seconds(self, trained: float, scored: float = 0) -> float:
        return trained * self.seconds_per_trained_token + scored * self.seconds_per_scored_token


def seconds(work: Work, card: Card) -> float:
    """The host queues kernels while the card runs them, so the slower of the two sets the pace."""
    bandwidth = card.bytes_per_second
    library = work.traffic / bandwidth + max(work.weight_bytes / bandwidth, work.flops / card.flops)
    fused = max(work.fused_bytes / bandwidth, work.fused_flops / card.flops)
    running = library / LIBRARY_SHARE + fused / FUSED_SHARE + work.launches * GAP_SECONDS
    return max(running, work.launches * LAUNCH_SECONDS)


def study_rates(
    passes: Passes, card: Card, lengths: Lengths, rows: int, fed: int
) -> tuple[float, float]:
    """Seconds for a token read, and for one written. A batch thins out as its replies end.

    Each row reads `fed` tokens at a time.
    """
    chunks = math.ceil(lengths.query / fed)
    chunk = passes.generating(rows, lengths.query / chunks, lengths.preamble + lengths.query / 2)
    steps = 1.5 * lengths.reply
    writing = 0.0
    for sample in range(DECODING_SAMPLES):
        step = (sample + 0.5) / DECODING_SAMPLES * steps
        active = max(1, rows * min(1, 1.5 - step / lengths.reply))
        work = passes.generating(active, 1, lengths.preamble + lengths.query + step)
        writing += (seconds(work, card) + active * SAMPLING_SECONDS) * steps / DECODING_SAMPLES
    return chunks * seconds(chunk, card) / (rows * lengths.query), writing / (rows * lengths.reply)


def training_rates(
    passes: Passes, card: Card, lengths: Lengths, settings: Train, limit: int, checkpointing: bool
) -> tuple[float, float]:
    """Seconds for a token trained, and for one scored, in micro-batches of `limit` tokens."""
    size, step_rows = passes.size, settings.batch_size * settings.grad_accum
    count = max(settings.grad_accum, math.ceil(step_rows * lengths.row / limit))
    rows = step_rows / count
    tokens = rows * lengths.row
    shape = tokens, rows, tokens * lengths.label_share
    # Two of the six operations for a trained weight; the base's passes have the other four.
    full = (size.tables + size.linear) / 3
    trained = full if settings.method == "full" else settings.rank * size.adapted
    work = passes.training(*shape, checkpointing=checkpointing, trained=trained)
    work += Work(traffic=4 * size.optimizer_bytes(settings) / count)
    return seconds(work, card) / tokens, seconds(passes.scoring(*shape), card) / tokens


def forecast(
    base: Checkpoint,
    settings: Train,
    card: Card,
    lengths: Lengths | None = None,
    *,
    fused: bool = True,
) -> Forecast:
    """For `base` as its own teacher. Its folder need hold only config.json."""
    size, lengths = Size.of(base), lengths or Lengths()
    quant = choose_quant(base, settings, Gpu(card.memory, card.memory))
    passes = Passes(size, quant, fused)

    held = size.weight_bytes(quant, 2) + GPU_OVERHEAD
    longest = lengths.preamble + lengths.query, 3 * lengths.reply // 2
    most = min(GPU_ROWS, lengths.prompts_at_once)
    rows = generation_rows(size, card.memory - held, *longest, 2, most)
    rows = math.ceil(lengths.prompts_at_once / math.ceil(lengths.prompts_at_once / rows))
    study_bytes = held + writing_bytes(size, rows, *longest, 2)

    held = size.weight_bytes(None, 4) + GPU_OVERHEAD if settings.method == "full" else held
    tokens, checkpointing = gpu_micro_batch(size, settings, card.memory - held, 2)
    training_bytes = size.training_bytes(settings, quant, 2) + GPU_OVERHEAD
    training_bytes += tokens * size.activation_bytes(2, checkpointing=checkpointing)
    training_bytes -= settings.max_length * size.activation_bytes(2, checkpointing=True)
    return Forecast(
        quant,
        study_bytes,
        training_bytes,
        max(study_bytes, training_bytes) <= card.memory,
        rows,
        tokens,
        checkpointing,
        *study_rates(passes, card, lengths, rows, prefill_width(rows)),
        *training_rates(passes, card, lengths, settings, tokens, checkpointing),
    )
