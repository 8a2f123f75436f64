"""Rendering a template into one self-contained HTML file."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from shelftune.report.books import troubles
from shelftune.report.passages import book_cell
from shelftune.runtime.files import replacing
from shelftune.runtime.progress import counted, duration

HERE = Path(__file__).parent
SCRIPTS = ("shelf.js", "server.js", "books.js", "passages.js", "main.js")


def _asset(name: str) -> str:
    return (HERE / "assets" / name).read_text("utf-8")


def highlighted(text: str, phrases: Sequence[str]) -> Markup:
    """The text, escaped, with each of the phrases marked."""
    longest_first = sorted(filter(None, phrases), key=len, reverse=True)
    if not longest_first:
        return escape(text)
    pattern = rf"(?<!\w)({'|'.join(map(re.escape, longest_first))})(?!\w)"
    parts = re.split(pattern, text, flags=re.IGNORECASE)
    return Markup().join(
        Markup("<mark>{}</mark>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def render(template: str, **context: Any) -> Iterator[str]:
    environment = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "book_cell": book_cell,
        "counted": counted,
        "counts": Counter,
        "duration": duration,
        "highlighted": highlighted,
        "number": "{:,}".format,
        "percent": "{:.0%}".format,
        "troubles": troubles,
    }
    script = "\n".join(map(_asset, SCRIPTS))
    return environment.get_template(f"{template}.html").generate(
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **context,
    )


def write_page(path: Path, template: str, **context: Any) -> None:
    # A file name may hold bytes that are not UTF-8.
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.writelines(render(template, **context))
