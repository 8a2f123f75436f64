"""`shelftune chat`: a conversation with a model that is shown what the books say."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator, Sequence

from shelftune.cli.published import published
from shelftune.config.layers import load_config
from shelftune.models.chat.messages import Message, message
from shelftune.ollama.server import connect
from shelftune.runtime.progress import progress, say
from shelftune.search.index import NoIndex, current_index
from shelftune.search.naming import matching_books
from shelftune.search.ranking import Library
from shelftune.search.request import ChatRequest, ServedModel, chat_request
from shelftune.search.source import CONTROLS, listing
from shelftune.serve.answer import answer
from shelftune.serve.upstream import FailedReply, Upstream


def _typed_questions() -> Iterator[str]:
    terminal = sys.stdin.isatty()
    if terminal:
        import readline  # noqa: F401  Importing it gives input() line editing.
    with contextlib.suppress(EOFError):
        while (line := input(">>> " if terminal else "").strip()) != "/bye":
            if line:
                yield line


def _library(books: Sequence[str]) -> Library | None:
    try:
        matching_books(books, current_index())
    except NoIndex as absent:
        if books:
            raise
        say(f"{absent}\nUntil then, answers come from the model's memory alone.")
        return None
    return Library(load_config({}).search)


async def _answer(upstream: Upstream, model: ServedModel, request: ChatRequest) -> str:
    said, thinking = "", False
    with contextlib.ExitStack() as waiting:
        try:
            async for piece in answer(upstream, model, request):
                part = piece.get("message", {})
                if line := piece.get("progress"):
                    waiting.close()
                    say(CONTROLS.sub("", line))
                    waiting.enter_context(progress("Summarising"))
                elif part.get("thinking") and not (thinking or said):
                    waiting.close()
                    waiting.enter_context(progress("Thinking"))
                    thinking = True
                text = part.get("content", "")
                if text := text if said else text.lstrip():
                    waiting.close()
                    said += text
                    print(CONTROLS.sub("", text), end="", flush=True)
        finally:
            if said:
                print(flush=True)
    return said


def chat(
    model: str | None,
    question: Sequence[str],
    no_search: bool = False,
    books: Sequence[str] = (),
    think: bool = False,
) -> None:
    """Only the answers go to stdout."""
    own, host = published()
    library = None if no_search else _library(books)
    with connect(host) as ollama, asyncio.Runner() as runner:
        upstream = Upstream(ollama, "" if model else own)
        found = upstream.model(model or own)
        if think and not found.thinks:
            say(f"{model or own} cannot think first, so --think does nothing.")
        if not question and sys.stdin.isatty():
            say(f"Talking to {model or own}. End with /bye or Ctrl-D.")
        history: list[Message] = []
        limit = found.reply_tokens(think)
        for asked in [" ".join(question)] if question else _typed_questions():
            history.append(message("user", asked))
            request = chat_request(library, found, history, (), limit, books=books, think=think)
            if request.evidence and request.evidence.notice:
                say(request.evidence.notice)
            try:
                history.append(message("assistant", runner.run(_answer(upstream, found, request))))
            except FailedReply as failure:
                if question:
                    raise
                say(str(failure))
                history.pop()
                continue
            if request.sources:
                say(f"\n{listing(request.sources)}\n")
