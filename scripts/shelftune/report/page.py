"""Rendering a template into one self-contained HTML file."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from shelftune.report.passages import book_cell
from shelftune.runtime.progress import counted, duration

HERE = Path(__file__).parent


def _sha256(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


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


def render(template: str, *folders: Path, editable: bool = False, **context: Any) -> str:
    """Templates, scripts and styles are looked for in this package, and then in `folders`."""
    loader = FileSystemLoader([HERE / "templates", HERE / "assets", *folders])
    environment = Environment(
        loader=loader,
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
        "sha256": _sha256,
    }

    def inline(*names: str) -> Markup:
        return Markup("\n".join(loader.get_source(environment, name)[0] for name in names))

    html = environment.get_template(f"{template}.html").render(
        context, inline=inline, editable=editable
    )
    return html.encode(errors="replace").decode()  # A file name may hold bytes that are not UTF-8.
