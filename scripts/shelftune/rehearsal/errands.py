"""Tool-use rehearsal in natural words: optional arguments, near misses, and no tool that fits."""

import re
from dataclasses import dataclass
from random import Random
from typing import Any

from shelftune.chat.messages import Conversation, Tool, message, tool
from shelftune.rehearsal.tools import any_value, call_messages, plain_errands, spoken
from shelftune.rehearsal.wording import wording

RANGE = re.compile(r"(\d+)-(\d+) ?(.*)")
SUBJECT = "="
"""As a way to say an argument: its value stands for the subject itself."""
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
PLAIN_SHARE = 0.2
UNFIT_SHARE = 0.9
INVENTED_SHARE = 0.25
"""Of names. One that was never seen before can only be copied."""


def _any(key: str, rng: Random) -> str:
    return str(rng.choice(wording("errands")[key]))


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    ways: list[str]
    required: bool

    def draw(self, rng: Random, kind: str = "") -> tuple[Any, str]:
        """A value, and how a person says it."""
        kind, own = kind or self.kind, wording("errands")["values"]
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
class Errand:
    subject: dict[str, Any]
    sort: str
    wanted: str
    of: str
    arguments: list[Argument]

    @classmethod
    def any(cls, rng: Random, subject: dict[str, Any] | None = None) -> "Errand":
        subject = subject or rng.choice(wording("errands")["subjects"])
        sort = next(key for key in ("sums", "facts", "deeds") if key in subject)
        takes = list(subject["takes"].items())
        if not subject.get("ordered"):
            others = rng.sample(takes[1:], min(len(takes) - 1, rng.choice([1, 2, 2, 3])))
            takes = [takes[0], *sorted(others, key=takes.index)]
        needed = rng.randint(1, len(takes)) if rng.random() < 0.5 else max(2, len(takes) - 1)
        needed = 3 if subject.get("ordered") else needed
        spelling = rng.randrange(4)
        arguments = []
        for place, (names, spec) in enumerate(takes):
            kind, _, ways = spec.partition("; ")
            spellings = names.split("|")
            name = spellings[spelling % len(spellings)]
            arguments.append(
                Argument(name, kind, ways.split("|"), place < needed and kind != "flag")
            )
        if rng.random() < 0.25:
            name, kind = rng.choice(list(wording("errands")["unasked"].items()))
            if name not in [argument.name for argument in arguments]:
                arguments.append(Argument(name, kind, [], False))
        of = rng.choice(subject.get("of", "").split("|"))
        return cls(subject, sort, rng.choice(subject[sort]), of, arguments)

    @property
    def _words(self) -> dict[str, str]:
        noun = (self.of or self.wanted).split()[-1]
        deed = {"deed": self.wanted, "Deed": self.wanted.capitalize()}
        return {"wanted": self.wanted, "of": self.of, "noun": noun} | deed

    def tool(self, rng: Random) -> Tool:
        words, parts = self._words, [w for w in self.wanted.split() if w not in ("a", "an")]
        is_deed = self.sort == "deeds"
        verb = parts.pop(0) if is_deed else rng.choice(wording("errands")["verbs"][self.sort])
        name = _any("deed_names" if is_deed else "names", rng).format(
            verb=verb, wanted="_".join(parts), noun=words["noun"], area=_any("areas", rng)
        )
        inputs = " and ".join(a.name.replace("_", " ") for a in self.arguments[:2])
        about = rng.choice(wording("errands")["descriptions"][self.sort])
        properties = {argument.name: argument.schema(words, rng) for argument in self.arguments}
        optional = [argument.name for argument in self.arguments if not argument.required]
        return tool(name, about.format(**words, inputs=inputs), properties, optional)

    def request(self, rng: Random) -> tuple[str, dict[str, Any]]:
        given = [a for a in self.arguments if a.required or (a.ways and rng.random() < 0.4)]
        if not self.subject.get("ordered") and rng.random() < 0.4:
            rng.shuffle(given)
        words, values, details = self._words, {}, []
        for argument in given:
            values[argument.name], said = argument.draw(rng)
            way = rng.choice(argument.ways) or _any("by_name", rng)
            if way == SUBJECT:
                quoted = argument.kind in ("title", "phrase") and rng.random() < 0.6
                said = f"'{said}'" if quoted else said
                words["of"] = f"the {words['noun']} {said}" if rng.random() < 0.2 else said
            else:
                details.append(way.format(said, name=argument.name.replace("_", " ")))
        if len(details) > 1 and details[-1].startswith(("with", "if", "whose", "who ", "given")):
            details[-1] = "and " + re.sub(r"^(with|if|given) ", "", details[-1])
        frame = rng.choice(wording("errands")["requests"][self.sort])
        asked = frame.format(**words, details=" ".join(details))
        return re.sub(r" +([,.:?]|$)", r"\1", asked), values


def errand_conversations(count: int, rng: Random) -> list[Conversation]:
    """So many tools, offered together, with requests that need one, and often one that none fits.

    The conversations share their opening, so it is computed once.
    """
    if rng.random() < PLAIN_SHARE:
        plain = plain_errands(count, rng)
        tools = [errand.tool for errand in plain]
        return [
            Conversation(call_messages(errand.tool["function"]["name"], *asked, rng), tools)
            for errand in plain
            for asked in errand.requests.items()
        ]
    errands = {(first := Errand.any(rng)).wanted: first}
    while len(errands) <= count:
        errand = Errand.any(rng, first.subject if rng.random() < 0.25 else None)
        errands.setdefault(errand.wanted, errand)
    *offered, unfit = errands.values()
    tools = [errand.tool(rng) for errand in offered]
    turns = [
        call_messages(described["function"]["name"], *errand.request(rng), rng)
        for errand, described in zip(offered, tools, strict=True)
        for _ in range(1 if count > 1 else 2)
    ]
    # Two deeds on one subject are often the same deed in other words.
    alike = unfit.sort == "deeds" and any(unfit.subject is errand.subject for errand in offered)
    if not alike and rng.random() < UNFIT_SHARE:
        asked, _ = unfit.request(rng)
        turns.append([message("user", asked), message("assistant", _any("declines", rng))])
    return [Conversation(messages, tools) for messages in turns]
