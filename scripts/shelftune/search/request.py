"""Building an Ollama chat request from a conversation and its search results."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from shelftune.models.chat.messages import Message, Tool
from shelftune.ollama.client import Reply
from shelftune.ollama.thinking import THINKING_TOKENS, Think, can_think, least_thinking
from shelftune.search.marks import without_marks
from shelftune.search.prompt import (
    excerpt,
    numbered,
    passages_prompt,
    plain,
    reading_prompt,
    short_excerpt,
)
from shelftune.search.query import terms
from shelftune.search.ranking import Library
from shelftune.search.source import HEADING, Source
from shelftune.search.summaries import Reading, tokens

ANSWER_TOKENS = 2048
"""The default limit on a reply. Without one, a small model can repeat itself for ever."""
SMALL_PARAMETERS = 1e9
"""A smaller model gets only the best excerpt, since it picks worse than the search does."""
SMALL_SOURCES = 3
MEDIUM_PARAMETERS, MEDIUM_SOURCES = 2.5e9, 4
MOST_MARKS = 20
NOTHING_FITS = "Nothing in the books fits, so this is from the model's memory."
LEAST_CONTEXT = 4096
FRAME_TOKENS = 256
_LISTED = re.compile(rf"\n+{HEADING}\n1\. .*", re.DOTALL)
_JSON_TOKEN = re.compile(rb'[A-Za-z]{1,8}|[]["{}:,]{1,3}|\S')
# Ollama prints a parameter as a Go literal, whose escapes are Python's too.
_STOP = re.compile(r'^stop\s+(".*")$', re.MULTILINE)


@dataclass(frozen=True)
class ServedModel:
    """The parts of Ollama's /api/show reply that a request depends on."""

    parameters: int
    most_context: int
    own_context: int
    stops: Sequence[str] = ()
    thinks: bool = False
    name: str = ""
    digest: str = ""
    least_thinking: Think = False

    @classmethod
    def of(cls, shown: Reply, name: str = "", digest: str = "") -> "ServedModel":
        about, options = shown.get("model_info") or {}, shown.get("parameters") or ""
        own = re.search(r"^num_ctx\s+(\d+)", options, re.MULTILINE)
        return cls(
            about.get("general.parameter_count") or 0,
            about.get(f"{about.get('general.architecture')}.context_length") or LEAST_CONTEXT,
            int(own[1]) if own else LEAST_CONTEXT,
            [ast.literal_eval(stop) for stop in _STOP.findall(options)],
            can_think(shown),
            name,
            digest,
            least_thinking(shown),
        )

    def thinking(self, wanted: Think = False) -> dict[str, Think]:
        """The request's `think` field. Without one, Ollama lets a model think."""
        return {"think": wanted or self.least_thinking} if self.thinks else {}

    def reply_tokens(self, think: Think = False, answer: int = ANSWER_TOKENS) -> int:
        """The limit on a reply, with room for a thought if there will be one."""
        return answer + THINKING_TOKENS * any(self.thinking(think).values())


@dataclass
class Evidence:
    """What the books have for a question."""

    question: str = ""
    sources: list[Source] = field(default_factory=list)
    excerpts: list[str] = field(default_factory=list)
    """What the model is shown of the sources."""
    prompt: str = ""
    reading: Reading | None = None
    """A chapter or book whose parts must be summarised before the model is asked."""
    reply: str = ""
    """An answer that needs no model."""
    notice: str = ""


@dataclass(frozen=True)
class ChatRequest:
    body: dict[str, Any]
    """For /api/chat, without `model`. Add to its `options`, and keep those that it has."""
    evidence: Evidence | None
    """None if the books were not searched."""

    @property
    def sources(self) -> list[Source]:
        return self.evidence.sources if self.evidence else []

    @property
    def excerpts(self) -> list[str]:
        return self.evidence.excerpts if self.evidence else []


def tool_tokens(tools: Sequence[Tool]) -> int:
    """An estimate for their JSON, whose words are common and whose punctuation comes in runs."""
    data = json.dumps(tools, ensure_ascii=False, separators=(",", ":"))
    return len(_JSON_TOKEN.findall(data.encode("utf-8", "replace")))


def _fitted(messages: list[Message], limit: int) -> list[Message]:
    """Drop the oldest exchanges until the rest fit. The system prompt and the last turn stay."""
    kept = messages
    for place, entry in enumerate(messages):
        if entry["role"] == "user" and tokens(kept) > limit:
            kept = [e for e in messages[:place] if e["role"] == "system"] + messages[place:]
    return kept


def _of_sources(
    question: str, sources: list[Source], model: ServedModel, chars: int | None
) -> Evidence:
    """As many of the sources as the model can use, in the prompt for its size."""
    if 0 < model.parameters < SMALL_PARAMETERS:
        if chars is None:
            sources = sources[:SMALL_SOURCES]
            first = sources[0]
            sentences = short_excerpt(first.text, first.span, question)
            excerpts = [first.labelled_quote if first.column_names else sentences]
        else:
            excerpts = [excerpt(source.text, source.span, chars) for source in sources]
        prompt = reading_prompt(question, [plain(text) for text in excerpts])
        return Evidence(question, sources, excerpts, prompt)
    if chars is not None:
        shown = [replace(each, text=excerpt(each.text, each.span, chars)) for each in sources]
    else:
        shown = sources[:MEDIUM_SOURCES] if 0 < model.parameters < MEDIUM_PARAMETERS else sources
    while len(shown) > 1 and tokens(numbered(shown)) > model.most_context // 2:
        shown = shown[:-1]
    excerpts = [source.text for source in shown]
    return Evidence(question, sources[: len(shown)], excerpts, passages_prompt(question, shown))


def _look_up(
    library: Library, model: ServedModel, questions: Sequence[str], books: Sequence[str]
) -> Evidence:
    *earlier, question = questions
    scope = library.look_up(question, earlier, books)
    if scope.reply:
        prompt = reading_prompt(question, [plain(scope.reply)])
        return Evidence(question, prompt=prompt, reply=scope.reply)
    if scope.task:
        reading = Reading.of(scope, model.most_context)
        return Evidence(question, reading.sources, reading.shown, reading.prompt(question), reading)
    if sources := list(scope.passages):
        return _of_sources(question, sources, model, library.settings.excerpt_chars)
    return Evidence(question, notice=NOTHING_FITS if terms(question) else "")


def chat_request(
    library: Library | None,
    model: ServedModel,
    messages: Sequence[Message],
    tools: Sequence[Tool] = (),
    answer_tokens: int = 0,
    *,
    books: Sequence[str] = (),
    keep_turns: bool = False,
    think: Think = False,
) -> ChatRequest:
    """The last user message is looked up, in `books` if any, unless there is no `library`.

    The oldest exchanges are dropped to make room, unless `keep_turns`. If the request is still too
    long, Ollama refuses it. It is never truncated.
    """
    sent = [entry.copy() for entry in messages]
    asked = [entry for entry in sent if entry["role"] == "user"]
    # A model would imitate an earlier reply's list of sources, and reuse its marks.
    for entry in sent:
        if entry["role"] == "assistant":
            said = _LISTED.sub("", entry.get("content") or "")
            entry["content"] = without_marks(said, MOST_MARKS) if library else said
    fixed = FRAME_TOKENS + tool_tokens(tools) + min(answer_tokens, model.most_context // 4)
    evidence = None
    if library and asked:
        evidence = _look_up(library, model, [entry.get("content") or "" for entry in asked], books)
        asked[-1]["content"] = evidence.prompt or evidence.question
        if evidence.reading and evidence.reading.parts:  # Leave room for a part, or the summaries.
            fixed += evidence.reading.limit * 5 // 4 - tokens(evidence.excerpts)
    if not keep_turns:
        sent = _fitted(sent, model.most_context - fixed)
    # Ollama reloads the model for each new context length, so the length only ever doubles.
    context = model.own_context
    while context < tokens(sent) + fixed:
        context *= 2
    options = {"num_ctx": min(context, model.most_context)}
    if answer_tokens:
        options["num_predict"] = answer_tokens
    body = {"messages": sent, "tools": list(tools), "options": options, **model.thinking(think)}
    return ChatRequest(body | {"truncate": False, "shift": False}, evidence)
