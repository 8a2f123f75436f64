"""The figures of launches.py for study. Import the simulated GPU before this.

The engine schedules one call of study's own prompts, with as many rows as fit the preset's GPU at
the true size. Replies are assumed to take from a quarter to two thirds of their `max_tokens`.
Those that outgrow the first batch end in a second, with fewer rows. Each figure is over both.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, cycle, islice, takewhile
from random import Random
from types import SimpleNamespace
from typing import Any
from unittest.mock import Mock, patch

import torch

from shelftune.compute.attention_kernels import fused
from shelftune.compute.decoders import Decoder, Row, Shape
from shelftune.compute.device import Device
from shelftune.compute.generation import LONG_REPLY, Job, Request, sample
from shelftune.compute.hardware.gpus import preset_gpu
from shelftune.compute.hardware.memory import (
    GPU_ROWS,
    GpuMemory,
    Lengths,
    choose_quant,
    generation_rows,
)
from shelftune.compute.hardware.size import GPU_OVERHEAD, Size
from shelftune.compute.kv_cache import Decode, KVCache, attending_to_cache, cached_attention
from shelftune.compute.model import load_model
from shelftune.config.schema import Config
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.study.budget import PROMPTS_AT_ONCE
from shelftune.study.mix import Mix
from shelftune.study.passages import book_passages
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.prompt import Prompt
from shelftune.study.written import WrittenPassage
from shelftune.text.sentences import split_sentences
from simulated_gpu import NAME, card
from tiny_tokenizers import HANDBOOK

GPU = Device(NAME, torch.bfloat16)


def study_requests(base: Checkpoint, config: Config) -> list[Request]:
    """One call's requests. The handbook's prose, in full passages, recurs under new titles.

    Its sentences are joined to the length of a book's, which brings out study's long requests.
    """
    teacher, study = LocalTeacher(base, GPU), config.study
    mix = Mix(
        ChatTokenizer(base.folder, format_for(base)), study.methods_of("written"), study.ratio
    )
    prose = " ".join(line for line in HANDBOOK.splitlines() if line.endswith("."))
    short = iter(split_sentences(prose))
    joined = ("; ".join(s.rstrip(".") for s in islice(short, n)) for n in cycle((1, 2, 3, 2)))
    prose = ". ".join(takewhile(bool, joined)) + "."
    passages = book_passages([{"id": "", "text": prose}])
    wanted = [p for x in passages for p in WrittenPassage(x, mix, "", mix.token_budget(x)).wanted]
    prompts: list[Prompt] = []
    for book in count():
        prompts += [replace(p, values=(f"{book} {p.values[0]}", *p.values[1:])) for p in wanted]
        if len(prompts) >= PROMPTS_AT_ONCE * teacher.batch_factor:
            break
    return teacher.requests(prompts)


def steps(job: Job, decoder: Decoder, batch: list[int], ends: Sequence[int]) -> Iterator[Shape]:
    """Each step's shape. Only the schedule is run, and not the model."""
    waiting = job.waiting(batch)
    with patch.object(Decoder, "read"):
        while waiting or any(decoder.rows):
            decoder.refill(waiting)
            yield decoder.next_shape()
            for place, row in enumerate(decoder.rows):
                if row:
                    row.read, reply = row.read + 1, job.replies[row.number].ids
                    if row.read == len(row.ids):
                        row.ids.append(0)
                        reply.append(0)
                    if len(reply) == ends[row.number]:
                        job.done[row.number] = Mock()
                    if len(reply) in (ends[row.number], job.room):
                        decoder.rows[place] = None


def windows(size: Size) -> Counter[int | None]:
    """How many layers have each sliding window, or none."""
    full = size.layers - size.recurrent.layers - size.sliding_layers
    return +Counter({None: full, size.window: size.sliding_layers})


def moved_bytes(true: Checkpoint, shape: Shape, cache: KVCache) -> int:
    """What the kernels of a step's attention read and write, with the true heads."""
    size, moved = Size.of(true), 0
    head = size.query_width // size.heads

    def zeros(*sizes: int, dtype: torch.dtype = GPU.dtype) -> torch.Tensor:
        return torch.zeros(sizes, dtype=dtype, device=NAME)

    query, key = (zeros(shape.rows, n // head, 1, head) for n in (size.query_width, size.key_width))
    sinks = zeros(size.heads) if size.packed_experts else None
    layout = zeros(4, shape.rows, dtype=torch.long)
    members = zeros(shape.slots, shape.members, dtype=torch.long)
    for index, (window, layers) in enumerate(windows(size).items()):
        attention = Decode(layout, members, shape.own, shape.shared)
        inputs = SimpleNamespace(layer_idx=index), query, key, key, None, 1.0, cache, attention
        cached_attention(*inputs, window, sinks)  # The first layer makes the masks for them all.
        with card.counting() as counts:
            cached_attention(*inputs, window, sinks)
        moved += layers * counts.traffic
    return moved


def bytes_in_use(size: Size, rows: Sequence[Row | None]) -> tuple[int, int]:
    """The keys and values that the rows attend to: for each row, and with each prefix once."""
    going = [row for row in rows if row]
    repeated = sum(len(row.prefix) for row in going)
    repeated -= sum({row.slot: len(row.prefix) for row in going}.values())
    tokens = sum(
        layers * sum(min(row.read + 1, window or row.read + 1) for row in going)
        for window, layers in windows(size).items()
    )
    each = 2 * size.key_width * GPU.dtype.itemsize
    return each * tokens, each * (tokens - windows(size)[None] * repeated)


def launches(model: Any, lengths: Lengths) -> int:
    """Of a step and its sampling. The number of rows changes no count."""
    decoder = Decoder(model, GPU, 4, lengths)
    shape, ends = decoder.fixed_shapes()[-1], torch.zeros(1, dtype=torch.long, device=NAME)
    decoder.logits(shape, decoder.inputs(shape, []))
    with card.counting() as counts:
        logits = decoder.logits(shape, decoder.inputs(shape, []))
        sample(logits, GPU.put(torch.ones(4, 3)), ends, 0).cpu()
    return int(counts.launches)


@torch.inference_mode()
def measure(true: Checkpoint, base: Checkpoint, config: Config) -> dict[str, Any]:
    """`base` is a narrow model with the depth of `true`."""
    size, total = Size.of(true), preset_gpu(true.name).memory
    quant = choose_quant(true, config.train, GpuMemory(total, total))
    free = total - GPU_OVERHEAD - size.weight_bytes(quant, 2)
    model, requests, rng = load_model(base, GPU), study_requests(base, config), Random(0)
    ends = [rng.randint(r.max_tokens // 4, r.max_tokens * 2 // 3) for r in requests]
    job, fitting, moved, used, stored = Job(model, requests, []), [], 0, 0, 0
    # The check of the kernel would fail, as the simulated GPU is only counting.
    trusted = patch("shelftune.compute.attention_kernels.checked_kernel", return_value=fused)
    with trusted, attending_to_cache(model):
        for batch in filter(None, job.batches()):
            lengths = job.lengths(batch)
            rows = generation_rows(size, free, lengths, 2, GPU_ROWS)
            decoder, shapes = Decoder(model, GPU, rows, lengths), Counter[Shape]()
            decoder.shapes = decoder.fixed_shapes()
            for shape in steps(job, decoder, batch, ends):
                for_each_row, once = bytes_in_use(size, decoder.rows)
                used, stored = used + for_each_row, stored + once
                shapes[shape] += 1
            fitting += [min(rows, len(batch))] * shapes.total()
            print(f"  {len(batch):,} prompts in {rows} rows, {shapes.total():,} steps, {lengths}")
            cache = KVCache(rows, lengths)
            moved += sum(times * moved_bytes(true, shape, cache) for shape, times in shapes.items())
        launched = launches(model, lengths)
    print(f"  {sum(r.max_tokens > LONG_REPLY for r in requests):,} prompts allow a long reply")
    print(f"  {moved / stored:.2f} reads of the cache, if a shared prefix counts as in use once")
    return {
        "decode_launches_per_layer": round(launched / size.layers),
        "decode_cache_reads": round(moved / used, 2),
        "study_rows": sum(fitting) // len(fitting),
    }
