"""Comparing a chat format with a base's own template, on conversations that cover its branches."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.jinja import TemplateRefusal
from shelftune.models.chat.messages import Conversation, Message, call_message, message, tool
from shelftune.models.chat.own_template import OwnTemplate

SHOWN_CHARS = 60
_EMPTY_THOUGHT = re.compile(r"<think>\s*</think>\s*")

_TOOLS = [
    tool(
        "book_room",
        "Book a room, in the guest's name",
        {
            "nights": {"type": "array", "items": {"type": "integer"}, "description": "Days < 31"},
            "kind": {"type": "string", "enum": ["café", "R&D"], "description": "Which, if any"},
            "late": {"type": "boolean", "description": "After ten"},
        },
        optional=["late"],
    ),
    tool("list_rooms", "List the rooms", {}),
]
_BOOKING = call_message("book_room", {"kind": 'R&D "2"', "late": True, "nights": [12, 30]})
_LISTING = call_message("list_rooms", {})
_BOTH = _BOOKING | {"tool_calls": _BOOKING["tool_calls"] + _LISTING["tool_calls"]}
_TURNS = [
    message("user", "Is the café open?"),
    message("assistant", "Until ten.\n\nAnything else?") | {"thinking": "It shuts at ten."},
    message("user", "Yes:  book a room."),
]
_BOOKED = [
    *_TURNS,
    _BOOKING | {"thinking": "That takes a call."},
    message("tool", '{"room": 4}') | {"tool_name": "book_room"},
    _LISTING,
    message("tool", "None are left.") | {"tool_name": "list_rooms"},
    message("assistant", "You have room 4."),
    message("user", "Thanks."),
]
_TOGETHER = [_TURNS[2], _BOTH | {"content": "One moment."}, _BOOKED[4], _BOOKED[6]]
_SAID = [_TURNS[2], _BOOKING | {"content": "One moment."}, _BOOKED[4], *_BOOKED[7:]]
_SYSTEM = message("system", "Run the hotel.\nBe brief.")


def _describe(probe: Conversation, own: str, ours: str) -> str:
    roles = ", ".join(entry["role"] for entry in probe.messages)
    at = len(os.path.commonprefix([own, ours]))  # noqa: RUF071
    return (
        f"In a conversation of {roles}{', with tools' if probe.tools else ''}, "
        f"after {own[:at][-SHOWN_CHARS:]!r}\n"
        f"  its template has {own[at:][:SHOWN_CHARS]!r}\n"
        f"  shelftune has    {ours[at:][:SHOWN_CHARS]!r}"
    )


def conversations(*, tools: bool) -> Iterator[Conversation]:
    """Every prefix of a few conversations, with and without a system message."""
    wholes = [Conversation(_TURNS)]
    if tools:
        wholes += [Conversation(messages, _TOOLS) for messages in (_BOOKED, _TOGETHER, _SAID)]
    for whole in wholes:
        for system in ([_SYSTEM], []):
            for count in range(1, len(whole.messages) + 1):
                yield replace(whole, messages=system + whole.messages[:count])


def _answer(text: str, asked: Message, ends: list[str]) -> str:
    """The text of the last answer. Templates may rewrite the turns before it."""
    text = _EMPTY_THOUGHT.sub("", text.rpartition(asked["content"][-3:])[2])
    return text[: max((text.rfind(end) + len(end) for end in ends if end in text), default=None)]


def _renderings(
    own: OwnTemplate, chat: ChatFormat, probe: Conversation, think: bool
) -> tuple[str, str]:
    messages, tools = probe.messages, probe.tools
    if messages[-1]["role"] != "assistant":
        theirs = own.render(messages, tools, think=think, thoughts=bool(chat.skips))
        return theirs, chat.render(messages, tools, think=think)
    messages = [*messages[:-1], messages[-1] | {"thinking": None}]
    theirs = own.render(messages, tools, prompt=False, think=think, thoughts=bool(chat.skips))
    ours = chat.render(messages, tools, prompt=False, think=think)
    return _answer(theirs, messages[-2], chat.ends), _answer(ours, messages[-2], chat.ends)


def _adds_only_a_system_prompt(
    own: str, chat: ChatFormat, probe: Conversation, think: bool
) -> bool:
    messages = [message("system", "\0"), *probe.messages]
    before, _, after = chat.render(messages, probe.tools, think=think).partition("\0")
    return probe.messages[0]["role"] != "system" and own.startswith(before) and own.endswith(after)


def first_difference(own: OwnTemplate, chat: ChatFormat, *, tools: bool) -> str | None:
    """A description of where the two first render differently, if they do."""
    for probe in conversations(tools=tools):
        for think in (True, False):
            try:
                theirs, ours = _renderings(own, chat, probe, think)
            except TemplateRefusal:
                if probe == Conversation(_TURNS[:1]):  # Any template must render one question.
                    raise
                continue
            if theirs != ours and not _adds_only_a_system_prompt(theirs, chat, probe, think):
                return _describe(probe, theirs, ours)
    return None
