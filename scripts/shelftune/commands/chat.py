"""`shelftune chat`: a conversation with a model that is shown what the books say."""

import contextlib
import sys
from collections.abc import Iterator, Sequence

from shelftune.chat.messages import Message, message
from shelftune.commands.published import published
from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.ollama.client import Client
from shelftune.ollama.server import connect
from shelftune.progress import say
from shelftune.search.index import NoIndex, current_index
from shelftune.search.query import terms
from shelftune.search.ranking import Library
from shelftune.search.request import ChatRequest, ServedModel, chat_request
from shelftune.search.source import CONTROLS, listing

# A small model can repeat itself for ever.
ANSWER_TOKENS = 2048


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
    model = model or own
    with connect(host) as ollama:
        ollama.check_local(model)
        if not (shown := ollama.show(model)):
            raise UserError(
                f"Ollama has no model {model}. Build it first, with `shelftune run`, or name one "
                "that `ollama list` shows with --model."
            )
        library = None if no_search else _library()
        if not question and sys.stdin.isatty():
            say(f"Talking to {model}. End with /bye or Ctrl-D.")
        history: list[Message] = []
        for asked in [" ".join(question)] if question else _typed_questions():
            history.append(message("user", asked))
            request = chat_request(library, ServedModel.of(shown), history, (), ANSWER_TOKENS)
            if library and not request.sources and terms(asked):
                say("Nothing in the books fits, so this is from the model's memory:")
            history.append(message("assistant", _answer(ollama, model, request)))
            if request.sources:
                say(f"\n{listing(request.sources)}\n")
