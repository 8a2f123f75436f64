"""Comparing a GPU's fast code with plain torch at start-up, and using it only if they agree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from shelftune.compute.recovery import is_out_of_memory
from shelftune.runtime.progress import log, progress, say

TOLERANCE = 0.03
"""Relative to the result's norm. The two paths round to 16 bits at different places."""

Function = Callable[..., Any]


def passes(
    name: str,
    compare: Callable[[], float],
    instead: str,
    tolerance: float = TOLERANCE,
    *,
    can_shrink: bool = False,
) -> bool:
    """Whether `compare` runs and returns a small error. If not, warn and say what runs instead.

    A caller that `can_shrink` its batch is left to handle a lack of memory.
    """
    try:
        with progress(f"Checking {name}"):
            error = compare()
        if error <= tolerance:
            return True
        fault = f"differs from plain torch by {error:.0%}"
    except Exception as error:  # Triton's errors, and its compilers', share no base class.
        if can_shrink and is_out_of_memory(error):
            raise
        log(repr(error))
        cause = str(error).strip().partition("\n")[0]
        fault = f"does not run here ({type(error).__name__}: {cause})"
    say(f"Warning: {name} {fault}. Continuing with {instead}, which is slower (docs/gpu.md).")
    return False


def worst_error(pairs: Iterable[Sequence[torch.Tensor]]) -> float:
    """The largest relative error of (found, expected) pairs. It is NaN if any value is."""
    errors = [
        (found.float() - plain.float()).norm() / plain.float().norm() for found, plain in pairs
    ]
    return torch.stack(errors).max().item()


@torch.enable_grad()
def _results_and_gradients(
    function: Function, inputs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """The gradients are for a random gradient of the results, which is the same in every call."""
    inputs = [tensor.detach().clone().requires_grad_() for tensor in inputs]
    results = function(*inputs)
    results = [results] if torch.is_tensor(results) else [r for r in results if r is not None]
    rng = torch.Generator().manual_seed(0)
    grads = [torch.randn(result.shape, generator=rng).to(result) for result in results]
    return [*(result.detach() for result in results), *torch.autograd.grad(results, inputs, grads)]


def error_of(fast: Function, plain: Function, inputs: Sequence[torch.Tensor]) -> float:
    """The worst error among the fast function's results and gradients."""
    found, expected = (_results_and_gradients(function, inputs) for function in (fast, plain))
    return worst_error(zip(found, expected, strict=True))


@dataclass(frozen=True)
class Swap:
    """A fast function to put in place of `owner`'s attribute."""

    owner: Any
    attribute: str
    fast: Function
    inputs: int = 1
    """How many of its first arguments are tensors that take a gradient."""


@contextmanager
def swapped(swaps: Sequence[Swap]) -> Iterator[None]:
    before = [getattr(swap.owner, swap.attribute) for swap in swaps]
    for swap in swaps:
        setattr(swap.owner, swap.attribute, swap.fast)
    try:
        yield
    finally:
        for swap, plain in zip(swaps, before, strict=True):
            setattr(swap.owner, swap.attribute, plain)


def swap_error(swaps: Sequence[Swap], run: Callable[[], object]) -> float:
    """How far the fast functions are from the plain ones, in each kind of call that `run` makes.

    A whole model would amplify rounding, so each is compared alone, on random inputs.
    """
    calls: dict[str, tuple[Swap, Function, tuple[Any, ...]]] = {}

    def record(swap: Swap, plain: Function, *arguments: Any) -> Any:
        kind = [type(swap.owner), *(getattr(value, "shape", value) for value in arguments)]
        calls.setdefault(repr(kind), (swap, plain, arguments))
        return plain(*arguments)

    recorders = [replace(s, fast=partial(record, s, getattr(s.owner, s.attribute))) for s in swaps]
    with swapped(recorders), torch.no_grad():
        run()

    def compare(swap: Swap, plain: Function, arguments: tuple[Any, ...]) -> float:
        rng, rest = torch.Generator().manual_seed(1), arguments[swap.inputs :]
        inputs = [torch.randn(x.shape, generator=rng).to(x) for x in arguments[: swap.inputs]]
        return error_of(lambda *x: swap.fast(*x, *rest), lambda *x: plain(*x, *rest), inputs)

    return float(np.max([compare(*call) for call in calls.values()]))
