"""A chat format as a pair of equal templates, and the token ids that it gives."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from shelftune.base.checkpoint import Checkpoint
from shelftune.chat.messages import Message, Tool, go_json, served_messages, served_tools
from shelftune.errors import UserError
from shelftune.files import read_json, write_json, write_text

TEMPLATES = Path(__file__).parent / "templates"

# A lone surrogate is in no valid text, so it can hide a special token's string from the splitter.
HIDDEN = "\ud800"


@dataclass(frozen=True)
class ChatFormat:
    jinja: str
    """What training renders, and what the GGUF carries."""
    go: str
    """What Ollama renders."""
    end: str
    """The token that ends an answer."""
    stops: list[str]

    @cached_property
    def _template(self) -> Template:
        environment = ImmutableSandboxedEnvironment()
        environment.filters["tojson"] = go_json
        return environment.from_string(self.jinja)

    def render(
        self, messages: Sequence[Message], tools: Sequence[Tool] = (), *, prompt: bool = True
    ) -> str:
        """The conversation as text. With `prompt`, it ends where the assistant starts to speak."""
        return self._template.render(
            messages=served_messages(messages),
            tools=served_tools(tools),
            add_generation_prompt=prompt,
        )

    def save(self, adapter: Path) -> None:
        """An adapter keeps its format, so that a later release serves it as it was trained."""
        write_text(adapter / "chat_template.jinja", self.jinja)
        write_json(adapter / "chat_format.json", asdict(self))

    @classmethod
    def load(cls, adapter: Path) -> "ChatFormat":
        return cls(**read_json(adapter / "chat_format.json"))


def format_for(base: Checkpoint) -> ChatFormat:
    added = {token["content"] for token in base.settings("tokenizer.json")["added_tokens"]}
    if not {"<|im_start|>", "<|im_end|>"} <= added:
        raise UserError(
            f"{base.name} lacks the tokens <|im_start|> and <|im_end|>. Set `base.model` to an "
            "instruction-tuned model that uses the ChatML format."
        )
    return ChatFormat(
        jinja=(TEMPLATES / "chatml.jinja").read_text("utf-8"),
        go=(TEMPLATES / "chatml.gotmpl").read_text("utf-8").rstrip(),
        end="<|im_end|>",
        stops=["<|im_end|>", "<|im_start|>"],
    )


class ChatTokenizer:
    """Token ids in which only the template, never the user's text, can make a special token."""

    def __init__(self, folder: Path, chat: ChatFormat) -> None:
        self.chat = chat
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder()
        self.special = {token.content: id_ for id_, token in added.items() if token.special}
        names = sorted(self.special, key=len, reverse=True)
        self._special_text = re.compile(f"({'|'.join(map(re.escape, names))})")
        self.start: list[int] = self._tokenizer.encode("").ids[:1]
        """The BOS token, if this tokenizer adds one."""
        self.end = next(id_ for id_, token in added.items() if token.content == chat.end)

    def plain(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def rendered(self, text: str) -> list[int]:
        """The ids of text in which special tokens are meant, without BOS."""
        ids = []
        for index, piece in enumerate(self._special_text.split(text)):
            ids += [self.special[piece]] if index % 2 else self.plain(piece.replace(HIDDEN, ""))
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), skip_special_tokens=False))

    def document(self, text: str) -> list[int]:
        """Raw text, after one token from which its first is predicted."""
        return (self.start or [self.special.get("<|endoftext|>", self.end)]) + self.plain(text)

    def prompt(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> list[int]:
        return self.start + self.rendered(self.chat.render(self._hide(messages), self._hide(tools)))

    def conversation(
        self, messages: Sequence[Message], tools: Sequence[Tool] = ()
    ) -> tuple[list[int], list[bool]]:
        """The ids up to the last answer's end, and which of them the assistant says."""
        messages, tools = self._hide(served_messages(messages)), self._hide(tools)
        ids, spoken, seen = list(self.start), [False] * len(self.start), 0
        for turn, entry in enumerate(messages):
            if entry["role"] == "assistant":
                before = self.chat.render(messages[:turn], tools)
                through = self.chat.render(messages[: turn + 1], tools, prompt=False)
                stop = through.rindex(self.chat.end) + len(self.chat.end)
                given = self.rendered(before[seen:])
                answer = self.rendered(through[len(before) : stop])
                ids += given + answer
                spoken += [False] * len(given) + [True] * len(answer)
                seen = stop
        return ids, spoken

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._special_text.sub(lambda found: found[0][0] + HIDDEN + found[0][1:], value)
        if isinstance(value, dict):
            return {self._hide(key): self._hide(item) for key, item in value.items()}
        return [self._hide(item) for item in value] if isinstance(value, list | tuple) else value
