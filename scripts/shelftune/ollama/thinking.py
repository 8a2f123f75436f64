"""Ollama's `think` setting. Rows are trained without thinking, so it is off unless asked for."""

import re
from collections.abc import Mapping
from typing import Any

Think = bool | str
"""Off, on, or a level such as "low"."""

THINKING_TOKENS = 2048
"""Extra tokens for a model that thinks before it answers."""
GPT_OSS = re.compile("gpt[-_]?oss", re.IGNORECASE)


def can_think(shown: Mapping[str, Any]) -> bool:
    return "thinking" in shown.get("capabilities", [])


def least_thinking(shown: Mapping[str, Any]) -> Think:
    """gpt-oss cannot be told not to think, and takes false as its default, which is medium."""
    architecture = (shown.get("model_info") or {}).get("general.architecture", "")
    return "low" if can_think(shown) and GPT_OSS.search(architecture) else False
