"""Choosing the prompts on which a wrong export would show, and measuring them exactly."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from shelftune.compute.device import Device
from shelftune.compute.head import head_of
from shelftune.compute.model import Model
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.runtime.progress import progress
from shelftune.train.attention import predicting_states
from shelftune.train.examples import Example
from shelftune.train.packs import Pack
from shelftune.train.reference import Probe
from shelftune.train.schedule import Schedule

PROBES = 16
CHAT_PROBES = 8
TRAINED_ROWS = 10
PROMPTS_PER_ROW = 4
PROMPTS_PER_PASS = 16
"""A row's prompts are prefixes of each other, so a pass costs only about four rows' tokens."""
PROMPT_TOKENS = 256
TOP_TOKENS = 8
SAFE_LEAD = 5.0
"""In nats. No rounding lets a token that trails by this much overtake the likeliest one."""
WIDENED_AT_ONCE = 1 << 25
# These give chat probes even when no training row does, as when books or a template are not ASCII.
STOCK_CHATS = {
    "What do bees make?": "Bees make honey from nectar, and wax for their combs.",
    "Why do ships float?": "A ship floats because it weighs less than the water it displaces.",
}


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


def _prefixes(
    ids: list[int], places: list[int], tokenizer: ChatTokenizer, random: Random
) -> list[str]:
    """The text before a few of the given places in a row."""
    first = len(tokenizer.start) if ids[:1] == tokenizer.start else 0
    chosen = random.sample(places, min(len(places), PROMPTS_PER_ROW))
    return [tokenizer.decode(ids[first:at]) for at in chosen]


def _candidates(schedule: Schedule, tokenizer: ChatTokenizer) -> dict[str, bool]:
    """Prompts that stop before a trained token, each with whether it is a chat.

    A chat stops inside its answer. Before the answer, a thinking model only predicts `<think>`.
    """
    random = Random(0)
    found: dict[str, bool] = {}
    rows_used = 0
    for offset in random.sample(schedule.order, min(len(schedule.order), 10 * TRAINED_ROWS)):
        row = schedule.token_file[offset]
        places = row.trained[:PROMPT_TOKENS].nonzero()[0].tolist()
        prompts = list(filter(_is_plain, _prefixes(row.ids.tolist(), places, tokenizer, random)))
        # Study has raw passages too. Unlike a chat, they are trained from the start.
        found |= dict.fromkeys(prompts, row.kind != "text" and not row.trained[1])
        if (rows_used := rows_used + bool(prompts)) == TRAINED_ROWS:
            break
    for question, answer in STOCK_CHATS.items():
        chat = [message("user", question), message("assistant", answer)]
        ids, spoken = tokenizer.conversation(chat)[0]
        places = np.flatnonzero(spoken)[:PROMPTS_PER_ROW].tolist()
        found |= dict.fromkeys(_prefixes(ids, places, tokenizer, random), True)
    return found


@torch.no_grad()
def next_token_logprobs(model: Model, device: Device, prompts: Sequence[list[int]]) -> torch.Tensor:
    """One row for each prompt, in one pass that computes a shared prefix once."""
    # With the longest first, a prompt that is a prefix of another adds nothing to the pack.
    order = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    rows = [np.array([*prompts[index], 0], np.int32) for index in order]
    pack = Pack.of([Example("probe", ids, np.arange(len(ids)) == len(ids) - 1) for ids in rows])
    logits = head_of(model)(predicting_states(model, replace(device, dtype=torch.float32), pack))
    return logits.log_softmax(-1).cpu()[np.argsort(order).tolist()]


def _likeliest(trained: torch.Tensor, tokenizer: ChatTokenizer) -> dict[int, float]:
    """The top tokens that can be matched by their text. Empty if Ollama might not report them."""
    top = trained.topk(TOP_TOKENS).indices.tolist()
    special = set(tokenizer.special.values())
    # SentencePiece has a byte's token beside a letter's own, and the likelier stands for both.
    firsts = {tokenizer.piece(i): i for i in reversed(top)}.values()
    kept = [i for i in top if i in firsts and i not in special and _is_plain(tokenizer.piece(i))]
    # Ollama returns nothing for a reply that ends at once, so no end token may be near the lead.
    leaders = [i for i in top[:2] if trained[top[0]] - trained[i] < SAFE_LEAD]
    return {i: trained[i].item() for i in kept} if leaders and set(leaders) <= set(kept) else {}


def measure_probes(
    model: Model,
    device: Device,
    tokenizer: ChatTokenizer,
    schedule: Schedule,
    as_base: AbstractContextManager[None],
) -> list[Probe]:
    """The candidates that training moved most, with half of the places reserved for chats."""
    is_chat = _candidates(schedule, tokenizer)
    ids = {prompt: tokenizer.start + tokenizer.rendered(prompt) for prompt in is_chat}

    def predict(prompts: list[str], title: str) -> Iterator[tuple[str, torch.Tensor]]:
        with progress(f"Recording {title} predictions", len(prompts), "prompts") as task:
            for start in range(0, len(prompts), PROMPTS_PER_PASS):
                batch = prompts[start : start + PROMPTS_PER_PASS]
                with InFloat32():
                    rows = next_token_logprobs(model, device, [ids[prompt] for prompt in batch])
                task.advance(len(batch))
                yield from zip(batch, rows, strict=True)

    trained = predict(list(ids), "the trained model's")
    found = {prompt: top for prompt, row in trained if (top := _likeliest(row, tokenizer))}
    probes = []
    with as_base:
        for prompt, row in predict(list(found), "the base's"):
            top = found[prompt]
            tokens, base = [tokenizer.piece(index) for index in top], row[list(top)].tolist()
            values = list(top.values())
            probes.append(Probe(prompt, len(ids[prompt]), tokens, values, base, is_chat[prompt]))
    probes.sort(key=lambda probe: probe.shift, reverse=True)
    chats = [probe for probe in probes if probe.chat][:CHAT_PROBES]
    return [*chats, *(probe for probe in probes if probe not in chats)][:PROBES]
