"""A teacher loaded with transformers, which generates in batches."""

import copy
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from random import Random
from typing import Any

import torch
from tokenizers import Tokenizer

from shelftune.compute.device import Device
from shelftune.compute.hardware.memory import GPU_ROWS, prefill_width
from shelftune.compute.kv_cache import keep_rows, padded_spans, reserve
from shelftune.compute.model import (
    GENERATION_BATCH,
    Model,
    even_batches,
    load_model,
    model_workers,
    rows_that_fit,
)
from shelftune.compute.recovery import RowLimit
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.study.teachers.prompt import Prompt, Teacher

TOP_TOKENS = 20


def _sample(logits: torch.Tensor, prompts: Sequence[Prompt], rng: Sequence[Random]) -> list[int]:
    """Each prompt has its own random generator, so its reply does not depend on its batch."""
    top = logits.float().topk(TOP_TOKENS)
    temperature = torch.tensor([max(prompt.temperature, 1e-3) for prompt in prompts])[:, None]
    weights = (top.values.cpu() / temperature).softmax(-1).tolist()
    choices = zip(rng, top.indices.tolist(), weights, strict=True)
    return [own.choices(tokens, weight)[0] for own, tokens, weight in choices]


class LocalTeacher(Teacher):
    def __init__(self, checkpoint: Checkpoint, device: Device, quant: str | None = None) -> None:
        self.name, self.identity = checkpoint.name, checkpoint.identity
        self.parameters = checkpoint.parameters
        self._checkpoint, self._device, self._quant = checkpoint, device, quant
        self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder()
        self._special = {index for index, token in added.items() if token.special}
        self._preambles: dict[str, Any] = {}
        self._limit = RowLimit()
        self.batch_factor = GPU_ROWS // GENERATION_BATCH if device.gpu else 1

    @cached_property
    def _model(self) -> Model:
        return load_model(self._checkpoint, self._device, self._quant)

    def use(self, model: Model) -> "LocalTeacher":
        """Generate with weights that are already loaded."""
        self._model = model
        return self

    def load(self) -> None:
        _ = self._model

    def generate(self, prompts: Sequence[Prompt]) -> list[str]:
        ordered = sorted(prompts, key=lambda prompt: (prompt.task, len(prompt.query), prompt.query))
        batches: list[Sequence[Prompt]] = []
        for _, group in groupby(ordered, lambda prompt: prompt.task):
            alike = list(group)
            self._read_preamble(alike[0].preamble)
            batches += even_batches(alike, 1, rows_that_fit(self._model, *self._longest(alike)))
        batches.sort(key=lambda batch: -sum(prompt.max_tokens for prompt in batch))
        replies = self._limit.run(self._generate_batch, batches, model_workers(self._model))
        return [replies[prompt] for prompt in prompts]

    def _query(self, query: str) -> list[int]:
        return list(self._tokenizer.encode(f"\n\n{query}", add_special_tokens=False).ids)

    def _longest(self, prompts: Sequence[Prompt]) -> tuple[int, int]:
        """The most tokens of a prompt and of a reply, which set the size of a row's KV cache."""
        shared = int(self._preambles[prompts[0].preamble].get_seq_length())
        widest = max(len(self._query(query)) for query in {prompt.query for prompt in prompts})
        return shared + widest, max(prompt.max_tokens for prompt in prompts)

    def _opening(self, preamble: str) -> list[int]:
        """Inside a chat format, the examples begin the answer."""
        if not self._checkpoint.family.needs_chat_format:
            return list(self._tokenizer.encode(preamble).ids)
        chat = ChatTokenizer(self._checkpoint.folder, format_for(self._checkpoint))
        instruction, _, examples = preamble.partition("\n\n")
        return chat.direct_prompt([message("user", instruction)]) + chat.plain(examples)

    @torch.inference_mode()
    def _read_preamble(self, preamble: str) -> None:
        # The last line break goes with the query, so that it is tokenized as in the examples.
        if preamble not in self._preambles:
            ids = self._tensor([self._opening(preamble.rstrip("\n"))])
            self._preambles[preamble] = self._model(ids, logits_to_keep=1).cache

    def _tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._device.place)

    def _step(self, ids: torch.Tensor, mask: torch.Tensor, cache: Any) -> torch.Tensor:
        positions = (mask.cumsum(-1) - 1)[:, -ids.shape[1] :]
        output = self._model(
            input_ids=ids,
            attention_mask=mask,
            position_ids=positions,
            cache=cache,
            logits_to_keep=1,
        )
        logits: torch.Tensor = output.logits[:, -1]
        return logits

    def _read(self, prompts: Sequence[Prompt]) -> tuple[torch.Tensor, torch.Tensor, Any]:
        """The preamble is read once for a task, and a query once for all its samples."""
        cache = copy.deepcopy(opening := self._preambles[prompts[0].preamble])
        queries = list(dict.fromkeys(prompt.query for prompt in prompts))
        encoded = [self._query(query) for query in queries]
        width, shared = max(map(len, encoded)), [1] * int(cache.get_seq_length())
        ids = self._tensor([[0] * (width - len(row)) + row for row in encoded])
        mask = self._tensor([shared + [0] * (width - len(row)) + [1] * len(row) for row in encoded])
        cache.reorder_cache(self._tensor([0] * len(queries)))
        padding = [width - len(row) for row in encoded]
        for span in padded_spans(cache, opening, padding, width, prefill_width(len(queries))):
            logits = self._step(ids[:, span], mask[:, : len(shared) + span.stop], cache)
        rows = self._tensor([queries.index(prompt.query) for prompt in prompts])
        reserve(cache, rows, max(prompt.max_tokens for prompt in prompts))
        return logits[rows], mask[rows], cache

    @torch.inference_mode()
    def _generate_batch(self, prompts: Sequence[Prompt]) -> list[str]:
        logits, mask, cache = self._read(prompts)
        # A chat model may take the prompt for a user's turn, and end it without a word.
        logits[:, [token for token in self._special if token < logits.shape[1]]] = -torch.inf
        rng = [Random(prompt.seed) for prompt in prompts]
        generated: list[list[int]] = [[] for _ in prompts]
        active = list(range(len(prompts)))
        while True:
            tokens = _sample(logits, [prompts[i] for i in active], [rng[i] for i in active])
            going = []
            for place, (index, token) in enumerate(zip(active, tokens, strict=True)):
                generated[index].append(token)
                reply = self._tokenizer.decode(generated[index])
                ended = token in self._special or prompts[index].is_answered(reply)
                if not ended and len(generated[index]) < prompts[index].max_tokens:
                    going.append(place)
            if not going:
                return [self._tokenizer.decode(ids) for ids in generated]
            if len(going) < len(active):
                going = keep_rows(cache, going, self._device.place)
            active = [active[place] for place in going]
            mask = torch.nn.functional.pad(mask[going], (0, 1), value=1)
            logits = self._step(self._tensor([[tokens[place]] for place in going]), mask, cache)
