"""Keeping updates away from the directions that all text shares.

A layer's inputs lie mostly along a few directions, whatever the text. An update along those changes
every answer, so a model that learns facts forgets how to talk. Here AdamW steps each LoRA factor A
in coordinates where they are shrunk. The loss, its gradients and the adapter's format stay.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from peft.tuners.lora import LoraLayer

from shelftune.compute.model import Model
from shelftune.runtime.progress import progress, say
from shelftune.train import distributed
from shelftune.train.attention import predicting_states
from shelftune.train.examples import Example
from shelftune.train.loop import Run
from shelftune.train.packs import Pack, computed_tokens

DIRECTIONS = 128
SAMPLE_TOKENS = 3000
FEWEST_TOKENS = 1000
# A power of 1 would give the directions equal variance.
POWER = 1.5
LARGEST_GAIN = 32


@dataclass(frozen=True, eq=False)
class Whitener:
    """For one layer's inputs, or with a leading dimension for a stack of layers."""

    directions: torch.Tensor
    cuts: torch.Tensor
    """The share that is taken off along each direction."""
    gain: torch.Tensor
    """Restores a typical input's length, so that a learning rate keeps its meaning."""

    @classmethod
    def of(cls, inputs: torch.Tensor) -> "Whitener":
        count = min(DIRECTIONS, inputs.shape[1] // 4)
        _, sizes, directions = torch.svd_lowrank(inputs, count + count // 4)
        cuts = 1 - (sizes[count - 1] / sizes[:count]) ** POWER
        directions = directions[:, :count].contiguous()
        unscaled = cls(directions, cuts, cuts.new_ones(()))
        lengths = [x.norm(dim=1).median() for x in (inputs, unscaled(inputs))]
        gain = (lengths[0] / lengths[1]).clamp(max=LARGEST_GAIN)
        return cls(*map(distributed.from_leader, (directions, cuts[None], gain.view(1, 1))))

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        along = rows @ self.directions * self.cuts
        return (along @ self.directions.mT).sub_(rows).mul_(-self.gain)


class _Stack:
    """Factors of one shape, which are whitened together in a few kernels."""

    def __init__(self, layers: dict[Whitener, list[torch.Tensor]]) -> None:
        self._factors = [factor for factors in layers.values() for factor in factors]
        parts = zip(*((each.directions, each.cuts, each.gain) for each in layers), strict=True)
        self._whitener, self._count = Whitener(*map(torch.stack, parts)), len(layers)

    def _joined(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        return torch.cat(tensors).view(self._count, -1, tensors[0].shape[1])

    def _set(self, tensors: list[torch.Tensor], joined: torch.Tensor) -> None:
        torch._foreach_copy_(tensors, joined.flatten(0, 1).split([len(t) for t in tensors]))

    def whiten_factors(self) -> None:
        self._set(self._factors, self._whitener(self._joined(self._factors)))

    def _cut(self, rows: torch.Tensor) -> torch.Tensor:
        """Whiten in place, but for the gain."""
        directions, cuts = self._whitener.directions, self._whitener.cuts
        return rows.baddbmm_((rows @ directions).mul_(cuts), directions.mT, alpha=-1)

    @torch.no_grad()
    def before_step(self, *_: object) -> None:
        self._before = self._joined(self._factors)
        grads = [torch.zeros_like(f) if f.grad is None else f.grad for f in self._factors]
        self._set(grads, self._cut(self._joined(grads)).mul_(self._whitener.gain))

    @torch.no_grad()
    def after_step(self, *_: object) -> None:
        change = self._cut(self._joined(self._factors).sub_(self._before))
        self._set(self._factors, self._before.addcmul_(change, self._whitener.gain))
        del self._before


def _stacks(whiteners: dict[torch.Tensor, Whitener]) -> list[_Stack]:
    """Factors that read the same input share a whitener, which is stored once."""
    readers: dict[Whitener, list[torch.Tensor]] = defaultdict(list)
    for factor, whitener in whiteners.items():
        readers[whitener].append(factor)
    alike: dict[object, dict[Whitener, list[torch.Tensor]]] = defaultdict(dict)
    for whitener, factors in readers.items():
        shape = sum(map(len, factors)), factors[0].shape[1]
        # A CPU is faster on one layer at a time, which stays in its cache.
        alike[whitener if factors[0].is_cpu else shape][whitener] = factors
    return [_Stack(layers) for layers in alike.values()]


def _sample(examples: Iterable[Example]) -> list[Example]:
    """Pick rehearsal rows, as they stand for the behaviour that training must not change."""
    taken: list[Example] = []
    for example in examples:
        if example.kind in ("general", "tools"):
            taken.append(example)
            if computed_tokens(taken).total() >= SAMPLE_TOKENS:
                break
    return taken


def _measure(run: Run, sample: list[Example]) -> dict[torch.Tensor, Whitener]:
    found: dict[torch.Tensor, Whitener] = {}
    last: list[Any] = [None, None]

    def measure_input(layer: Model, inputs: tuple[torch.Tensor]) -> None:
        if inputs[0] is not last[0]:  # Neighbouring layers often read the same tensor.
            with torch.autocast(run.device.place, enabled=False):
                last[:] = inputs[0], Whitener.of(inputs[0].flatten(0, -2).float())
        found[layer.lora_A.default.weight] = last[1]

    layers: list[Model] = [layer for layer in run.model.modules() if isinstance(layer, LoraLayer)]
    hooks = [layer.register_forward_pre_hook(measure_input) for layer in layers]
    torch.manual_seed(0)
    predicting_states(run.model.eval(), run.device, Pack.of(sample))
    for hook in hooks:
        hook.remove()
    return found


@torch.no_grad()
def whiten(run: Run, examples: Iterable[Example]) -> None:
    """Hook whitening into the optimizer. Call it on a new adapter, before any restore."""
    sample = _sample(examples)
    if sum(map(len, sample)) < FEWEST_TOKENS:
        say("There are too few rehearsal rows for whitening, so training uses plain AdamW.")
        return
    with progress("Measuring the layers' inputs"):
        stacks = _stacks(_measure(run, sample))
    for stack in stacks:
        stack.whiten_factors()
        run.optimizer.register_step_pre_hook(stack.before_step)
        run.optimizer.register_step_post_hook(stack.after_step)
