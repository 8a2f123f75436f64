"""Choosing a base's chat format, and composing its two templates.

A row of formats.yaml is used if it renders what the base's own template does. Otherwise the format
is derived from that template, and held to it in the same way.

A template is composed once, by Jinja with delimiters that neither template language uses. A mark
goes in as a JSON string, which Go and Jinja both read.
"""

import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shelftune.chat.derivation import Derivation, Underivable
from shelftune.chat.format import ChatFormat
from shelftune.chat.jinja import TemplateRefusal
from shelftune.chat.own_template import OwnTemplate
from shelftune.chat.probes import first_difference
from shelftune.chat.renderers import built_in_format
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint

HERE = Path(__file__).parent


@cache
def formats() -> dict[str, dict[str, Any]]:
    return dict(yaml.safe_load((HERE / "formats.yaml").read_text("utf-8")))


@cache
def _composer() -> Environment:
    composer = Environment(
        *("[%", "%]", "[=", "=]", "[#", "#]"),
        loader=FileSystemLoader(HERE / "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    composer.filters["quoted"] = json.dumps
    composer.filters["literal"] = partial(json.dumps, ensure_ascii=False)
    return composer


def _composed(row: dict[str, Any]) -> ChatFormat:
    jinja, go = (
        _composer().get_template(f"{row['turns']}.{language}").render(row).strip()
        for language in ("jinja", "gotmpl")
    )
    return ChatFormat(jinja, go, row["ends"], row["stops"], row["skips"])


def compose(name: str) -> ChatFormat:
    return _composed({"turns": "turns", "tools": "terse", "skips": []} | formats()[name])


def _listed_name(base: Checkpoint, own: OwnTemplate) -> str | None:
    kind = base.config.get("model_type")
    for name, row in formats().items():
        mentioned = not own.source or row.get("mentions", "") in own.source
        shaped = kind in row.get("types", [kind]) and all(
            base.config.get(key) == value for key, value in row.get("config", {}).items()
        )
        if own.added.keys() >= set(row["needs"]) and shaped and mentioned:
            return name
    return None


def _matching(name: str, own: OwnTemplate) -> ChatFormat | None:
    chat = compose(name)
    if own.source.endswith(chat.jinja):  # The base is a model that shelftune made.
        return chat
    return None if first_difference(own, chat, tools=own.has_tools) else chat


def _derived(own: OwnTemplate) -> ChatFormat:
    marks = Derivation(own).marks()
    chat = _composed(marks | {"turns": "derived"})
    if difference := first_difference(own, chat, tools=True):
        raise Underivable(str(difference))
    if marks["calls"].argument:  # Ollama reads those calls only with a parser of its own.
        return replace(chat, parser="qwen3.5" if chat.skips else "qwen3-coder")
    return chat


def format_for(base: Checkpoint) -> ChatFormat:
    own = OwnTemplate(base)
    name = _listed_name(base, own)
    try:
        if own.source and not own.is_blank:
            listed = _matching(name, own) if name else None
            return built_in_format(base, own) or listed or _derived(own)
    except (TemplateRefusal, Underivable) as error:
        cause = "It fails: " if isinstance(error, TemplateRefusal) else ""
        raise UserError(
            f"{base.name} has a chat template that Ollama cannot be made to follow, so the model "
            f"would be trained and served in a format that is not its own.\n{cause}{error}\n"
            "Choose another base, or name a copy of this one with a plainer chat_template.jinja."
        ) from error
    if name:
        return compose(name)
    raise UserError(
        f"{base.name} has no chat template, and lacks the tokens of every chat format that "
        f"shelftune knows ({', '.join(formats())}). Set `base.model` to an instruction-tuned model."
    )
