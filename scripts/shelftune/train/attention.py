"""Attention over a pack, in which each token sees only its own example.

A CPU attends one example at a time, so that no work goes on pairs of examples. A GPU makes one call
with a mask. What carries state along the row gets the examples as padded batches instead. So does
the whole of a model whose layers shelftune does not know.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from shelftune.compute.delta_net import packed_delta_net
from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.models.families import FAMILIES, has_family
from shelftune.train.packs import Pack, Places

PACKED = "shelftune_packed"
# A GPU's kernels want a head's size to be a multiple of this.
ALIGNMENT = 8


def _groups(contexts: Sequence[Places]) -> list[list[int]]:
    """Group examples of similar length, so that less than half of a batch is padding."""
    groups: list[list[int]] = []
    for number in sorted(range(len(contexts)), key=lambda number: -len(contexts[number])):
        if groups and 2 * len(contexts[number]) > len(contexts[groups[-1][0]]):
            groups[-1].append(number)
        else:
            groups.append([number])
    # Whitening keeps the last input that a layer had, so the largest goes last.
    return sorted(groups, key=lambda group: len(group) * len(contexts[group[0]]))


def _attend(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float,
    sinks: torch.Tensor | None,
    is_causal: bool,
) -> torch.Tensor:
    """A sink is a logit with no value. The fused kernels have none, so it is made the first key.

    That key is 1 in a new dimension, in which each query holds its head's sink. Queries get as
    many new rows as keys, so that a causal mask stays causal.
    """
    size = q.shape[-1]
    if sinks is not None:
        q, k, v = (pad(states, (0, ALIGNMENT, ALIGNMENT, 0)) for states in (q, k, v))
        q[..., size] = (sinks / scale)[:, None]
        k[..., 0, size].fill_(1)
    if not q.is_cpu:  # A GPU's fast kernel for a mask wants a key head for each query head.
        k, v = (states.repeat_interleave(q.shape[1] // k.shape[1], 1) for states in (k, v))
    attended = scaled_dot_product_attention(
        q, k, v, mask, is_causal=is_causal, scale=scale, enable_gqa=q.is_cpu
    )
    return (attended if sinks is None else attended[:, :, ALIGNMENT:, :size]).transpose(1, 2)


def _with_sink(seen: torch.Tensor) -> torch.Tensor:
    """The mask for the rows that `_attend` adds. Every query sees the sink."""
    seen = pad(seen, (ALIGNMENT, 0, ALIGNMENT, 0))
    seen[:, 0].fill_(True)
    return seen


@cache
def _takes_causal_hint(place: torch.device, dtype: torch.dtype) -> bool:
    """Told that a mask is causal, NVIDIA's kernel does half the work. torch may refuse that."""
    if torch.version.hip:
        return False
    zeros = torch.zeros(1, 1, 64, 64, device=place, dtype=dtype)
    try:
        scaled_dot_product_attention(zeros, zeros, zeros, zeros, is_causal=True)
    except RuntimeError:
        return False
    return True


class PackedAttention:
    """Attends one example at a time. What each token may see is worked out once for all layers."""

    def __init__(self, pack: Pack, device: Device) -> None:
        self._pack, self._device = pack, device
        self.queries, self.keys = pack.added, [len(context) for context in pack.contexts]
        self._masks: dict[tuple[int | None, ...], torch.Tensor] = {}

    @cached_property
    def _places(self) -> torch.Tensor:
        return self._device.put(np.concatenate(self._pack.contexts))

    def mask(self, example: int, window: int | None, sink: bool) -> torch.Tensor | None:
        """The mask, or None if it is just causal."""
        q, k = self.queries[example], self.keys[example]
        reach = min(window or k, k)
        if q == k == reach and not sink:
            return None
        if (q, k, reach, sink) not in self._masks:
            everything = torch.ones(q, k, dtype=torch.bool, device=self._device.place)
            seen = everything.tril(k - q).triu(k - q - reach + 1)
            self._masks[q, k, reach, sink] = _with_sink(seen) if sink else seen
        return self._masks[q, k, reach, sink]

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float,
        window: int | None,
        sinks: torch.Tensor | None,
    ) -> torch.Tensor:
        # On a CPU, the 16-bit kernel's backward pass is the slower one.
        dtype = torch.float32 if query.is_cpu else value.dtype

        def by_example(states: torch.Tensor) -> tuple[torch.Tensor, ...]:
            if len(self._places) > states.shape[2]:
                states = states.transpose(1, 2).index_select(1, self._places).transpose(1, 2)
            return states.to(dtype).split_with_sizes(self.keys, 2)

        queries = query.to(dtype).split_with_sizes(self.queries, 2)
        masks = [self.mask(n, window, sinks is not None) for n in range(len(queries))]
        examples = zip(queries, by_example(key), by_example(value), masks, strict=True)
        parts = [_attend(q, k, v, mask, scale, sinks, mask is None) for q, k, v, mask in examples]
        return torch.cat(parts, 1).to(value.dtype)

    @cached_property
    def _padding(self) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Padded batches of places in the pack, and each token's place in all batches, joined."""
        pack = self._pack
        batches, back, start = [], np.zeros(len(pack.ids), np.int64), 0
        for group in _groups(pack.contexts):
            places = np.zeros((len(group), self.keys[group[0]]), np.int64)
            for row, number in zip(places, group, strict=True):
                context, own = pack.contexts[number], slice(-pack.added[number], None)
                row[: len(context)] = context
                back[context[own]] = start + np.arange(len(context))[own]
                start += len(row)
            batches.append(self._device.put(places))
        return batches, self._device.put(back)

    def padded(self, causal: Callable[..., torch.Tensor], row: torch.Tensor) -> torch.Tensor:
        """What a causal function gives each token of the row, from its own example alone."""
        batches, back = self._padding
        inputs = (row[0].index_select(0, b.flatten()).unflatten(0, b.shape) for b in batches)
        joined = torch.cat([causal(batch).flatten(0, 1) for batch in inputs])
        padding = row.shape[1] - len(back)
        return joined.index_select(0, pad(back, (0, padding)) if padding else back)[None]


class MaskedAttention(PackedAttention):
    """Attends in one call. Its attention reads only the two tensors, so a graph can replay it."""

    def __init__(
        self, pack: Pack, device: Device, positions: torch.Tensor, seen: torch.Tensor
    ) -> None:
        super().__init__(pack, device)
        self._positions, self._seen = positions, seen

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float,
        window: int | None,
        sinks: torch.Tensor | None,
    ) -> torch.Tensor:
        if (window,) not in self._masks:
            seen = self._seen.tril()
            if window:
                seen &= self._positions > self._positions.T - window
            seen = seen if sinks is None else _with_sink(seen)
            self._masks[window,] = value.new_full(seen.shape, -torch.inf).masked_fill_(seen, 0)
        q, k, mask = query.to(value.dtype), key.to(value.dtype), self._masks[window,]
        with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):  # The plain one would hold all scores.
            return _attend(q, k, value, mask, scale, sinks, _takes_causal_hint(q.device, q.dtype))


def _packed_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    scaling: float,
    packed: PackedAttention,
    sliding_window: int | None = None,
    s_aux: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    with torch.autocast(query.device.type, enabled=False):
        return packed.attend(query, key, value, scaling, sliding_window, s_aux), None


def _stateful(
    layer: Model, hidden_states: torch.Tensor, packed: PackedAttention | None = None, **more: Any
) -> Any:
    if packed:
        return packed_delta_net(layer, hidden_states, packed.padded)
    return type(layer).forward(layer, hidden_states, **more)


def attend_within_examples(model: Model) -> None:
    """Switch a model of a known family to packed inputs, which `predicting_states` gives it."""
    from transformers import AttentionInterface

    # cuDNN makes a plan for each new shape, which takes far longer than the attention itself.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if has_family(model.config.to_dict()):
        AttentionInterface.register(PACKED, _packed_attention)
        model.set_attn_implementation(PACKED)
        for layer in model.get_decoder().layers:
            if module := getattr(layer, FAMILIES[model.config.model_type].stateful or "", None):
                module.forward = partial(_stateful, module)


def _tokens(model: Model, device: Device, ids: Places) -> torch.Tensor:
    """The ids on the device, or their embeddings if the model keeps its table on the host."""
    table = model.get_input_embeddings()
    tokens = torch.from_numpy(ids[None])
    return table(tokens) if getattr(table, "on_host", False) else device.put(tokens)


def decode(
    model: Model,
    device: Device,
    packed: PackedAttention,
    tokens: torch.Tensor,
    positions: torch.Tensor,
) -> torch.Tensor:
    """The last hidden state of each token."""

    def run(tokens: torch.Tensor, **more: Any) -> Any:
        more["inputs_embeds" if tokens.is_floating_point() else "input_ids"] = tokens
        return model.get_decoder()(use_cache=False, **more).last_hidden_state

    with device.autocast():
        if has_family(model.config.to_dict()):
            states: torch.Tensor = run(tokens, position_ids=positions, packed=packed)
        else:
            states = packed.padded(run, tokens)
    return states[0]


def predicting_states(model: Model, device: Device, pack: Pack) -> torch.Tensor:
    """The last hidden states of a pack, at the tokens that predict its labels."""
    inputs = _tokens(model, device, pack.ids), device.put(pack.positions)[None]
    states = decode(model, device, PackedAttention(pack, device), *inputs)
    return states.index_select(0, device.put(pack.sources))


def padded_inputs(model: Model, device: Device, pack: Pack, size: int) -> list[torch.Tensor]:
    """A pack's tokens, their positions and each one's example as a mask, padded to `size`."""
    seen = np.eye(size, dtype=np.bool_)  # Padding sees only itself.
    for context, added in zip(pack.contexts, pack.added, strict=True):
        seen[context[-added:]] = np.isin(np.arange(size), context)
    ids, positions = (np.pad(row, (0, size - len(row))) for row in (pack.ids, pack.positions))
    return [_tokens(model, device, ids), device.put(positions)[None], device.put(seen)]


def masked_states(
    model: Model, device: Device, pack: Pack, inputs: Sequence[torch.Tensor]
) -> torch.Tensor:
    """The last hidden state of each token of `padded_inputs`."""
    tokens, positions, seen = inputs
    return decode(model, device, MaskedAttention(pack, device, positions, seen), tokens, positions)
