"""What tool_tasks.py builds on: argument values, the messages of a call, and simple tools."""

import json
import string
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from shelftune.models.chat.messages import Conversation, Message, Tool, call_message, message, tool
from shelftune.train.rehearsal.wording import wording

Kind = str | list[str]


@dataclass(frozen=True)
class SimpleTool:
    """A tool, and requests that need it, each with the right arguments."""

    tool: Tool
    requests: dict[str, dict[str, Any]]
    purpose: str
    """Equal for two tools that could serve the same request."""


def any_value(kind: Kind, random: Random) -> Any:
    if isinstance(kind, list):
        return random.choice(kind)
    if kind.startswith("list of "):
        return [
            any_value(kind.removeprefix("list of "), random) for _ in range(random.randint(2, 4))
        ]
    whole = random.randint(1, random.choice([9, 9, 99, 99, 999, 9999]))
    generated = {
        "integer": whole,
        "number": random.choice([whole, whole, float(f"{whole % 200}.{random.randint(1, 99)}")]),
        "boolean": random.random() < 0.5,
        "switch": random.random() < 0.5,
        "date": f"20{random.randint(20, 35)}-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
        "time": f"{random.randint(6, 22)}:{random.choice(['00', '15', '30', '45'])}",
        "code": "".join(random.choices(string.ascii_uppercase, k=2)) + f"-{whole}",
    }
    return generated[kind] if kind in generated else random.choice(wording("tools")["values"][kind])


def _schema(kind: Kind) -> dict[str, Any]:
    if isinstance(kind, list):
        return {"type": "string", "enum": kind}
    if kind.startswith("list of "):
        return {"type": "array", "items": _schema(kind.removeprefix("list of "))}
    kind = "boolean" if kind == "switch" else kind
    return {"type": kind if kind in ("integer", "number", "boolean") else "string"}


def spoken(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(spoken, value[:-1])) + f" and {spoken(value[-1])}"
    return value if isinstance(value, str) else json.dumps(value)


def _properties(kinds: dict[str, Kind], random: Random) -> dict[str, Any]:
    properties = {name: _schema(kind) for name, kind in kinds.items()}
    if random.random() < 0.55:
        hints = wording("tools")["hints"]
        for name, schema in properties.items():
            hint = random.choice(hints["any"] + hints.get(str(kinds[name]), []))
            schema["description"] = hint.format(name.replace("_", " "))
    return properties


def _everyday(random: Random) -> SimpleTool:
    entry = random.choice(wording("tools")["everyday"])
    kinds = {random.choice(names.split("|")): kind for names, kind in entry["takes"].items()}
    arguments = {name: any_value(kind, random) for name, kind in kinds.items()}
    said = [("off", "on")[v] if isinstance(v, bool) else spoken(v) for v in arguments.values()]
    request = random.choice(entry["asks"]).format(*said)
    name = random.choice(entry["name"].split("|"))
    described = tool(name, entry["about"], _properties(kinds, random))
    return SimpleTool(described, {request: arguments}, entry["name"])


def _lookup(random: Random) -> SimpleTool:
    entry = random.choice(wording("tools")["lookups"])
    wanted, asks = random.choice(list(entry["asks"].items()))
    key, value = random.choice(entry["takes"].split("|")), any_value(entry["kind"], random)
    name = random.choice(["get_{}", "{}", "find_{}", "{}_lookup", f"{key}_{{}}"]).format(wanted)
    about = random.choice(["Get the {} of a {}", "Look up {} by {}", "Return the {} for a {}."])
    properties = _properties({key: entry["kind"]}, random)
    described = tool(name, about.format(wanted.replace("_", " "), key), properties)
    return SimpleTool(described, {asks.format(value): {key: value}}, wanted)


def _request(name: str, verb: str, noun: str, arguments: dict[str, Any], random: Random) -> str:
    """Shuffle the arguments, or a small model learns to fill them in by position."""
    given = random.sample([(k, spoken(v)) for k, v in arguments.items()], len(arguments))
    if random.random() < 0.5:
        given.sort(reverse=True)
    loose = [(key.replace("_", " "), value) for key, value in given]
    frame: str = random.choice(wording("tools")["requests"])
    return frame.format(
        name=name,
        verb=verb,
        Verb=verb.title(),
        noun=noun,
        pairs=random.choice([" ", " ", ", ", " and "]).join(f"{k}={v}" for k, v in given),
        colons=", ".join(f"{k}: {v}" for k, v in given),
        words=" and ".join(random.choice([f"{k} {v}", f"a {k} of {v}"]) for k, v in loose),
        clauses=" and ".join(f"{k} is {v}" for k, v in loose),
        Sentences=" ".join(f"The {k} is {v}." for k, v in loose),
    )


def _invented(random: Random, *, alike: bool = False) -> SimpleTool:
    """With `alike`, all arguments are numbers. Those are easily swapped, so it has two requests."""
    words = wording("tools")
    verb, noun = random.choice(words["verbs"]), random.choice(words["nouns"])
    name = random.choice(
        [f"{verb}_{noun}"] * 3 + [f"{verb[:4]}_{noun}", f"{noun}_{verb}", verb + noun.title()]
    )
    pool = [(key, kind) for kind, keys in words["arguments"].items() for key in keys]
    if alike:
        pool = [(key, kind) for key, kind in pool if kind in ("number", "integer")]
    count = random.choice([2, 2, 2, 3] if alike else [1, 2, 2, 3])
    kinds: dict[str, Kind] = dict(random.sample(pool, count))
    for key in [key for key, kind in kinds.items() if kind == "word" and random.random() < 0.6]:
        kinds[key] = random.sample(words["values"]["word"], random.randint(2, 4))
    optional = [key for key in list(kinds)[1:] if random.random() < 0.1]
    requests = {}
    for _ in range(1 + alike):
        wanted = [key for key in kinds if key not in optional or random.random() < 0.4]
        arguments = {key: any_value(kinds[key], random) for key in wanted}
        requests[_request(name, verb, noun, arguments, random)] = arguments
    inputs = " and ".join(f"a {key.replace('_', ' ')}" for key in kinds)
    about = random.choice(["{} the {}", "{} a {}.", "{} the {} from {}", ""])
    about = about.format(verb.title(), noun, inputs)
    return SimpleTool(tool(name, about, _properties(kinds, random), optional), requests, noun)


def call_messages(
    called: Tool, request: str, arguments: dict[str, Any], random: Random
) -> list[Message]:
    """A request and its call, sometimes followed by a result and an answer that uses it."""
    if random.random() < 0.2:
        request += f" {random.choice(wording('tools')['nudges'])}"
    messages = [message("user", request), call_message(called["function"]["name"], arguments)]
    if random.random() < 0.12:
        result = random.choice(wording("tools")["results"])
        value = any_value(result["kind"], random)
        messages.append(message("tool", random.choice(result["says"]).format(value=value)))
        messages.append(message("assistant", random.choice(result["answers"]).format(value=value)))
    return messages


def simple_conversations(count: int, random: Random) -> list[Conversation]:
    """`count` tools, offered together, with a conversation for each of their requests."""
    makers: list[Any] = [_everyday, _lookup, _invented, partial(_invented, alike=True)]
    offered: dict[str, SimpleTool] = {}
    while len(offered) < count:
        made = random.choices(makers, [3, 2, 2, 3])[0](random)
        offered[made.purpose] = made
    tools = [made.tool for made in offered.values()]
    return [
        Conversation(call_messages(made.tool, *asked, random), tools)
        for made in offered.values()
        for asked in made.requests.items()
    ]
