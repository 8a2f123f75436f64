"""The rows that a model is continuing, and the step that gives each one's next logits."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from shelftune.compute.checks import passes, worst_error
from shelftune.compute.device import Device
from shelftune.compute.graphs import Work, as_graphs
from shelftune.compute.hardware.memory import PREFILL_TOKENS, Lengths
from shelftune.compute.hardware.size import DELTA_CHUNK, Size
from shelftune.compute.kv_cache import Attention, Decode, KVCache, Prefill
from shelftune.compute.model import Model
from shelftune.compute.prefixes import Ids, Tree, common_length

REFILL_SHARE = 8
"""Refilling takes a pass through the model, so it waits until one row in this many is free."""
CPU_PREFILL_TOKENS = 512
"""Attention within a pack grows with the square of its length, which a CPU notices."""

Inputs = dict[str, Tensor]
_without_graphs: WeakSet[Model] = WeakSet()


@dataclass(eq=False)
class Row:
    number: int
    ids: list[int]
    """The prompt, and the reply so far."""
    prefix: Ids
    read: int = 0
    """How many of `ids` are in the cache. A step reads the next one."""
    slot: int = 0


class Shape(NamedTuple):
    """The sizes of a step's tensors: its rows and their columns, and the same for its slots."""

    rows: int
    own: int
    slots: int
    members: int
    shared: int


def _inputs(model: Model, device: Device, ids: Sequence[Sequence[int]]) -> Inputs:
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
    """For a known family. A row that has ended is set to None, and `refill` uses its place."""

    def __init__(self, model: Model, device: Device, rows: int, lengths: Lengths) -> None:
        self.rows: list[Row | None] = []
        self._model, self._device, self._lengths = model, device, lengths
        self._capacity, self._cache = rows, KVCache(rows, lengths)
        self.shapes: list[Shape] = []
        self._graphs: dict[Shape, tuple[Inputs, Work]] = {}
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
        self.read(tree, 0, Prefill(tree, 0, self._device), [])
        self._prefix_states = [place[0] for place in self._recurrent.places()]
        self._states = [s.new_zeros(self._capacity, *s.shape[1:]) for s in self._prefix_states]

    def _options(self, attention: Attention, states: Sequence[Tensor]) -> dict[str, Any]:
        """The arguments of a pass, which updates `states` in place."""
        if self._recurrent is not None and states:
            for place, state in zip(self._recurrent.places(), states, strict=True):
                place[0] = state
        ours = {"kv_cache": self._cache, "attention": attention}
        return ours | {"cache": self._recurrent, "use_cache": False}

    def read(self, tree: Tree, start: int, attention: Prefill, states: Sequence[Tensor]) -> None:
        shape = len(states[0]) if states else 1, -1
        self._model.get_decoder()(
            **_inputs(self._model, self._device, np.reshape(tree.ids, shape).tolist()),
            position_ids=self._device.put(np.reshape(tree.depths, shape) + start),
            **self._options(attention, states),
        )

    def _room(self) -> int:
        """How many more rows the newest prefix's slot can take."""
        slots = [row.slot for row in self.rows if row]
        members = self._lengths.members(self._capacity)
        return min(self._capacity - len(slots), members - slots.count(self._slot))

    def _open(self, prefix: Ids) -> bool:
        """Make this the newest prefix, if a slot is free. Only what it adds to the last is read."""
        if prefix == self._prefix and self._room():
            return True
        taken = {row.slot for row in self.rows if row}
        free = set(range(self._lengths.slots(self._capacity))) - taken
        if not free:
            return False
        last, self._slot = self._slot, min(free)
        if prefix == self._prefix:
            self._cache.copy_slot(last, self._slot)
            return True
        before, self._prefix = self._prefix or (), prefix
        start = min(common_length(before, prefix), max(0, len(prefix) - 1))
        if self._recurrent is not None and (start < len(before) or not start):
            start = 0  # A state cannot be wound back.
            for state in self._prefix_states:
                state.zero_()
        if prefix:
            tree = Tree([prefix[start:]])
            attention = Prefill(tree, start, self._device, slot=self._slot)
            self.read(tree, start, attention, self._prefix_states)
        return True

    def _next_pack(self, waiting: deque[Row]) -> tuple[list[Row], Tree]:
        """Rows with the newest prefix, and their further tokens but the last, which a step reads.

        Recurrent layers take neither a tree nor padding. For them all rows are cut to the
        shortest, and steps read the rest.
        """
        rows: list[Row] = []
        rests: list[Ids] = []
        room = CPU_PREFILL_TOKENS if self._device.kind == "cpu" else PREFILL_TOKENS
        for _ in range(min(len(waiting), self._room())):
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
                self.read(tree, start, Prefill(tree, start, self._device, row=first), states)
            for row, path in zip(rows, tree.paths, strict=True):
                row.read, row.slot = start + len(path), self._slot
            self.rows += rows

    def fixed_shapes(self) -> list[Shape]:
        """The largest is last. Rows seldom fill their room, and few are left at a batch's end."""
        most, own = self._capacity, self._lengths.own
        sizes = [(most // 4, own), (most // 2, own), *((most, own * n // 8) for n in (6, 7, 8))]
        slots, shared = self._lengths.slots(most), self._lengths.shared
        members = self._lengths.members
        return [Shape(r, columns, slots, members(r), shared) for r, columns in sizes if r * columns]

    def next_shape(self) -> Shape:
        """The smallest fixed shape that holds the rows, or if there are none, their own."""
        rows = [row for row in self.rows if row]
        own = max(row.read + 1 - len(row.prefix) for row in rows)
        if self.shapes:
            shape = next(s for s in self.shapes if s.rows >= len(rows) and s.own >= own)
        else:
            slots, shared = Counter(row.slot for row in rows), max(len(row.prefix) for row in rows)
            shape = Shape(len(rows), own, max(slots) + 1, max(slots.values()), shared)
        if len(self.rows) > shape.rows:
            self._close_gaps()
        return shape

    def inputs(self, shape: Shape, rows: Sequence[Row | None]) -> Inputs:
        """A free row reads token 0 at position 0, and its logits are ignored."""
        ids, layout = [[0]] * shape.rows, np.zeros((4, shape.rows), np.int64)
        members, filled = np.zeros((shape.slots, shape.members), np.int64), [0] * shape.slots
        for place, row in enumerate(rows):
            if row:
                ids[place] = [row.ids[row.read]]
                layout[:, place] = row.read, len(row.prefix), row.slot, filled[row.slot]
                members[row.slot, filled[row.slot]] = place
                filled[row.slot] += 1
        ours = {"layout": self._device.put(layout), "members": self._device.put(members)}
        return ours | _inputs(self._model, self._device, ids)

    def logits(self, shape: Shape, inputs: Inputs) -> Tensor:
        tokens = dict(inputs)
        layout, members = tokens.pop("layout"), tokens.pop("members")
        states = [state[: shape.rows] for state in self._states]
        options = self._options(Decode(layout, members, shape.own, shape.shared), states)
        logits: Tensor = self._model(**tokens, position_ids=layout[0, :, None], **options).logits
        return logits[:, 0]

    def replay(self, shape: Shape, inputs: Inputs) -> Tensor:
        """`logits`, by the shape's CUDA graph."""
        held, graph = self._graphs[shape]
        for name, values in inputs.items():
            held[name].copy_(values)
        graph()
        return self._logits

    def _graph_error(self) -> float:
        held = {shape: self.inputs(shape, []) for shape in reversed(self.fixed_shapes())}
        self._logits = self.logits(*next(iter(held.items())))

        def work(shape: Shape) -> None:
            self._logits[: shape.rows] = self.logits(shape, held[shape])

        def first_logits(step: Callable[[Shape, Inputs], Tensor], shape: Shape) -> Tensor:
            """The token is new to the graph, so one that ignores its inputs is found out."""
            for state in self._states:
                state.zero_()
            return step(shape, self.inputs(shape, [Row(0, [shape.rows], ())]))[0].clone()

        graphs = as_graphs(self._device, [partial(work, shape) for shape in held])
        self._graphs = {s: (held[s], graph) for s, graph in zip(held, graphs, strict=True)}
        steps = self.replay, self.logits
        return worst_error([first_logits(step, shape) for step in steps] for shape in held)

    def capture(self) -> None:
        """Replay the steps as CUDA graphs, if they give the plain steps' logits. Do this first."""
        if self._model in _without_graphs:
            return
        if passes("generation's CUDA graph", self._graph_error, "the plain step", can_shrink=True):
            self.shapes = self.fixed_shapes()
        else:
            self._graphs = {}
            _without_graphs.add(self._model)

    def step(self) -> Tensor:
        """The logits after each row's next token."""
        shape = self.next_shape()
        run = self.replay if self._graphs else self.logits
        return run(shape, self.inputs(shape, self.rows))[: len(self.rows)]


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
