"""Reading the Modelfile that Ollama shows for a model."""

import re
from collections.abc import Mapping
from typing import Any

SAMPLING_KEYS = ("temperature", "top_p", "top_k", "min_p", "repeat_penalty", "presence_penalty")
_TEMPLATE = re.compile(r'^TEMPLATE (?:"""(.*?)"""|"([^"]*)"|([^\n]*))$', re.MULTILINE | re.DOTALL)


def argument(shown: Mapping[str, Any], command: str) -> str | None:
    """The argument of a one-line command such as FROM, where that first occurs."""
    outside_texts = "".join(shown.get("modelfile", "").split('"""')[::2])
    found = re.search(rf"^{command} (.+)$", outside_texts, re.MULTILINE)
    return found[1] if found else None


def serves_jinja(shown: Mapping[str, Any]) -> bool:
    """From Ollama 0.30, `template` is the GGUF's own if the server prefers that to the Go one."""
    return bool(re.search(r"\{%[-+]?\s*(for|if|set|macro)\b", shown.get("template", "")))


def go_template(shown: Mapping[str, Any]) -> str:
    found = _TEMPLATE.search(shown.get("modelfile", "")) if serves_jinja(shown) else None
    return "".join(found.groups("")) if found else str(shown.get("template", ""))


def contents(shown: Mapping[str, Any]) -> list[object]:
    """What makes a version of a model: its weights, prompts and parameters.

    Sampling is left out, so that new defaults neither end a rollback nor displace the last version.
    """
    lines = [argument(shown, command) for command in ("FROM", "RENDERER", "PARSER")]
    listed = shown.get("parameters", "").splitlines()
    parameters = sorted(line for line in listed if line.partition(" ")[0] not in SAMPLING_KEYS)
    return [lines, go_template(shown), shown.get("system"), parameters]
