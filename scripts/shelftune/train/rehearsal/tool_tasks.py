"""Tool-use rehearsal in natural words: optional arguments, near misses, and no tool that fits."""

import re
from dataclasses import dataclass
from random import Random
from typing import Any

from shelftune.models.chat.messages import Conversation, Tool, message, tool
from shelftune.train.rehearsal.tools import any_value, call_messages, simple_conversations, spoken
from shelftune.train.rehearsal.wording import wording

RANGE = re.compile(r"(\d+)-(\d+) ?(.*)")
SUBJECT = "="
"""In place of an argument's phrasing, it means that the value names the subject itself."""
ACTIONS = "deeds"
"""The data file's key for what a tool does, as against what it computes or looks up."""
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
SIMPLE_SHARE = 0.2
UNFIT_SHARE = 0.9
INVENTED_SHARE = 0.25
"""The share of names that are made up, which teaches the model to copy a name, not recall it."""


def _any(key: str, rng: Random) -> str:
    return str(rng.choice(wording("tool_tasks")[key]))


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    phrasings: list[str]
    required: bool

    def draw(self, rng: Random, kind: str = "") -> tuple[Any, str]:
        """A value, and how a person says it."""
        kind, own = kind or self.kind, wording("tool_tasks")["values"]
        value: Any
        if kind.startswith("list of "):
            drawn = (self.draw(rng, kind[8:])[0] for _ in range(rng.randint(2, 5)))
            value = list(dict.fromkeys(drawn))
            listed = len(value) == 1 or rng.random() < 0.6
            return value, ", ".join(map(spoken, value)) if listed else spoken(value)
        if found := RANGE.fullmatch(kind):
            value = rng.randint(int(found[1]), int(found[2]))
            return value, f"{value} {found[3]}".strip()
        if kind == "money":
            value = rng.randint(2, 95) * rng.choice([10, 100, 1000, 10000])
            return value, rng.choice([f"{value}", f"{value:,}"])
        if kind == "percent":
            value = rng.choice([rng.randint(2, 15), rng.randint(1, 9) + 0.5])
            return value, f"{value}%"
        made = {"flag": True, "year": rng.randint(1950, 2024), "fraction": rng.randint(1, 30) / 100}
        if kind in made:
            value = made[kind]
        elif kind in own or "/" in kind:
            value = rng.choice(own.get(kind) or kind.split("/"))
            if kind in own and value.istitle() and rng.random() < INVENTED_SHARE:
                syllables = wording("unknown")["syllables"]
                value = " ".join("".join(rng.sample(syllables, 2)).title() for _ in value.split())
        else:
            value = any_value(kind, rng)
        return value, spoken(value)

    def schema(self, words: dict[str, str], rng: Random) -> dict[str, Any]:
        example, _ = self.draw(rng)
        fractional = self.kind in ("number", "percent") or (
            " " in self.kind and isinstance(example, int) and rng.random() < 0.3
        )
        schema: dict[str, Any] = {"type": "number" if fractional else TYPES[type(example)]}
        if isinstance(example, list):
            schema["items"] = {"type": TYPES[type(example[0])]}
        measured = RANGE.fullmatch(self.kind)
        if "/" in self.kind and not measured and rng.random() < 0.6:
            schema["enum"] = self.kind.split("/")
        hints = "text_hints" if isinstance(example, str) and rng.random() < 0.4 else "hints"
        name = self.name.replace("_", " ")
        hint = _any("flag_hints" if example is True else hints, rng).format(
            **words, name=name, Name=name.capitalize(), example=example
        )
        if measured and measured[3]:
            hint = f"{hint.rstrip('.')} in {measured[3]}."
        if not self.required and rng.random() < 0.8:
            default = "false" if example is True else spoken(self.draw(rng)[0])
            hint += " " + _any("defaults", rng).format(default)
        return schema | {"description": hint}


@dataclass(frozen=True)
class ToolTask:
    subject: dict[str, Any]
    sort: str
    wanted: str
    of: str
    arguments: list[Argument]

    @classmethod
    def any(cls, rng: Random, subject: dict[str, Any] | None = None) -> "ToolTask":
        subject = subject or rng.choice(wording("tool_tasks")["subjects"])
        sort = next(key for key in ("sums", "facts", ACTIONS) if key in subject)
        takes = list(subject["takes"].items())
        if not subject.get("ordered"):
            others = rng.sample(takes[1:], min(len(takes) - 1, rng.choice([1, 2, 2, 3])))
            takes = [takes[0], *sorted(others, key=takes.index)]
        needed = rng.randint(1, len(takes)) if rng.random() < 0.5 else max(2, len(takes) - 1)
        needed = 3 if subject.get("ordered") else needed
        spelling = rng.randrange(4)
        arguments = []
        for place, (names, spec) in enumerate(takes):
            kind, _, phrasings = spec.partition("; ")
            spellings = names.split("|")
            name = spellings[spelling % len(spellings)]
            arguments.append(
                Argument(name, kind, phrasings.split("|"), place < needed and kind != "flag")
            )
        if rng.random() < 0.25:
            name, kind = rng.choice(list(wording("tool_tasks")["unasked"].items()))
            if name not in [argument.name for argument in arguments]:
                arguments.append(Argument(name, kind, [], False))
        of = rng.choice(subject.get("of", "").split("|"))
        return cls(subject, sort, rng.choice(subject[sort]), of, arguments)

    @property
    def _words(self) -> dict[str, str]:
        noun = (self.of or self.wanted).split()[-1]
        action = {"deed": self.wanted, "Deed": self.wanted.capitalize()}
        return {"wanted": self.wanted, "of": self.of, "noun": noun} | action

    def tool(self, rng: Random) -> Tool:
        words, parts = self._words, [w for w in self.wanted.split() if w not in ("a", "an")]
        is_action = self.sort == ACTIONS
        verb = parts.pop(0) if is_action else rng.choice(wording("tool_tasks")["verbs"][self.sort])
        name = _any("deed_names" if is_action else "names", rng).format(
            verb=verb, wanted="_".join(parts), noun=words["noun"], area=_any("areas", rng)
        )
        inputs = " and ".join(a.name.replace("_", " ") for a in self.arguments[:2])
        about = rng.choice(wording("tool_tasks")["descriptions"][self.sort])
        properties = {argument.name: argument.schema(words, rng) for argument in self.arguments}
        optional = [argument.name for argument in self.arguments if not argument.required]
        return tool(name, about.format(**words, inputs=inputs), properties, optional)

    def request(self, rng: Random) -> tuple[str, dict[str, Any]]:
        given = [a for a in self.arguments if a.required or (a.phrasings and rng.random() < 0.4)]
        if not self.subject.get("ordered") and rng.random() < 0.4:
            rng.shuffle(given)
        words, values, details = self._words, {}, []
        for argument in given:
            values[argument.name], said = argument.draw(rng)
            phrasing = rng.choice(argument.phrasings) or _any("by_name", rng)
            if phrasing == SUBJECT:
                quoted = argument.kind in ("title", "phrase") and rng.random() < 0.6
                said = f"'{said}'" if quoted else said
                words["of"] = f"the {words['noun']} {said}" if rng.random() < 0.2 else said
            else:
                details.append(phrasing.format(said, name=argument.name.replace("_", " ")))
        if len(details) > 1 and details[-1].startswith(("with", "if", "whose", "who ", "given")):
            details[-1] = "and " + re.sub(r"^(with|if|given) ", "", details[-1])
        frame = rng.choice(wording("tool_tasks")["requests"][self.sort])
        asked = frame.format(**words, details=" ".join(details))
        return re.sub(r" +([,.:?]|$)", r"\1", asked), values


def tool_conversations(count: int, rng: Random) -> list[Conversation]:
    """`count` tools, offered together, with requests that need one, and often one that none fits.

    The conversations share their opening, so it is computed once.
    """
    if rng.random() < SIMPLE_SHARE:
        return simple_conversations(count, rng)
    tasks = {(first := ToolTask.any(rng)).wanted: first}
    while len(tasks) <= count:
        task = ToolTask.any(rng, first.subject if rng.random() < 0.25 else None)
        tasks.setdefault(task.wanted, task)
    *offered, unfit = tasks.values()
    tools = [task.tool(rng) for task in offered]
    turns = [
        call_messages(described, *task.request(rng), rng)
        for task, described in zip(offered, tools, strict=True)
        for _ in range(1 if count > 1 else 2)
    ]
    # Two actions on one subject are often the same action in other words.
    alike = unfit.sort == ACTIONS and any(unfit.subject is task.subject for task in offered)
    if not alike and rng.random() < UNFIT_SHARE:
        asked, _ = unfit.request(rng)
        turns.append([message("user", asked), message("assistant", _any("declines", rng))])
    return [Conversation(messages, tools) for messages in turns]
