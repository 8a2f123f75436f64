"""Gemma 4, which Ollama renders with code of its own, whatever template a model is given.

That code follows the published template, so training renders the base's own template itself.
"""

import json

from shelftune.chat.derivation import Underivable
from shelftune.chat.format import ChatFormat
from shelftune.chat.gemma4 import THOUGHT
from shelftune.chat.messages import message
from shelftune.chat.own_template import OwnTemplate
from shelftune.chat.probes import Difference
from shelftune.models.checkpoint import Checkpoint

EMPTY_THOUGHT = THOUGHT.format("")
_TURNS = [("system", "Be brief."), ("user", "Hi."), ("assistant", "Hello."), ("user", "Well?")]
_AS_OLLAMA_RENDERS = (
    "<bos><|turn>system\n<|think|>\nBe brief.<turn|>\n<|turn>user\nHi.<turn|>\n"
    "<|turn>model\nHello.<turn|>\n<|turn>user\nWell?<turn|>\n<|turn>model\n"
)


def built_in_format(base: Checkpoint, own: OwnTemplate) -> ChatFormat | None:
    if base.config.get("model_type") != "gemma4_text":
        return None
    tokens = "".join(
        f"{{%- set {name} = {json.dumps(text)} -%}}" for name, text in own.tokens.items()
    )
    large = EMPTY_THOUGHT in own.render([message("user", "Hi.")], think=False)
    chat = ChatFormat(
        own.source if own.source.startswith(tokens) else tokens + own.source,
        "{{ .Prompt }}",
        ["<turn|>", "<|tool_response>"],
        ["<turn|>"],
        [EMPTY_THOUGHT if large else ""],
        parser="gemma4",
        renderer="gemma4-large" if large else "gemma4-small",
    )
    rendered = chat.render([message(role, text) for role, text in _TURNS])
    if rendered != _AS_OLLAMA_RENDERS:
        roles = ", ".join(role for role, _ in _TURNS)
        raise Underivable(str(Difference(roles, rendered, _AS_OLLAMA_RENDERS)))
    return chat
