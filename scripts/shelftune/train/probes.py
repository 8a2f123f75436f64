"""Choosing the prompts on which a wrong export would show, and measuring them exactly."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from random import Random
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from shelftune.chat.messages import message
from shelftune.chat.tokens import ChatTokenizer
from shelftune.compute.model import Model
from shelftune.progress import progress
from shelftune.rehearsal.wording import wording
from shelftune.train.reference import Probe
from shelftune.train.schedule import Schedule

CANDIDATES = 24
PROBES = 16
TOP_TOKENS = 8
PROMPT_TOKENS = 256
WIDENED_AT_ONCE = 1 << 25


class InFloat32(TorchFunctionMode):
    """Runs a 16-bit model in float32, with a part of one weight widened at a time.

    bfloat16's own rounding would hide a small export error.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is functional.linear:
            inputs, weight, bias = args[0], args[1], args[2] if args[2:] else None
            parts = weight.split(max(1, WIDENED_AT_ONCE // weight.shape[1]))
            outputs = torch.cat([func(inputs.float(), part.float()) for part in parts], -1)
            return outputs if bias is None else outputs + bias
        result = func(*args, **(kwargs or {}))
        return result.float() if func is functional.embedding else result


def _is_plain(text: str) -> bool:
    """Ollama reports tokens as text, so only whole, ordinary characters can be matched."""
    return bool(text) and text.isascii() and text.replace("\n", "").isprintable()


def _prompts(schedule: Schedule, tokenizer: ChatTokenizer) -> Iterator[str]:
    """Training examples, stopped before a token that was trained; then fixed questions."""
    random = Random(0)
    for number in random.sample(schedule.order, min(len(schedule.order), 4 * CANDIDATES)):
        example = schedule.token_file[number]
        if places := example.trained[:PROMPT_TOKENS].nonzero()[0].tolist():
            ids = example.ids[: random.choice(places)].tolist()
            if tokenizer.start and ids[0] == tokenizer.start[0]:
                ids = ids[1:]
            if ids and _is_plain(text := tokenizer.decode(ids)):
                yield text
    for question in wording("general")["facts"]:
        yield tokenizer.chat.render([message("user", question)])


def _predict(model: Model, tokenizer: ChatTokenizer, prompt: str) -> torch.Tensor:
    ids = torch.tensor([tokenizer.start + tokenizer.rendered(prompt)], device=model.device)
    with torch.no_grad(), InFloat32():
        logits = model(input_ids=ids, logits_to_keep=1, use_cache=False).logits
    return torch.log_softmax(logits[0, -1], -1)


def _likeliest(trained: torch.Tensor, tokenizer: ChatTokenizer) -> dict[int, float]:
    """The top tokens that can be matched by their text."""
    top = trained.topk(TOP_TOKENS).indices.tolist()
    special = set(tokenizer.special.values())
    # SentencePiece has a byte's token beside a letter's own, and the likelier stands for both.
    firsts = {tokenizer.piece(i): i for i in reversed(top)}.values()
    kept = [i for i in top if i in firsts and i not in special and _is_plain(tokenizer.piece(i))]
    # Ollama returns nothing for a reply that ends at once, so no end token may be near the lead.
    return {i: trained[i].item() for i in kept} if set(top[:2]) <= set(kept) else {}


def measure_probes(
    model: Model,
    tokenizer: ChatTokenizer,
    schedule: Schedule,
    as_base: AbstractContextManager[None],
) -> list[Probe]:
    """The candidates that training moved most."""
    found: dict[str, dict[int, float]] = {}
    probes = []
    with progress("Recording reference values", 2 * CANDIDATES, "prompts") as task:
        for prompt in dict.fromkeys(_prompts(schedule, tokenizer)):
            if top := _likeliest(_predict(model, tokenizer, prompt), tokenizer):
                found[prompt] = top
                task.advance()
            if len(found) == CANDIDATES:
                break
        with as_base:
            for prompt, top in found.items():
                count = len(tokenizer.start + tokenizer.rendered(prompt))
                tokens = [tokenizer.piece(index) for index in top]
                base = _predict(model, tokenizer, prompt)[list(top)].tolist()
                probes.append(Probe(prompt, count, tokens, list(top.values()), base))
                task.advance()
    return sorted(probes, key=lambda probe: probe.shift, reverse=True)[:PROBES]
