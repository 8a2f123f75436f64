"""How large a batch may be, whether a run fits a GPU's memory, and what to change if not."""

import math
from dataclasses import dataclass

from shelftune.compute.hardware.size import DELTA_CHUNK, GPU_OVERHEAD, Size, gib
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint

USABLE = 0.8
"""The share of free memory that a batch may plan on. An allocator wastes the rest."""
GPU_ROWS = 256
"""A GPU reads all the weights for each token that it generates, so it gains from many rows."""
CPU_ROWS = 128
MICRO_BATCH_TOKENS = 4096
"""Attention with a mask costs the square of a micro-batch's length."""
PREFILL_TOKENS = 1024
"""Prompts are read about this many tokens at a time, which bounds their activations."""


@dataclass(frozen=True)
class Lengths:
    """What sets the size of a batch's KV cache."""

    shared: int
    """The tokens of the longest prefix that is stored apart from its rows."""
    own: int
    """The most tokens that a row has after its prefix, with its reply."""
    sharers: int = 1
    """The prompts that have one prefix, on average."""

    def members(self, rows: int) -> int:
        """The most rows on one slot. Each slot costs as much work as the fullest one."""
        return min(rows, 2 * self.sharers)

    def slots(self, rows: int) -> int:
        """How many prefixes can be stored at once. Each stays until its slowest row has ended."""
        return min(rows, 1 + math.ceil(1.5 * rows / self.sharers))


STUDY_LENGTHS = Lengths(shared=256, own=600, sharers=8)
"""Typical of the requests on single sentences, which are most of study."""


@dataclass(frozen=True)
class GpuMemory:
    free: int
    total: int


@dataclass(frozen=True)
class MemoryPlan:
    study_bytes: float
    training_bytes: float
    fits: bool
    study_rows: int
    checkpointing: float
    """The share of the layers that have gradient checkpointing."""


def generating_bytes(size: Size, rows: int, lengths: Lengths, value_bytes: int) -> int:
    """The memory that generation needs besides the weights."""
    total, slots = lengths.shared + lengths.own, lengths.slots(rows)
    attending = size.layers - size.recurrent.layers
    rings = size.sliding_layers if size.window < total else 0
    tokens = (attending - rings) * (rows * lengths.own + slots * lengths.shared)
    tokens += rings * rows * size.window + attending * lengths.shared
    stored = 2 * size.key_width * tokens * value_bytes + rows * size.recurrent.state_bytes

    each_token = size.layer_values - size.recurrent.kept_values
    # Logits in the model's precision and in float32, and each slot's queries and their results.
    step = rows * (each_token * value_bytes + size.vocabulary * (4 + 2 * value_bytes))
    step += 3 * slots * lengths.members(rows) * size.query_width * value_bytes
    step += size.recurrent.working_bytes(rows, rows)
    fed = max(lengths.shared, lengths.own, min(PREFILL_TOKENS, rows * lengths.own))
    mask = (fed + lengths.shared) * size.query_width // size.key_width
    prefill = fed * (each_token + mask) * value_bytes
    prefill += size.recurrent.working_bytes(min(rows, fed // DELTA_CHUNK), fed)
    # A CUDA graph keeps the step's memory while prompts are read.
    return stored + step + prefill


def generation_rows(size: Size, free: float, lengths: Lengths, value_bytes: int, most: int) -> int:
    """How many rows of these lengths can be generated at once. One is always tried."""
    fitting = (
        rows
        for rows in range(most, 1, -1)
        if generating_bytes(size, rows, lengths, value_bytes) <= USABLE * free
    )
    return next(fitting, 1)


def gpu_micro_batch(size: Size, settings: Train, free: float, value_bytes: int) -> tuple[int, int]:
    """The most tokens in a micro-batch, and how many layers need no gradient checkpointing."""
    free -= size.optimizer_bytes(settings) + size.logit_bytes
    if settings.method == "full" and value_bytes == 2:
        free -= size.weight_bytes(None, 2)  # Autocast's copies.
    length = settings.max_length
    most = max(length, min(length * settings.batch_size, MICRO_BATCH_TOKENS))

    def fitting(kept: int) -> int:
        return int(USABLE * free / size.gpu_activation_bytes(value_bytes, kept))

    # Each expert gets few of the tokens, so experts gain more from a large batch than from memory.
    least = most if size.experts else length
    kept = next((count for count in range(size.layers, 0, -1) if fitting(count) >= least), 0)
    if settings.recompute != "auto":
        kept = 0 if settings.recompute else size.layers
    return max(length, min(fitting(kept), most)), kept


def choose_quant(base: Checkpoint, settings: Train, gpu: GpuMemory | None) -> str | None:
    """`auto` keeps the base as it is stored, or uses 4 bits where 16 would not fit the GPU."""
    stored, wanted = base.quantization, settings.quant
    if stored and wanted not in ("auto", stored):
        raise UserError(f"{base.name} is stored in {stored}. Set `train.quant: auto`.")
    if settings.method == "full":
        if stored or wanted in ("4bit", "8bit"):
            raise UserError(
                "`train.method: full` needs a 16-bit base and no `train.quant`. "
                "Set `train.method: lora`."
            )
        return None
    if stored or wanted != "auto":
        return stored or (None if wanted == "none" else wanted)
    too_big = gpu and Size.of(base).training_bytes(settings, None, 2) + GPU_OVERHEAD > gpu.total
    return "4bit" if too_big else None


def as_stored(teacher: Checkpoint) -> Train:
    """Settings for planning a teacher other than the base, which `train.quant` does not pack."""
    return Train(quant="auto" if teacher.quantization else "none")


def plan_memory(base: Checkpoint, settings: Train, total: int) -> MemoryPlan:
    """The batches and peaks on a GPU of `total` bytes, with the base as its own teacher."""
    size, quant = Size.of(base), choose_quant(base, settings, GpuMemory(total, total))
    held = size.weight_bytes(quant, 2) + GPU_OVERHEAD
    rows = generation_rows(size, total - held, STUDY_LENGTHS, 2, GPU_ROWS)
    study = held + generating_bytes(size, rows, STUDY_LENGTHS, 2)

    held = size.weight_bytes(None, 4) + GPU_OVERHEAD if settings.method == "full" else held
    tokens, kept = gpu_micro_batch(size, settings, total - held, 2)
    training = size.training_bytes(settings, quant, 2) + GPU_OVERHEAD
    training += tokens * size.gpu_activation_bytes(2, kept)
    training -= settings.max_length * size.activation_bytes(2, checkpointing=True)
    return MemoryPlan(study, training, max(study, training) <= total, rows, 1 - kept / size.layers)


def ways_to_shrink(settings: Train, quant: str | None) -> str:
    ways = {
        "set `train.method: lora`": settings.method == "full",
        "set `train.quant: 4bit`": settings.method == "lora" and quant in (None, "8bit"),
        "set `train.optimizer: adamw_8bit`": settings.optimizer != "adamw_8bit",
        "lower `train.max_length` or `train.rank`": True,
    }
    return ", ".join(way for way, helps in ways.items() if helps) + ", or choose a smaller base"


def check_gpu(base: Checkpoint, settings: Train, gpu: GpuMemory) -> None:
    quant = choose_quant(base, settings, gpu)
    need = Size.of(base).training_bytes(settings, quant, 2)
    if need + GPU_OVERHEAD > gpu.total:
        raise UserError(
            f"Training {base.name} needs about {gib(need + GPU_OVERHEAD)}, and the GPU has "
            f"{gib(gpu.total)}. To fit, {ways_to_shrink(settings, quant)}."
        )
    if need > gpu.free:
        raise UserError(
            f"Training {base.name} needs about {gib(need)}, and other processes leave only "
            f"{gib(gpu.free)} of the GPU's {gib(gpu.total)}. Close them: `ollama ps` lists "
            "loaded models, `ollama stop` frees one, and `nvidia-smi` lists the rest."
        )
