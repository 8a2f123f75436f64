"""How large a batch may be in the memory that is left beside a model's weights."""

from shelftune.compute.hardware.size import Size
from shelftune.config.model import Train

USABLE = 0.8
"""The share of free memory that a batch may plan on. An allocator wastes the rest."""
GPU_ROWS = 256
"""A GPU reads all the weights for each token that it generates, so it gains from many rows."""
PREFILL_TOKENS = 1024
"""Prompts are read this many tokens at a time, which bounds their activations."""


def prefill_width(rows: int) -> int:
    return max(1, PREFILL_TOKENS // rows)


def generating_bytes(size: Size, rows: int, prompt: int, reply: int, value_bytes: int) -> int:
    """The peak is at the end of reading the prompts, or at the end of the replies."""
    reading = size.generation_bytes(rows, prompt, min(prompt, prefill_width(rows)), value_bytes)
    return max(reading, size.generation_bytes(rows, prompt + reply, 1, value_bytes))


def generation_rows(
    size: Size, free: float, prompt: int, reply: int, value_bytes: int, most: int
) -> int:
    """How many rows of these lengths can be generated in one batch. One is always tried."""
    fitting = (
        rows
        for rows in range(most, 1, -1)
        if generating_bytes(size, rows, prompt, reply, value_bytes) <= USABLE * free
    )
    return next(fitting, 1)


def gpu_micro_batch(size: Size, settings: Train, free: float, value_bytes: int) -> tuple[int, bool]:
    """The most tokens in a micro-batch, and whether it needs gradient checkpointing."""
    free -= size.optimizer_bytes(settings) + size.logit_bytes
    if settings.method == "full" and value_bytes == 2:
        free -= size.weight_bytes(None, 2)  # Autocast's copies.

    def fitting(checkpointing: bool) -> int:
        return int(USABLE * free / size.activation_bytes(value_bytes, checkpointing=checkpointing))

    length, wanted = settings.max_length, settings.recompute
    checkpointing = fitting(False) < length if wanted == "auto" else bool(wanted)
    return max(length, min(fitting(checkpointing), length * settings.batch_size)), checkpointing
