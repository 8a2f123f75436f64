"""Deriving a chat format from a base's own template, by rendering it with placeholder messages.

Ollama runs Go templates, and a base comes with Jinja. The fixed text that a template puts around
messages, its marks, depends on only a few facts. Each case is rendered once, and
templates/derived.* replay the cases.
"""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from shelftune.models.chat.jinja import TemplateRefusal
from shelftune.models.chat.messages import Message, call_message, message, served_tools, tool
from shelftune.models.chat.own_template import END_THINK, THINK, OwnTemplate, UnsupportedTemplate

FACTS = ("tools", "system", "think", "past", "last", "thought")
"""`past`: a user speaks later. `last`: the answer comes next. `thought`: it has thinking."""
PREVIOUS = ("start", "user", "assistant", "tool")
ROLES = ("user", "assistant", "tool", "prompt", "end")
"""`prompt` opens the answer, and `end` closes a conversation that awaits none."""

SYSTEM, THOUGHT = "zqsystemqz", "zqthoughtqz"
TOOLS = [tool(f"zq{name}qz", "A tool", {"a": {"type": "string"}}) for name in ("one", "two")]
_ARGUMENTS = {"zqfirstqz": "zqvalueqz", "zqsecondqz": True}

SPELLINGS: dict[str, Callable[[Any], str]] = {
    "spaced": json.dumps,
    "indented": lambda value: json.dumps(value, indent=4),
    "nested": lambda value: json.dumps(value, indent=4).replace("\n", "\n    "),
    "python": str,
}
"""The ways in which templates write a tool. templates/ has each one in Jinja and in Go."""
_FILTERS: dict[str, Callable[[str], str]] = {
    "quoted": json.dumps,
    "plain": str,
    "trimmed": str.strip,
}

Parts = list[tuple[str, str]]
"""Each part is fixed `text`, or a slot for `system`, `tools` or `thinking`."""


@dataclass(frozen=True)
class Choice:
    fact: str
    then: "Choice | Parts"
    otherwise: "Choice | Parts"


@dataclass(frozen=True)
class ListMarks:
    spelling: str
    bare: bool
    """Whether a tool is shown as its function alone."""
    between: str
    sample: str
    """TOOLS, as the template lists them."""


@dataclass(frozen=True)
class CallMarks:
    """opening NAME middle ARGUMENTS between NAME middle ARGUMENTS closing"""

    opening: str
    middle: str
    between: str
    closing: str
    gap: str | None
    """The text between an answer and its calls. None if the template drops such an answer."""
    argument: tuple[str, str, str] | None
    """The marks around an argument's name and value. None if the arguments are one JSON object."""
    python_constants: bool


def _between(text: str, start: str, stop: str) -> str:
    """An empty `start` or `stop` means the start or the end of the text."""
    found = re.search(f"{re.escape(start)}(.*?){re.escape(stop) or '$(?!.)'}", text, re.DOTALL)
    if not found:
        raise TemplateRefusal(f"{start or stop!r} is missing from its output, {text[-200:]!r}")
    return found[1]


def _calls(*names: str, content: str = "") -> Message:
    calls = [call_message(name, _ARGUMENTS)["tool_calls"][0] for name in names]
    return {"role": "assistant", "content": content, "tool_calls": calls}


class Derivation:
    def __init__(self, own: OwnTemplate) -> None:
        self.own = own

    def _filter(self, role: str) -> str:
        said = {name: f"zq{name}qz" for name in ("system", "user", "assistant", "tool")}
        said[role] = f" {said[role]} "
        messages = [message(name, text) for name, text in said.items()]
        if role == "tool":
            messages[2] = _calls("zqnameqz")
        else:
            messages[3] = message("user", "And?")
        text = self.own.render(messages, TOOLS if role == "tool" else ())
        if found := [name for name, spell in _FILTERS.items() if spell(said[role]) in text]:
            return found[0]
        raise UnsupportedTemplate(
            f"It changes or leaves out what the {role} says. For {said[role]!r} it has {text!r}."
        )

    @cached_property
    def filters(self) -> dict[str, str]:
        return {role: self._filter(role) for role in ("system", "user", "assistant", "tool")}

    @cached_property
    def listing(self) -> ListMarks:
        text = self.own.render([message("user", "Hi")], TOOLS)
        for bare, (name, spell) in product((False, True), SPELLINGS.items()):
            first, second = (spell(t["function"] if bare else t) for t in served_tools(TOOLS))
            if first in text and second in text:
                between = _between(text, first, second)
                return ListMarks(name, bare, between, first + between + second)
        at = text.find("zqoneqz")
        raise UnsupportedTemplate(
            f"It lists a tool as {text[max(0, at - 40) : at + 100]!r},\n"
            f"  and shelftune as {json.dumps(served_tools(TOOLS)[0])!r}."
        )

    def _answered(self, answer: Message) -> str:
        """The rendered text after the user's question."""
        text = self.own.render([message("user", "zqaskedqz"), answer], TOOLS, prompt=False)
        return _between(text, "zqaskedqz", "")

    def _first_call(self, text: str) -> tuple[str, str, tuple[str, str, str] | None]:
        """The text after the call's name, the text of its arguments, and one argument's marks."""
        if (whole := json.dumps(_ARGUMENTS)) in text:
            return _between(text, "zqnameqz", whole), whole, None
        found = re.search(
            r"zqnameqz(>\s*)((<parameter=)zqfirstqz(>\s*)zqvalueqz(\s*</parameter>\s*)"
            r"\3zqsecondqz\4[Tt]rue\5)",
            text,
        )
        if not found or "<function=" not in text:
            raise UnsupportedTemplate(
                f"It writes a call as {text!r},\n  and Ollama reads calls only with their "
                f"arguments as {whole}, or in Qwen's <parameter> tags."
            )
        return found[1], found[2], (found[3], found[4], found[5])

    @cached_property
    def calls(self) -> CallMarks:
        before, _, after = self._answered(message("assistant", "zqsaidqz")).partition("zqsaidqz")
        text = self._answered(_calls("zqnameqz"))
        middle, arguments, argument = self._first_call(text)
        opening = _between(text, "", "zqnameqz").removeprefix(before)
        closing = _between(text, arguments, "").removesuffix(after)
        try:
            between = _between(
                self._answered(_calls("zqnameqz", "zqnextqz")), arguments, "zqnextqz"
            )
        except TemplateRefusal:
            between = closing + opening
        both = self._answered(_calls("zqnameqz", content="zqsaidqz"))
        said = re.search(f"zqsaidqz(.*){re.escape(opening)}zqnameqz", both, re.DOTALL)
        gap = said[1] if said else None
        return CallMarks(opening, middle, between, closing, gap, argument, "True" in arguments)

    def _turn(self, role: str, word: str, *, calling: bool) -> tuple[Message, str]:
        """A message, and its text without the marks around it."""
        if not calling:
            return message(role, word), _FILTERS[self.filters[role]](word)
        marks, arguments = self.calls, self._first_call(self._answered(_calls("zqnameqz")))[1]
        return _calls(word), marks.opening + word + marks.middle + arguments + marks.closing

    def _rendered_lead(self, previous: str, role: str, facts: dict[str, bool]) -> str:
        asked, answered = message("user", "Ask"), message("assistant", "Answer")
        called = [_calls("earlier"), message("tool", "Result")]
        messages = [message("system", SYSTEM)] if facts["system"] else []
        start = stop = ""
        if previous != "start":
            messages += {"user": [], "assistant": [asked], "tool": [asked, called[0]]}[previous]
            calling = previous == "assistant" and role == "tool"
            entry, start = self._turn(previous, "zqbeforeqz", calling=calling)
            messages.append(entry)
        if role not in ("prompt", "end"):
            calling = role == "assistant" and not facts["past"]
            entry, stop = self._turn(role, "zqafterqz", calling=calling)
            messages.append(entry | ({"thinking": THOUGHT} if facts["thought"] else {}))
            if role == "assistant":
                messages += called[1:] if calling else [asked]
            elif facts["past"] or not facts["last"]:
                messages += [answered, asked] if facts["past"] else called
        tools = TOOLS if facts["tools"] else ()
        text = self.own.render(messages, tools, prompt=role != "end", think=facts["think"])
        return _between(text, start, stop)

    def _lead(self, previous: str, role: str, facts: dict[str, bool]) -> str:
        """The marks between the contents of two messages."""
        try:
            return self._rendered_lead(previous, role, facts)
        except TemplateRefusal:
            usual = "assistant" if role in ("user", "tool") else "user"
            if previous == usual or (previous, role) == ("start", "user"):
                raise
        # Ollama may cut a history anywhere, which gives orders of roles that templates reject.
        if previous == "start":
            return self._lead("start", "user", facts) + self._lead("user", role, facts)
        if role == "end":
            return ""
        usually, closed = self._lead(usual, role, facts), self._lead(usual, "end", facts)
        opening = usually.removeprefix(os.path.commonprefix([usually, closed]))  # noqa: RUF071
        return self._lead(previous, "end", facts) + opening

    def _parts(self, text: str) -> Parts:
        system = _FILTERS[self.filters["system"]](SYSTEM)
        places = {system: "system", self.listing.sample: "tools", THOUGHT: "thinking"}
        pieces = re.split(f"({'|'.join(map(re.escape, places))})", text)
        return [(places[p], "") if p in places else ("text", p) for p in pieces if p]

    def lead(self, previous: str, role: str, known: tuple[bool, ...] = ()) -> Choice | Parts:
        """A decision tree of the leads, which tests only the facts that change the text."""
        if len(known) == len(FACTS):
            return self._parts(self._lead(previous, role, dict(zip(FACTS, known, strict=True))))
        fact = FACTS[len(known)]
        matters = {
            "think": self.own.thinks,
            "past": role in ("user", "assistant", "tool"),
            "last": role == "user" and not any(known[FACTS.index("past") :]),
            "thought": role == "assistant" and self.own.thinks,
        }
        otherwise = self.lead(previous, role, (*known, False))
        then = self.lead(previous, role, (*known, True)) if matters.get(fact, True) else otherwise
        return otherwise if then == otherwise else Choice(fact, then, otherwise)

    def closing(self) -> tuple[str, str]:
        """The marks after an answer, up to and including its end token, and that token."""
        after = _between(self._answered(message("assistant", "zqsaidqz")), "zqsaidqz", "")
        tokens = [text for text in self.own.added if text.strip() and text in after]
        if not tokens:
            raise UnsupportedTemplate(
                f"It ends an answer with {after!r}, which holds no special token."
            )
        end = min(tokens, key=lambda text: (after.index(text), -len(text)))
        return after[: after.index(end) + len(end)], end

    def marks(self) -> dict[str, Any]:
        """The variables that templates/derived.* read."""
        filters, asked = self.filters, [message("user", "zqaskedqz")]
        thinking, direct = (
            _between(self.own.render(asked, think=think), "zqaskedqz", "")
            for think in (True, False)
        )
        closing, end = self.closing()
        answered = self._answered(message("assistant", "zqsaidqz"))
        before = _between(answered, "", "zqsaidqz")
        return {
            "leads": {role: {p: self.lead(p, role) for p in PREVIOUS} for role in ROLES},
            "filters": filters,
            "listing": self.listing,
            "calls": self.calls,
            "opening": before[len(direct) :] if before.startswith(direct) else "",
            "closing": closing,
            "ends": [end],
            "stops": [end],
            "skips": [direct.removeprefix(thinking)] if self.own.thinks else [],
            "think": ("" if THINK in thinking else f"{THINK}\n", f"\n{END_THINK}\n\n"),
        }
