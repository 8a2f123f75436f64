"""Choosing a base's chat format, and generating its Jinja and Go templates.

The files in templates/ are themselves Jinja, with delimiters that neither output language uses.
Fixed text goes in as JSON strings, which both Go and Jinja can read.
"""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shelftune.errors import UserError
from shelftune.models.chat.derivation import Derivation
from shelftune.models.chat.format import FILE, ChatFormat
from shelftune.models.chat.gemma4 import gemma4_format
from shelftune.models.chat.jinja import TemplateRefusal
from shelftune.models.chat.own_template import OwnTemplate, UnsupportedTemplate
from shelftune.models.chat.probes import first_difference
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import read_data

_GENERATOR = Environment(
    *("[%", "%]", "[=", "=]", "[#", "#]"),
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=StrictUndefined,
    trim_blocks=True,
)
_GENERATOR.filters |= {"quoted": json.dumps, "literal": partial(json.dumps, ensure_ascii=False)}


def formats() -> dict[str, dict[str, Any]]:
    return dict(read_data(__file__, "formats.yaml"))


def _generate(row: dict[str, Any]) -> ChatFormat:
    jinja, go = (
        _GENERATOR.get_template(f"{row['template']}.{language}").render(row).strip()
        for language in ("jinja", "gotmpl")
    )
    return ChatFormat(jinja, go, row["ends"], row["stops"], row.get("skips", []))


def compose(name: str) -> ChatFormat:
    """The hand-written format of this name."""
    return _generate(formats()[name])


def _hand_written(base: Checkpoint, own: OwnTemplate) -> ChatFormat | None:
    for name, row in formats().items():
        mentioned = not own.source or row.get("mentions", "") in own.source
        shaped = row.get("config", {}).items() <= base.config.items()
        if own.added.keys() >= set(row["needs"]) and shaped and mentioned:
            return compose(name)
    return None


def _fallback(base: Checkpoint, own: OwnTemplate) -> ChatFormat:
    """ChatML for a tokenizer without ChatML's tokens: the base's EOS token ends a turn."""
    end = own.tokens.get("eos_token")
    if end not in own.added:
        raise UserError(
            f"{base.name} has no chat template and no EOS token, so nothing could end an answer. "
            "Set `base.model` to an instruction-tuned model."
        )
    return _generate(formats()["chatml"] | {"ends": [end], "stops": [end, "<|im_start|>"]})


def _derived(own: OwnTemplate) -> ChatFormat:
    marks = Derivation(own).marks()
    chat = _generate(marks | {"template": "derived"})
    if difference := first_difference(own, chat, tools=True):
        raise UnsupportedTemplate(difference)
    if marks["calls"].argument:  # Ollama needs one of its built-in parsers for <parameter> tags.
        return replace(chat, parser="qwen3.5" if chat.skips else "qwen3-coder")
    return chat


def format_for(base: Checkpoint) -> ChatFormat:
    if (base.folder / FILE).exists():  # The base is a model that shelftune trained in full.
        return ChatFormat.load(base.folder)
    own = OwnTemplate(base)
    listed = _hand_written(base, own)
    if not own.source:
        return listed or _fallback(base, own)
    try:
        if base.family.has_ollama_renderer:
            return ChatFormat(**gemma4_format(own))
        if listed and own.source.endswith(listed.jinja):  # The base is a GGUF from shelftune.
            return listed
        if not listed or base.family.knows_hermes_tools:
            return _derived(own)
        return _derived(own) if first_difference(own, listed, tools=own.has_tools) else listed
    except (TemplateRefusal, UnsupportedTemplate) as error:
        cause = "It fails: " if isinstance(error, TemplateRefusal) else ""
        raise UserError(
            f"shelftune cannot translate the chat template of {base.name} for Ollama, so the model "
            f"would be trained and served in the wrong format.\n{cause}{error}\n"
            "Choose another base, or name a copy of this one with a simpler chat_template.jinja."
        ) from error
