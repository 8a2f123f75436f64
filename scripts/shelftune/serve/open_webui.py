"""Recognising Open WebUI's requests, and writing the events that it shows. Checked with 0.12.4.

No header or field names this client, so it is known by its prompts and its built-in tools.
"""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from shelftune.search.prompt import place
from shelftune.search.request import ServedModel
from shelftune.search.source import Source

CONTEXT = 16384
TASK_TOKENS = 512
"""A title or a few tags. The user's next turn waits for them."""
_TOOLS = {"query_knowledge_bases", "search_chats", "search_notes", "calculate_timestamp"}
_TASK = re.compile(
    r"\A### Task:.*\b(?:chat|conversation) history|^<chat_history>$", re.I | re.M | re.S
)
_ATTACHED = re.compile(r"<context>\s*<source id=")
# Prices would be read as a formula, and an image would be fetched.
_MARKUP = re.compile(r"(?P<code>^```.*?^```|`[^`\n]+`)|[$*~<]|!(?=\[)", re.M | re.S)


def is_task(prompt: str) -> bool:
    """Whether it asks for a title, tags, follow-ups or search queries, in the user's name."""
    return bool(_TASK.search(prompt)) and not has_own_sources(prompt)


def has_own_sources(prompt: str) -> bool:
    """Whether it has put an attached file in the prompt, under numbers that ours would repeat."""
    return bool(_ATTACHED.search(prompt))


def are_its_tools(names: Iterable[str]) -> bool:
    return len(_TOOLS.intersection(names)) > 1


def context_for(model: ServedModel) -> int:
    """Room for its tools, the passages and a few turns, with more for a model that always thinks.

    It asks for a chat's title first. A context that only fitted that would load the model twice.
    """
    return max(model.own_context, CONTEXT + 2 * model.reply_tokens(answer=0))


def status(line: str) -> dict[str, Any]:
    """A line above the reply."""
    return {"type": "status", "data": {"description": line, "done": True}}


def citation(number: int, source: Source, site: str) -> dict[str, Any]:
    """The source that the mark [number] opens. With our `site`, its title links to the PDF."""
    about = {"name": place(source)}
    if site and source.pages:
        about["url"] = f"{site}pdfs/{quote(source.path)}#page={source.pages[0]}"
    text = f"> {' '.join(source.quote.split())}\n\n{source.text}"
    text = _MARKUP.sub(lambda found: found["code"] or f"\\{found[0]}", text)
    # Sources with one id are merged, which would shift the numbers of the rest.
    metadata = {"source": f"{number}. {source.path}"}
    return {"type": "source", "data": {"source": about, "document": [text], "metadata": [metadata]}}
