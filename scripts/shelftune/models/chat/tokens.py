"""Text and conversations as token ids, tokenized as llama.cpp and Ollama will do it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, normalizers

from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.messages import Message, Tool, served_messages
from shelftune.models.checkpoint import SPACE

# A lone surrogate is in no valid text, so it can hide a special token's string from the splitter.
HIDDEN = "\ud800"

Marked = tuple[list[int], list[bool]]
"""Token ids, and for each whether it belongs to an answer."""


class ChatTokenizer:
    """A tokenizer in which only the template, never a user's text, can produce a special token."""

    def __init__(self, folder: Path, chat: ChatFormat) -> None:
        self.chat = chat
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder()
        self.special = {
            token.content: id_
            for id_, token in added.items()
            if token.special or token.content in chat.ends
        }
        names = sorted(self.special, key=len, reverse=True)
        self._special_text = re.compile(f"({'|'.join(map(re.escape, names))})")
        self._bos: list[int] = self._tokenizer.encode("").ids[:1]
        self.start = [] if chat.renderer else self._bos
        """The BOS token, if this tokenizer adds one. Ollama's own renderers write it as text."""
        self.end = self.special[chat.ends[0]]
        self._space = ""
        if getattr(self._tokenizer.model, "byte_fallback", False):
            self._space_by_hand()

    def _space_by_hand(self) -> None:
        """SentencePiece puts a space before a text, and llama.cpp one after each special token.

        A tokenizer.json follows one of several rules, and would also put one before an answer.
        """
        self._space = " " if self._tokenizer.encode("a").tokens[len(self._bos)][0] == SPACE else ""
        self._tokenizer.normalizer = normalizers.Replace(" ", SPACE)
        self._tokenizer.pre_tokenizer = None
        steps = [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
        self._tokenizer.decoder = decoders.Sequence(steps)

    def plain(self, text: str, *, continued: bool = False) -> list[int]:
        spaced = text if continued or not text else self._space + text
        return list(self._tokenizer.encode(spaced, add_special_tokens=False).ids)

    def rendered(self, text: str, *, continued: bool = False) -> list[int]:
        """The ids of a rendered template, with its special tokens and without BOS."""
        ids = []
        for index, piece in enumerate(self._special_text.split(text)):
            if index % 2:
                ids.append(self.special[piece])
            else:
                ids += self.plain(piece.replace(HIDDEN, ""), continued=continued and not index)
        return ids

    def piece(self, id_: int) -> str:
        return str(self._tokenizer.decode([id_], skip_special_tokens=False))

    def decode(self, ids: Sequence[int]) -> str:
        """The text for which `rendered` gives these ids."""
        text = self._tokenizer.decode(list(ids), skip_special_tokens=False)
        return "".join(piece.removeprefix(self._space) for piece in self._special_text.split(text))

    def document(self, text: str) -> list[int]:
        """The ids of raw text, after a start token from which the first one is predicted."""
        first = self.special.get("<bos>", self.special.get("<|endoftext|>", self.end))
        return (self._bos or [first]) + self.plain(text)

    def prompt(
        self, messages: Sequence[Message], tools: Sequence[Tool] = (), *, think: bool = True
    ) -> list[int]:
        text = self.chat.render(self._hide(messages), self._hide(tools), think=think)
        return self.start + self.rendered(text)

    def direct_prompt(self, messages: Sequence[Message]) -> list[int]:
        """A prompt that makes a model answer without thinking."""
        text, skip = self.chat.render(self._hide(messages), think=False), self.chat.skips[:1]
        return self.start + self.rendered(text.removesuffix("".join(skip)) + "".join(skip))

    def conversation(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> list[Marked]:
        """Each answer after the prompt that it would be served with.

        That is one sequence, unless the format rewrites earlier turns. For an answer without
        thinking, the prompt turns thinking off, so that the model does not forget how to think.
        """
        messages, tools = self._hide(served_messages(messages)), self._hide(tools)
        sequences: list[Marked] = []
        seen = ""
        for turn, entry in enumerate(messages):
            if entry["role"] != "assistant":
                continue
            think = bool(entry.get("thinking"))
            before = self.chat.render(messages[:turn], tools, think=think)
            through = self.chat.render(messages[: turn + 1], tools, prompt=False, think=think)
            before += next((s for s in self.chat.skips if through.startswith(before + s)), "")
            if not sequences or not before.startswith(seen):
                sequences.append((list(self.start), [False] * len(self.start)))
                seen = ""
            stop = max(through.rindex(end) + len(end) for end in self.chat.ends if end in through)
            given = self.rendered(before[len(seen) :])
            in_text = not before.endswith(tuple(self.special))
            answer = self.rendered(through[len(before) : stop], continued=in_text)
            ids, spoken = sequences[-1]
            ids += given + answer
            spoken += [False] * len(given) + [True] * len(answer)
            seen = through[:stop]
        return sequences

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._special_text.sub(lambda found: found[0][0] + HIDDEN + found[0][1:], value)
        if isinstance(value, dict):
            return {self._hide(key): self._hide(item) for key, item in value.items()}
        return [self._hide(item) for item in value] if isinstance(value, list | tuple) else value
