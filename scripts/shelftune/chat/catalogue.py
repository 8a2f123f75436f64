"""Choosing a base's chat format from formats.yaml, and composing its two templates.

A template is composed once, by Jinja with delimiters that neither template language uses. A mark
goes in as a JSON string, which Go and Jinja both read.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shelftune.chat.format import ChatFormat
from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint

HERE = Path(__file__).parent


@cache
def formats() -> dict[str, dict[str, Any]]:
    return dict(yaml.safe_load((HERE / "formats.yaml").read_text("utf-8")))


def compose(name: str) -> ChatFormat:
    row: dict[str, Any] = {"turns": "turns", "tools": "terse", "skips": []} | formats()[name]
    composer = Environment(
        *("[%", "%]", "[=", "=]", "[#", "#]"),
        loader=FileSystemLoader(HERE / "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    composer.filters["quoted"] = json.dumps
    jinja, go = (
        composer.get_template(f"{row['turns']}.{language}").render(row).strip()
        for language in ("jinja", "gotmpl")
    )
    return ChatFormat(jinja, go, row["ends"], row["stops"], row["skips"])


def format_for(base: Checkpoint) -> ChatFormat:
    added = {token["content"] for token in base.settings("tokenizer.json")["added_tokens"]}
    kind, own = base.config.get("model_type"), base.chat_template
    for name, row in formats().items():
        mentioned = not own or row.get("mentions", "") in own
        shaped = kind in row.get("types", [kind]) and all(
            base.config.get(key) == value for key, value in row.get("config", {}).items()
        )
        if added >= set(row["needs"]) and shaped and mentioned:
            return compose(name)
    raise UserError(
        f"{base.name} lacks the tokens of every chat format that shelftune knows "
        f"({', '.join(formats())}). Set `base.model` to an instruction-tuned model."
    )
