"""`shelftune chat`: a conversation with the published model."""

import contextlib
import re
import sys
from collections.abc import Iterator, Sequence

from shelftune.chat.messages import Message, message
from shelftune.commands.published import published
from shelftune.errors import UserError
from shelftune.ollama.client import Client
from shelftune.ollama.server import connect
from shelftune.progress import say

# A small model can repeat itself for ever.
ANSWER_TOKENS = 2048
# What a model says must not steer the terminal.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _typed_questions() -> Iterator[str]:
    terminal = sys.stdin.isatty()
    if terminal:
        import readline  # noqa: F401  Importing it gives input() line editing.
    with contextlib.suppress(EOFError):
        while (line := input(">>> " if terminal else "").strip()) != "/bye":
            if line:
                yield line


def _answer(ollama: Client, model: str, history: list[Message]) -> str:
    answer = ""
    options = {"num_predict": ANSWER_TOKENS}
    for reply in ollama.stream("chat", model=model, messages=history, options=options):
        answer += reply["message"]["content"]
        print(CONTROLS.sub("", reply["message"]["content"]), end="", flush=True)
    print()
    return answer


def chat(model: str | None, question: Sequence[str]) -> None:
    own, host = published()
    model = model or own
    with connect(host) as ollama:
        if not ollama.digest_of(model):
            raise UserError(f"Ollama has no model {model}. Build it first, with `shelftune run`.")
        if not question and sys.stdin.isatty():
            say(f"Talking to {model}. End with /bye or Ctrl-D.")
        history: list[Message] = []
        for asked in [" ".join(question)] if question else _typed_questions():
            history.append(message("user", asked))
            history.append(message("assistant", _answer(ollama, model, history)))
