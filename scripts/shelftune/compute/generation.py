"""Having a loaded model continue many prompts at once. Study and rehearsal both do so here."""

import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shelftune.compute.cpu_workers import even_parts, in_workers
from shelftune.compute.decoders import Decoder, PlainDecoder, Row
from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import CPU_ROWS, GPU_ROWS, Lengths, generation_rows
from shelftune.compute.hardware.size import Size
from shelftune.compute.kv_cache import attending_to_cache
from shelftune.compute.model import Model, model_workers
from shelftune.compute.prefixes import shared_prefixes
from shelftune.compute.recovery import until_it_fits
from shelftune.models.families import has_family
from shelftune.runtime.progress import note, say

TOP_TOKENS = 20
"""A token is drawn from this many of the likeliest."""
LONG_REPLY = 384
"""On a CPU, requests that allow more tokens get a second batch, so the rest need less room."""
GPU_REPLY = 256
"""On a GPU all requests start in the first batch, and replies longer than this end in the second.

Few come near their `max_tokens`, so more rows fit, and a step reads less of the cache in vain.
"""
GRAPH_STEPS = 100
"""A batch with fewer steps does not repay the capture of its CUDA graphs."""


@dataclass(frozen=True)
class Request:
    ids: Sequence[int]
    max_tokens: int
    temperature: float = 0
    seed: int = 0
    is_answered: Callable[[list[int]], bool] | None = None
    """Given the reply so far, whether it may end before an end token."""
    top_logprobs: int = 0
    may_be_empty: bool = True
    """If not, the reply's first token is never an end token."""


@dataclass(frozen=True)
class Completion:
    ids: list[int]
    """The reply, with its end token if it reached one."""
    finished: bool
    """False if `max_tokens` cut it off."""
    top_ids: NDArray[np.int32]
    """For each of `ids`, the `top_logprobs` likeliest tokens in its place, the likeliest first."""
    top_logprobs: NDArray[np.float32]
    """Their log-probabilities at temperature 1."""


class _Reply:
    """It has its own random generator, so it does not depend on its batch."""

    def __init__(self, request: Request) -> None:
        self.request, self._rng = request, Random(request.seed)
        self._quantile = self._rng.random()
        self.ids: list[int] = []
        shape = request.max_tokens, request.top_logprobs
        self._top_ids, self._top_logprobs = np.empty(shape, np.int32), np.empty(shape, np.float32)

    def draw(self) -> tuple[float, float, bool]:
        """The next token's quantile and temperature, and whether it must not be an end token."""
        temperature, may_end = self.request.temperature, self.request.may_be_empty or self.ids
        return self._quantile if temperature else 0, temperature or 1, not may_end

    def add(self, drawn: NDArray[np.float32], ends: Collection[int]) -> Completion | None:
        """Take a row of `sample`'s result. Returns the completion if this token is its last."""
        request, top = self.request, drawn[1:].reshape(2, -1)[:, : self.request.top_logprobs]
        self._top_ids[len(self.ids)], self._top_logprobs[len(self.ids)] = top
        self.ids.append(token := int(drawn[0]))
        self._quantile = self._rng.random()
        finished = token in ends or bool(request.is_answered and request.is_answered(self.ids))
        if not finished and len(self.ids) < request.max_tokens:
            return None
        used = slice(len(self.ids))
        return Completion(self.ids, finished, self._top_ids[used], self._top_logprobs[used])


def sample(logits: Tensor, draws: Tensor, ends: Tensor, top_count: int) -> Tensor:
    """For each row: the token, the top ids, and their log-probabilities.

    They are one float32 tensor, which holds any id exactly, so one copy takes them to the host.
    """
    quantile, temperature, must_go_on = draws.T[..., None]
    logits[:, ends] = logits[:, ends].masked_fill(must_go_on > 0, -torch.inf)
    values, ids = logits.topk(max(TOP_TOKENS, top_count))
    totals = (values[:, :TOP_TOKENS].float() / temperature).softmax(-1).cumsum(-1)
    place = (totals[:, :-1] <= quantile * totals[:, -1:]).sum(-1, keepdim=True)
    parts = [ids.gather(1, place)]
    if top_count:
        top = ids[:, :top_count]
        parts += [top, logits.log_softmax(-1, dtype=torch.float32).gather(1, top)]
    return torch.cat([part.float() for part in parts], 1)


class Job:
    """One call of `generate`."""

    def __init__(self, model: Model, requests: Sequence[Request], ends: Collection[int]) -> None:
        self._model, self._requests = model, requests
        self._device = Device(model.device.type, model.dtype)
        self._size, self._workers = Size(model.config.to_dict()), model_workers(model)
        self._ends = {token for token in ends if token < self._size.vocabulary}
        self._known = has_family(model.config.to_dict())
        prompts = [tuple(request.ids) for request in requests]
        self._prefixes = shared_prefixes(prompts) if self._known else [()] * len(prompts)
        self._most_rows = GPU_ROWS if self._device.gpu else CPU_ROWS
        self.replies = list(map(_Reply, requests))
        self.done: dict[int, Completion] = {}
        self.room = GPU_REPLY if self._device.gpu else LONG_REPLY

    def batches(self) -> Iterator[list[int]]:
        """The requests' numbers in the order in which they start. Run each before the next."""

        def order(number: int) -> tuple[Sequence[int], ...]:
            ids = list(self._requests[number].ids)
            return self._prefixes[number] if self._known else (len(ids),), ids

        numbers = sorted(range(len(self._requests)), key=order)
        yield [n for n in numbers if self._device.gpu or self._requests[n].max_tokens <= self.room]
        self.room = sys.maxsize
        yield [n for n in numbers if n not in self.done]

    def lengths(self, numbers: Sequence[int]) -> Lengths:
        pairs = [(self._requests[number], self._prefixes[number]) for number in numbers]
        prefixes = {prefix for _, prefix in pairs}
        return Lengths(
            shared=max(map(len, prefixes)),
            own=max(len(r.ids) - len(prefix) + min(r.max_tokens, self.room) for r, prefix in pairs),
            sharers=round(len(pairs) / len(prefixes)),
        )

    def waiting(self, numbers: Sequence[int]) -> deque[Row]:
        """The rows that have not ended or filled their room, each with its reply so far."""
        return deque(
            Row(n, [*self._requests[n].ids, *self.replies[n].ids], self._prefixes[n])
            for n in numbers
            if n not in self.done and len(self.replies[n].ids) < self.room
        )

    @torch.inference_mode()
    def _decode(self, numbers: Sequence[int], rows: int) -> None:
        decoder: Decoder | PlainDecoder
        if self._known:
            decoder = Decoder(self._model, self._device, rows, self.lengths(numbers))
            steps = sum(self._requests[number].max_tokens for number in numbers) / rows
            if self._device.gpu and steps >= GRAPH_STEPS:
                decoder.capture()
        else:
            decoder = PlainDecoder(self._model, self._device, rows)
        waiting, replies = self.waiting(numbers), self.replies
        ends = self._device.put(np.array(sorted(self._ends), np.int64))
        top_count = max(self._requests[number].top_logprobs for number in numbers)
        while waiting or any(decoder.rows):
            decoder.refill(waiting)
            logits = decoder.step()
            draws, replying = np.ones((len(logits), 3), np.float32), {}
            for place, row in enumerate(decoder.rows):
                if row:
                    row.read += 1
                    if row.read == len(row.ids):
                        replying[place], draws[place] = row, replies[row.number].draw()
            drawn = sample(logits, self._device.put(draws), ends, top_count).cpu().numpy()
            del logits
            for place, row in replying.items():
                row.ids.append(int(drawn[place, 0]))
                if completion := replies[row.number].add(drawn[place], self._ends):
                    self.done[row.number] = completion
                if completion or len(replies[row.number].ids) == self.room:
                    decoder.rows[place] = None
            note(f"{len(self.done):,} of this batch's {len(self._requests):,} replies written")

    def _complete(self, numbers: Sequence[int], free: float) -> None:
        """If memory runs out, the unfinished requests go on with fewer rows."""
        most, value_bytes = min(len(numbers), self._most_rows), self._device.dtype.itemsize
        rows = generation_rows(self._size, free, self.lengths(numbers), value_bytes, most)

        def shrink() -> bool:
            nonlocal rows
            if rows == 1:
                return False
            failed, rows = rows, rows * 2 // 3
            say(f"The GPU ran out of memory with {failed} prompts. Continuing with {rows}.")
            return True

        until_it_fits(lambda: self._decode(numbers, rows), shrink)

    def run(self) -> list[Completion]:
        with attending_to_cache(self._model) if self._known else nullcontext():
            for batch in filter(None, self.batches()):
                parts = even_parts(batch, min(self._workers, len(batch)))
                free = self._device.free_bytes() / len(parts)
                list(in_workers(partial(self._complete, free=free), parts, self._workers))
        note("")
        return [self.done[number] for number in range(len(self._requests))]


def generate(
    model: Model, requests: Sequence[Request], end_tokens: Collection[int]
) -> list[Completion]:
    """A completion for each request. Many requests in one call keep the rows full."""
    if not all(len(request.ids) and request.max_tokens > 0 for request in requests):
        raise ValueError("Each request needs a prompt, and a `max_tokens` of at least 1.")
    return Job(model, requests, end_tokens).run()
