"""Keeping updates away from the directions that all text shares.

A layer's inputs lie mostly along a few directions, whatever the text. An update along those changes
every answer, so a model that learns facts forgets how to talk. Here AdamW steps each LoRA factor A
in coordinates where they are shrunk. The loss, its gradients and the adapter's format stay.
"""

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


@dataclass(frozen=True)
class Whitener:
    directions: torch.Tensor
    cuts: torch.Tensor
    """The share that is taken off along each direction."""
    gain: float
    """Restores a typical input's length, so that a learning rate keeps its meaning."""

    @classmethod
    def of(cls, inputs: torch.Tensor) -> "Whitener":
        count = min(DIRECTIONS, inputs.shape[1] // 4)
        _, sizes, directions = torch.svd_lowrank(inputs, count + count // 4)
        cuts = 1 - (sizes[count - 1] / sizes[:count]) ** POWER
        directions = directions[:, :count].contiguous()
        lengths = [x.norm(dim=1).median() for x in (inputs, cls(directions, cuts, 1)(inputs))]
        gain = (lengths[0] / lengths[1]).clamp(max=LARGEST_GAIN)
        directions, cuts, gain = map(distributed.from_leader, (directions, cuts, gain))
        return cls(directions, cuts, gain.item())

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        along = rows @ self.directions * self.cuts
        return torch.addmm(rows, along, self.directions.T, beta=self.gain, alpha=-self.gain)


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
        whiteners = _measure(run, sample)
    for factor, whitener in whiteners.items():
        factor.copy_(whitener(factor))
    before: dict[torch.Tensor, torch.Tensor] = {}

    @torch.no_grad()
    def before_step(*_: object) -> None:
        for factor, whitener in whiteners.items():
            before[factor] = factor.clone()
            if factor.grad is not None:
                factor.grad = whitener(factor.grad)

    @torch.no_grad()
    def after_step(*_: object) -> None:
        for factor, whitener in whiteners.items():
            start = before.pop(factor)
            torch.add(start, whitener(factor - start), out=factor)

    run.optimizer.register_step_pre_hook(before_step)
    run.optimizer.register_step_post_hook(after_step)
