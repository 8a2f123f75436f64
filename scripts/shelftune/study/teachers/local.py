"""A teacher that is loaded into this process."""

from collections.abc import Sequence
from functools import cache, cached_property, partial

from tokenizers import Tokenizer

from shelftune.compute.device import Device
from shelftune.compute.generation import Completion, Request, generate
from shelftune.compute.model import Model, load_model
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.study.teachers.prompt import CutOff, Prompt, Teacher

LARGE_MODEL = 1e9
"""The parameters from which a step with few rows is slow on a CPU too."""


class LocalTeacher(Teacher):
    def __init__(self, checkpoint: Checkpoint, device: Device, quant: str | None = None) -> None:
        self.name, self.identity = checkpoint.name, checkpoint.identity
        self.parameters = checkpoint.parameters
        self._checkpoint, self._device, self._quant = checkpoint, device, quant
        self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder()
        self._special = {index for index, token in added.items() if token.special}
        # The last replies of a call leave rows empty, so a call should fill them several times.
        self.batch_factor = 12 if device.gpu else 4 if self.parameters > LARGE_MODEL else 1

    @cached_property
    def _model(self) -> Model:
        return load_model(self._checkpoint, self._device, self._quant)

    @cached_property
    def _chat(self) -> ChatTokenizer:
        return ChatTokenizer(self._checkpoint.folder, format_for(self._checkpoint))

    def use(self, model: Model) -> "LocalTeacher":
        """Generate with weights that are already loaded."""
        self._model = model
        return self

    def load(self) -> None:
        _ = self._model

    def _opening(self, preamble: str) -> list[int]:
        """Inside a chat format, the examples begin the answer."""
        if not self._checkpoint.family.needs_chat_format:
            return list(self._tokenizer.encode(preamble).ids)
        instruction, _, examples = preamble.partition("\n\n")
        return self._chat.direct_prompt([message("user", instruction)]) + self._chat.plain(examples)

    def requests(self, prompts: Sequence[Prompt]) -> list[Request]:
        opening = cache(self._opening)

        def request(prompt: Prompt) -> Request:
            if prompt.is_chat:
                ids, is_answered = self._chat.direct_prompt(prompt.messages()), None
            else:
                # The last line break goes with the query, to be tokenized as in the examples.
                query = self._tokenizer.encode(f"\n\n{prompt.query}", add_special_tokens=False)
                ids = opening(prompt.preamble.rstrip("\n")) + query.ids
                is_answered = partial(self._is_answered, prompt)
            settings = prompt.max_tokens, prompt.temperature, prompt.seed, is_answered
            # A chat model may take plain text for a user's turn, and end it without a word.
            return Request(ids, *settings, may_be_empty=False)

        return list(map(request, prompts))

    def _is_answered(self, prompt: Prompt, ids: list[int]) -> bool:
        return prompt.is_answered(self._tokenizer.decode(ids))

    def _text(self, prompt: Prompt, reply: Completion) -> str:
        if not prompt.is_chat:
            return str(self._tokenizer.decode(reply.ids))
        if reply.finished:
            return self._chat.decode(reply.ids[:-1])
        return CutOff(self._chat.decode(reply.ids))

    def generate(self, prompts: Sequence[Prompt]) -> list[str]:
        if not prompts:
            return []
        ends = self._special
        if any(prompt.is_chat for prompt in prompts):
            ends = ends | set(self._chat.special.values())
        return list(map(self._text, prompts, generate(self._model, self.requests(prompts), ends)))
