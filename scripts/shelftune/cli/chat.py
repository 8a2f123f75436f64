"""`shelftune chat`: a conversation with a model that is shown what the books say."""

import contextlib
import sys
from collections.abc import Iterator, Sequence

from shelftune.cli.published import published
from shelftune.config.layers import load_config
from shelftune.models.chat.messages import Message, message
from shelftune.ollama.client import Client
from shelftune.ollama.server import connect
from shelftune.runtime.progress import say
from shelftune.search.index import NoIndex, current_index
from shelftune.search.query import terms
from shelftune.search.ranking import Library
from shelftune.search.request import ANSWER_TOKENS, ChatRequest, chat_request
from shelftune.search.source import CONTROLS, listing
from shelftune.serve.upstream import Upstream


def _typed_questions() -> Iterator[str]:
    terminal = sys.stdin.isatty()
    if terminal:
        import readline  # noqa: F401  Importing it gives input() line editing.
    with contextlib.suppress(EOFError):
        while (line := input(">>> " if terminal else "").strip()) != "/bye":
            if line:
                yield line


def _library() -> Library | None:
    try:
        current_index()
    except NoIndex as absent:
        say(f"{absent}\nUntil then, answers come from the model's memory alone.")
        return None
    return Library(load_config({}).search)


def _answer(ollama: Client, model: str, request: ChatRequest) -> str:
    answer = ""
    request.body["options"]["num_predict"] = ANSWER_TOKENS
    for reply in ollama.stream("chat", model=model, **request.body):
        answer += reply["message"]["content"]
        print(CONTROLS.sub("", reply["message"]["content"]), end="", flush=True)
    print(flush=True)
    return answer


def chat(model: str | None, question: Sequence[str], no_search: bool = False) -> None:
    """Only the answers go to stdout."""
    own, host = published()
    with connect(host) as ollama:
        found = Upstream(ollama, "" if model else own).model(model or own)
        library = None if no_search else _library()
        if not question and sys.stdin.isatty():
            say(f"Talking to {model or own}. End with /bye or Ctrl-D.")
        history: list[Message] = []
        for asked in [" ".join(question)] if question else _typed_questions():
            history.append(message("user", asked))
            request = chat_request(library, found, history, (), ANSWER_TOKENS)
            if library and not request.sources and terms(asked):
                say("Nothing in the books fits, so this is from the model's memory:")
            history.append(message("assistant", _answer(ollama, found.name, request)))
            if request.sources:
                say(f"\n{listing(request.sources)}\n")
