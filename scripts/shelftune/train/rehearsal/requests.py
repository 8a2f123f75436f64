"""Requests for the base to answer, in groups that share a system prompt and a list of tools.

A group is trained in one step, so its shared opening is computed once.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from string import Template
from typing import Any

from shelftune.models.chat.messages import Message, Tool, call_message, message, tool
from shelftune.train.rehearsal.tool_tasks import ACTIONS, ToolTask
from shelftune.train.rehearsal.tools import any_value
from shelftune.train.rehearsal.wording import any_system, wording

TOOL_COUNTS = (1, 1, 1, 2, 2, 3)
WRITTEN_SCHEMA_SHARE = 0.3
DOTTED_SHARE = 0.3
NESTED_SHARE = 0.2
# The length of a reply, in units of a general answer's.
CALL, NO_CALL, THOUGHT_START, WHOLE_THOUGHT = 2.0, 0.75, 1.5, 12.0


@dataclass(frozen=True)
class Question:
    messages: list[Message]
    length: float = 1.0

    @classmethod
    def of(cls, text: str, length: float = 1.0) -> "Question":
        return cls([message("user", text)], length)


@dataclass(frozen=True)
class RequestGroup:
    system: list[Message]
    tools: list[Tool]
    questions: list[Question]
    follow_up: str = ""
    """What the user says next, after one of the base's finished answers."""


@dataclass(frozen=True)
class _Offer:
    """A tool, with three requests that it serves and one on its subject that it does not."""

    tool: Tool
    fitting: list[str]
    near: str
    answered: list[Message]
    """A request, its call and the result, if the right arguments are known."""


def _written_offer(rng: Random) -> _Offer:
    def filled(text: str) -> str:
        words = {kind: any_value(kind, rng) for kind in ("city", "person", "date", "file")}
        return Template(text).substitute(words, **{name: rng.randint(2, 9) for name in "abc"})

    entry = rng.choice(wording("schemas"))
    properties = {name.rstrip("?"): schema for name, schema in entry["takes"].items()}
    optional = [name[:-1] for name in entry["takes"] if name.endswith("?")]
    name = entry["name"] if rng.random() < 0.6 else entry["name"].replace(".", "_")
    fitting = [filled(ask) for ask in rng.sample(entry["asks"] * 2, 3)]
    described = tool(name, entry["about"], properties, optional)
    return _Offer(described, fitting, filled(rng.choice(entry["near"])), [])


def _nest_optional(parameters: dict[str, Any], arguments: dict[str, Any]) -> None:
    """Move the optional properties, and a call's values for them, into one object."""
    properties = parameters["properties"]
    if names := [name for name in properties if name not in parameters["required"]]:
        inner = {name: properties.pop(name) for name in names}
        properties["options"] = {"type": "object", "properties": inner}
        if given := {name: arguments.pop(name) for name in names if name in arguments}:
            arguments["options"] = given


def _generated_offer(task: ToolTask, rng: Random) -> _Offer:
    described, (asked, arguments) = task.tool(rng), task.request(rng)
    function = described["function"]
    if rng.random() < DOTTED_SHARE:
        function["name"] = function["name"].replace("_", ".", 1)
    if rng.random() < NESTED_SHARE:
        _nest_optional(function["parameters"], arguments)
    # A result that does not fit its request would rehearse only the base's reports of errors.
    result = {"status": "done", "reference": any_value("code", rng)}
    if task.sort != ACTIONS:
        result = {task.wanted.replace(" ", "_"): any_value("number", rng)}
    answered = [message("user", asked), call_message(function["name"], arguments)]
    answered.append(message("tool", json.dumps(arguments | result)))
    near = ToolTask.any(rng, task.subject)
    near = ToolTask.any(rng) if near.wanted == task.wanted else near
    fitting = [asked, task.request(rng)[0], task.request(rng)[0]]
    return _Offer(described, fitting, near.request(rng)[0], answered)


def tool_group(general: Iterator[str], rng: Random) -> RequestGroup:
    """Three requests for a call, two that no tool should fit, and a result to answer from."""
    count, first = rng.choice(TOOL_COUNTS), ToolTask.any(rng)
    offers: dict[str, _Offer] = {}
    while len(offers) < count:
        # A choice is hard, and so worth rehearsing, among tools on one subject.
        task = ToolTask.any(rng, first.subject if rng.random() < 0.5 else None)
        written = rng.random() < WRITTEN_SCHEMA_SHARE
        offer = _written_offer(rng) if written else _generated_offer(task, rng)
        offers.setdefault(offer.tool["function"]["name"], offer)
    offered = list(offers.values())
    calls = [Question.of(offered[n % count].fitting[n // count], CALL) for n in range(3)]
    near = Question.of(rng.choice(offered).near, NO_CALL)
    far = next(general) if rng.random() < 0.5 else ToolTask.any(rng).request(rng)[0]
    results = [Question(offer.answered, NO_CALL) for offer in offered if offer.answered]
    last = results[0] if results else Question.of(next(general), NO_CALL)
    questions = [calls[0], near, calls[1], last, calls[2], Question.of(far, NO_CALL)]
    system = any_system(rng, tools=rng.random() < 0.2)
    return RequestGroup(system, [offer.tool for offer in offered], questions)


def general_group(general: Iterator[str], rng: Random) -> RequestGroup:
    """Five requests, often with a greeting among them, and then a thank-you or a follow-up."""
    words = wording("subjects")
    asked = [next(general) for _ in range(4)]
    greeting = rng.choice(words["greetings"] + words["closings"])
    asked.append(greeting if rng.random() < 0.5 else next(general))
    follow_up = rng.choice(words["follow_ups"] + words["closings"])
    return RequestGroup(any_system(rng), [], list(map(Question.of, asked)), follow_up)


def thinking_group(general: Iterator[str], rng: Random, *, tools: bool) -> RequestGroup:
    """One thought to its end and the answer after it, and the start of three more."""
    group = tool_group(general, rng) if tools else general_group(general, rng)
    lengths = [WHOLE_THOUGHT, *[THOUGHT_START] * 3]
    questions = [replace(q, length=n) for q, n in zip(group.questions, lengths, strict=False)]
    if not tools and rng.random() < 0.3:
        questions[-1] = Question.of(rng.choice(wording("subjects")["closings"]), THOUGHT_START)
    # Without a system prompt, a base's long default one and the tools leave no room for a thought.
    system = any_system(rng, tools=True) if tools and not group.system else group.system
    return RequestGroup(system, group.tools, questions)
