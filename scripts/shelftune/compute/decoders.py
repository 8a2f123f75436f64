"""The rows that a model is continuing, and the step that gives each one's next logits."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import PREFILL_TOKENS, Lengths
from shelftune.compute.hardware.size import DELTA_CHUNK, Size
from shelftune.compute.kv_cache import Attention, Decode, KVCache, Prefill
from shelftune.compute.model import Model
from shelftune.compute.prefixes import Ids, Tree, common_length

REFILL_SHARE = 8
"""Refilling takes a pass through the model, so it waits until one row in this many is free."""
CPU_PREFILL_TOKENS = 512
"""Attention within a pack grows with the square of its length, which a CPU notices."""


@dataclass(eq=False)
class Row:
    number: int
    ids: list[int]
    """The prompt, and the reply so far."""
    prefix: Ids
    read: int = 0
    """How many of `ids` are in the cache. A step reads the next one."""
    slot: int = 0


def _inputs(model: Model, device: Device, ids: Sequence[Sequence[int]]) -> dict[str, Tensor]:
    table, tokens = model.get_input_embeddings(), torch.tensor(ids)
    if getattr(table, "on_host", False):
        return {"inputs_embeds": table(tokens)}
    return {"input_ids": device.put(tokens)}


class _StatesOnly(DynamicCache):
    """transformers' cache for the recurrent layers. Keys and values pass through it."""

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> Any:
        return key_states, value_states

    def places(self) -> list[dict[int, Tensor]]:
        kinds = ("conv_states", "recurrent_states")
        return [getattr(layer, k) for layer in self.layers for k in kinds if hasattr(layer, k)]


class Decoder:
    """For a known family. On a GPU every step has the same shapes, with free rows as padding."""

    def __init__(self, model: Model, device: Device, rows: int, lengths: Lengths) -> None:
        self.rows: list[Row | None] = []
        self._model, self._device, self._lengths = model, device, lengths
        self._capacity, self._members = rows, min(rows, lengths.most_sharers)
        self._cache = KVCache(rows, lengths)
        self._prefix: Ids | None = None
        self._slot = 0
        self._recurrent: _StatesOnly | None = None
        self._states: list[Tensor] = []
        self._prefix_states: list[Tensor] = []
        if Size(model.config.to_dict()).recurrent.layers:
            self._make_states()

    def _make_states(self) -> None:
        """One token is read to learn the states' shapes."""
        self._recurrent, tree = _StatesOnly(config=self._model.config), Tree([(0,)])
        self._read(tree, 0, Prefill(tree, 0, self._device), [])
        self._prefix_states = [place[0] for place in self._recurrent.places()]
        self._states = [s.new_zeros(self._capacity, *s.shape[1:]) for s in self._prefix_states]

    def _options(self, attention: Attention, states: Sequence[Tensor]) -> dict[str, Any]:
        """The arguments of a pass, which updates `states` in place."""
        if self._recurrent is not None and states:
            for place, state in zip(self._recurrent.places(), states, strict=True):
                place[0] = state
        ours = {"kv_cache": self._cache, "attention": attention}
        return ours | {"cache": self._recurrent, "use_cache": False}

    def _read(self, tree: Tree, start: int, attention: Prefill, states: Sequence[Tensor]) -> None:
        shape = len(states[0]) if states else 1, -1
        self._model.get_decoder()(
            **_inputs(self._model, self._device, np.reshape(tree.ids, shape).tolist()),
            position_ids=self._device.put(np.reshape(tree.depths, shape) + start),
            **self._options(attention, states),
        )

    def _open(self, prefix: Ids) -> bool:
        """Make this the newest prefix, if a slot is free. Only what it adds to the last is read."""
        if prefix == self._prefix:
            return True
        taken = {row.slot for row in self.rows if row}
        free = set(range(self._lengths.slots(self._capacity))) - taken
        if not free:
            return False
        before, self._prefix, self._slot = self._prefix or (), prefix, min(free)
        start = min(common_length(before, prefix), max(0, len(prefix) - 1))
        if self._recurrent is not None and (start < len(before) or not start):
            start = 0  # A state cannot be wound back.
            for state in self._prefix_states:
                state.zero_()
        if prefix:
            tree = Tree([prefix[start:]])
            attention = Prefill(tree, start, self._device, slot=self._slot)
            self._read(tree, start, attention, self._prefix_states)
        return True

    def _next_pack(self, waiting: deque[Row]) -> tuple[list[Row], Tree]:
        """Rows with the newest prefix, and their further tokens but the last, which a step reads.

        Recurrent layers take neither a tree nor padding. For them all rows are cut to the
        shortest, and steps read the rest.
        """
        rows: list[Row] = []
        rests: list[Ids] = []
        room = CPU_PREFILL_TOKENS if self._device.kind == "cpu" else PREFILL_TOKENS
        while waiting and len(self.rows) + len(rows) < self._capacity:
            row = waiting[0]
            rest = tuple(row.ids[len(row.prefix) : -1])
            if self._states:
                room -= len(rest) + -len(rest) % DELTA_CHUNK
            else:
                room -= len(rest) - common_length(rests[-1] if rests else (), rest)
            if row.prefix != self._prefix or (rows and room < 0):
                break
            rows.append(waiting.popleft())
            rests.append(rest)
        if self._states:
            shortest = min(map(len, rests))
            rests = [rest[:shortest] for rest in rests]
        return rows, Tree(rests, merge=not self._states)

    def _close_gaps(self) -> None:
        """Move the last rows into the places of those that have ended."""
        going = [place for place, row in enumerate(self.rows) if row]
        if gaps := [place for place in range(len(going)) if not self.rows[place]]:
            last = going[-len(gaps) :]
            targets, sources = self._device.put(np.array([gaps, last]))
            for stored in [layer.own for layer in self._cache.layers.values()] + self._states:
                stored.index_copy_(0, targets, stored.index_select(0, sources))
            for gap, place in zip(gaps, last, strict=True):
                self.rows[gap] = self.rows[place]
        del self.rows[len(going) :]

    def refill(self, waiting: deque[Row]) -> None:
        """Start as many of the waiting rows as there is room for. They are sorted by prefix."""
        free = self._capacity - sum(map(bool, self.rows))
        if free < min(len(waiting), max(1, self._capacity // REFILL_SHARE)):
            return
        while waiting and free and self._open(waiting[0].prefix):
            self._close_gaps()
            rows, tree = self._next_pack(waiting)
            first, start, free = len(self.rows), len(rows[0].prefix), free - len(rows)
            states = [state[first : first + len(rows)] for state in self._states]
            for state, after_prefix in zip(states, self._prefix_states, strict=True):
                state.copy_(after_prefix)
            if tree.ids:
                self._read(tree, start, Prefill(tree, start, self._device, row=first), states)
            for row, path in zip(rows, tree.paths, strict=True):
                row.read, row.slot = start + len(path), self._slot
            self.rows += rows

    def _step_inputs(self, count: int, slots: int, members: int) -> dict[str, Tensor]:
        ids, rows = [[0]] * count, np.zeros((4, count), np.int64)
        by_slot, filled = np.zeros((slots, members), np.int64), [0] * slots
        for place, row in enumerate(self.rows):
            if row:
                ids[place] = [row.ids[row.read]]
                rows[:, place] = row.read, len(row.prefix), row.slot, filled[row.slot]
                by_slot[row.slot, filled[row.slot]] = place
                filled[row.slot] += 1
        layout = {"rows": self._device.put(rows), "members": self._device.put(by_slot)}
        return layout | _inputs(self._model, self._device, ids)

    def _logits(self, own: int, shared: int, rows: Tensor, members: Tensor, **ids: Tensor) -> Any:
        states = [state[: rows.shape[1]] for state in self._states]
        options = self._options(Decode(rows, members, own, shared), states)
        return self._model(**ids, position_ids=rows[0, :, None], **options).logits[:, 0]

    def step(self) -> Tensor:
        """The logits after each row's next token."""
        if self._device.gpu:
            slots = self._lengths.slots(self._capacity)
            inputs = self._step_inputs(self._capacity, slots, self._members)
            logits: Tensor = self._logits(self._lengths.own, self._lengths.shared, **inputs)
            return logits[: len(self.rows)]
        self._close_gaps()
        rows = [row for row in self.rows if row]
        slots_used = Counter(row.slot for row in rows)
        inputs = self._step_inputs(len(rows), max(slots_used) + 1, max(slots_used.values()))
        own = max(row.read + 1 - len(row.prefix) for row in rows)
        logits = self._logits(own, max(len(row.prefix) for row in rows), **inputs)
        return logits


class PlainDecoder:
    """For any other architecture: transformers' own attention and cache, one batch at a time.

    No row is padded. Each is read as far as the shortest goes, and steps read the rest.
    """

    def __init__(self, model: Model, device: Device, rows: int) -> None:
        self.rows: list[Row | None] = []
        self._model, self._device, self._capacity = model, device, rows
        self._cache: Any = None

    def _read(self, ids: Sequence[Sequence[int]], start: int) -> Tensor:
        positions = torch.arange(start, start + len(ids[0]), device=self._device.place)
        output = self._model(
            **_inputs(self._model, self._device, ids),
            position_ids=positions.expand(len(ids), -1),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache, logits = output.cache, output.logits[:, -1]
        return torch.as_tensor(logits)

    def _keep(self, places: Sequence[int]) -> None:
        self._cache.reorder_cache(self._device.put(np.array(places)))

    def refill(self, waiting: deque[Row]) -> None:
        if any(self.rows):
            return
        rows = [waiting.popleft() for _ in range(min(len(waiting), self._capacity))]
        prompts, self._cache = [tuple(row.ids[:-1]) for row in rows], None
        if common := common_length(*prompts):
            self._read([prompts[0][:common]], 0)
            self._keep([0] * len(rows))
        shortest, width = min(map(len, prompts)), max(1, PREFILL_TOKENS // len(rows))
        for start in range(common, shortest, width):
            self._read([ids[start:shortest][:width] for ids in prompts], start)
        for row in rows:
            row.read = shortest
        self.rows = list(rows)

    def step(self) -> Tensor:
        rows = [row for row in self.rows if row]
        if len(rows) < len(self.rows):
            self._keep([place for place, row in enumerate(self.rows) if row])
            self.rows = list(rows)
        return self._read([[row.ids[row.read]] for row in rows], rows[0].read)
