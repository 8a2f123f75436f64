"""Turning the last hidden states into logits, exactly as the model does."""

import copy
from collections.abc import Callable
from typing import Any

import torch

from shelftune.compute.model import Model


class _States:
    """What a decoder returns, with nothing in it but the states."""

    def __init__(self, states: torch.Tensor) -> None:
        self.last_hidden_state = states

    def __getitem__(self, _: int) -> torch.Tensor:
        return self.last_hidden_state

    def __getattr__(self, _: str) -> None:
        return None


class _NoDecoder(torch.nn.Module):
    def forward(self, *_: Any, inputs_embeds: torch.Tensor, **__: Any) -> _States:
        return _States(inputs_embeds)


def head_of(model: Model) -> Callable[[torch.Tensor], torch.Tensor]:
    """The model's forward pass without its decoder, which keeps any scaling or cap of logits."""
    whole = model.get_base_model() if hasattr(model, "get_base_model") else model
    decoder, shell = whole.get_decoder(), copy.copy(whole)
    shell._modules = {
        name: _NoDecoder() if module is decoder else module
        for name, module in whole._modules.items()
    }
    forward = type(whole).forward
    return lambda states: forward(shell, inputs_embeds=states[None]).logits.squeeze(0)
