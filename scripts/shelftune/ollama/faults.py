"""The errors that Ollama reports when a model's own reply is at fault, and not the server."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

BARE_EOF = "EOF"
"""Qwen3.5's parser says only this of a call without a function. A dead runner's EOF has more."""


@dataclass(frozen=True)
class Fault:
    pattern: str
    plain: str
    """What the model did, to follow its name in a message."""
    advice: str


MALFORMED_CALL = Fault(
    rf"^(error parsing tool call|XML syntax error|expected element type|{BARE_EOF}$"
    r"|failed to parse (JSON|XML)|empty function name)",
    "wrote a tool call that Ollama could not parse",
    "Ask again, or reword the request.",
)
REPEATS = Fault(
    "token repeat limit",
    "kept repeating itself, so Ollama cut its reply off",
    "Ask again, or reword the request.",
)
NO_TOOLS = Fault("does not support tools", "does not support tools", "Ask it without them.")


def reason_of(body: str) -> str:
    """The message in an error's body, in Ollama's shape or OpenAI's, or else the body itself."""
    with suppress(ValueError, LookupError, TypeError):
        error = json.loads(body)["error"]
        body = str(error["message"] if isinstance(error, dict) else error)
    return body.strip()[:500]


def fault_of(reason: str) -> Fault | None:
    """The model's fault that a chat's error reports. None means that the server is at fault."""
    faults = (MALFORMED_CALL, REPEATS, NO_TOOLS)
    return next((fault for fault in faults if re.search(fault.pattern, reason)), None)
