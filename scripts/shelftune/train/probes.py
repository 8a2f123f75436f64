"""Choosing the prompts on which a wrong export would show, and measuring them exactly."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from shelftune.chat.format import ChatTokenizer
from shelftune.chat.messages import message
from shelftune.compute.model import Model
from shelftune.progress import progress
from shelftune.rehearsal.wording import wording
from shelftune.train.plan import Plan
from shelftune.train.reference import Probe

CANDIDATES = 24
PROBES = 16
TOP_TOKENS = 8
PROMPT_TOKENS = 128


class InFloat32(TorchFunctionMode):
    """Runs a 16-bit model in float32, with one weight widened at a time.

    bfloat16's own rounding would hide a small export error.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is functional.linear:
            args = [None if tensor is None else tensor.float() for tensor in args]
        result = func(*args, **(kwargs or {}))
        return result.float() if func is functional.embedding else result


def _is_plain(text: str) -> bool:
    """Ollama reports tokens as text, so only whole, ordinary characters can be matched."""
    return text.isascii() and text.replace("\n", "").isprintable()


def _prompts(plan: Plan, tokenizer: ChatTokenizer) -> Iterator[str]:
    """Training examples, stopped before a token that was trained; then fixed questions."""
    random = Random(0)
    for number in random.sample(plan.order, min(len(plan.order), 4 * CANDIDATES)):
        example = plan.spool[number]
        if places := example.trained[:PROMPT_TOKENS].nonzero()[0].tolist():
            ids = example.ids[: random.choice(places)].tolist()
            if tokenizer.start and ids[0] == tokenizer.start[0]:
                ids = ids[1:]
            if ids and _is_plain(text := tokenizer.decode(ids)):
                yield text
    for question in wording("general")["facts"]:
        yield tokenizer.chat.render([message("user", question)])


def _measure(model: Model, tokenizer: ChatTokenizer, prompt: str) -> Probe | None:
    ids = torch.tensor([tokenizer.start + tokenizer.rendered(prompt)], device=model.device)

    def predict() -> torch.Tensor:
        with torch.no_grad(), InFloat32():
            logits = model(input_ids=ids, logits_to_keep=1, use_cache=False).logits
        return torch.log_softmax(logits[0, -1], -1)

    trained = predict()
    top = trained.topk(TOP_TOKENS).indices.tolist()
    texts = {index: tokenizer.decode([index]) for index in top}
    special = set(tokenizer.special.values())
    kept = [i for i in top if i not in special and texts[i] and _is_plain(texts[i])]
    # Ollama returns nothing for a reply that ends at once, so no end token may be near the lead.
    if not set(top[:2]) <= set(kept):
        return None
    with model.disable_adapter():
        base = predict()
    tokens = [texts[index] for index in kept]
    return Probe(prompt, ids.shape[1], tokens, trained[kept].tolist(), base[kept].tolist())


def measure_probes(model: Model, tokenizer: ChatTokenizer, plan: Plan) -> list[Probe]:
    """The candidates that training moved most."""
    probes = []
    with progress("Recording reference values", CANDIDATES, "prompts") as task:
        for prompt in dict.fromkeys(_prompts(plan, tokenizer)):
            if probe := _measure(model, tokenizer, prompt):
                probes.append(probe)
                task.advance()
            if len(probes) == CANDIDATES:
                break
    return sorted(probes, key=lambda probe: probe.shift, reverse=True)[:PROBES]
