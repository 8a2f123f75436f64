"""Getting the reply to a request. `shelftune chat` and the HTTP API both do it here."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from shelftune.models.chat.messages import message
from shelftune.ollama.client import Reply
from shelftune.search.marks import Marks, Piece
from shelftune.search.request import ChatRequest, ServedModel
from shelftune.serve.upstream import FailedReply, Upstream

SUMMARY_TOKENS = 320


async def _read(
    upstream: Upstream, model: ServedModel, request: ChatRequest
) -> AsyncGenerator[str]:
    """Summarise the parts of a long chapter or book, and put the summaries in the request."""
    if not (request.evidence and (reading := request.evidence.reading)):
        return
    # The context length is the request's own, so that Ollama loads the model once.
    options = {"num_ctx": request.body["options"]["num_ctx"], "temperature": 0}
    options["num_predict"] = model.reply_tokens(answer=SUMMARY_TOKENS)
    common = {"options": options, "truncate": False, "shift": False, **model.thinking()}

    async def ask(prompt: str) -> str:
        body = common | {"messages": [message("user", prompt)]}
        summary = ""
        with suppress(FailedReply):  # One summary that is cut off does not spoil the others.
            async with aclosing(upstream.chat(model, body)) as pieces:
                async for piece in pieces:
                    summary += piece.get("message", {}).get("content", "")
        return summary

    async for line in reading.read(model.digest, ask):
        yield line
    *_, asked = (entry for entry in request.body["messages"] if entry["role"] == "user")
    asked["content"] = reading.prompt(request.evidence.question)


def _said(piece: Piece) -> Reply:
    return {"message": {"content": piece.text}, "is_mark": piece.is_mark}


def _no_answer(model: ServedModel, thought: bool) -> FailedReply:
    if thought:
        advice = "Ask again with less thinking, or ask something narrower."
        return FailedReply(f"{model.name} stopped while it was thinking, with no answer. {advice}")
    return FailedReply(f"{model.name} gave an empty answer. Ask again, or reword the request.")


async def answer(
    upstream: Upstream, model: ServedModel, request: ChatRequest, may_be_empty: bool = False
) -> AsyncGenerator[Reply]:
    """Yield Ollama's pieces, after an empty one that says that the request is accepted.

    A piece may also be a line of `progress`. A mark comes alone, in a piece with `is_mark`.
    """
    # A reply in JSON is the model's own, and its brackets are lists.
    evidence = None if "format" in request.body else request.evidence
    if evidence and evidence.reply:
        yield {}
        yield {"message": {"content": evidence.reply}, "done_reason": "stop", "eval_count": 0}
        return
    if request.evidence and request.evidence.reading and request.evidence.reading.parts:
        yield {}
    async with aclosing(_read(upstream, model, request)) as lines:
        async for line in lines:
            yield {"progress": line}
    quoted = [evidence.question, *(source.text for source in evidence.sources)] if evidence else []
    marks = Marks(len(request.sources), " ".join(quoted))
    filled: set[str] = set()
    async with aclosing(upstream.chat(model, request.body)) as pieces:
        async for piece in pieces:
            parts = piece.get("message", {}).items()
            filled |= {key for key, part in parts if part and str(part).strip()}
            if evidence and piece:
                said = piece.get("message", {}).pop("content", "")
                for part in marks.feed(said, last="done_reason" in piece):
                    yield _said(part)
            yield piece
    for part in marks.feed("", last=True):
        yield _said(part)
    if not (may_be_empty or filled & {"content", "tool_calls"}):
        raise _no_answer(model, "thinking" in filled)
