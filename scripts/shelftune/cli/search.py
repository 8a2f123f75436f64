"""`shelftune search`: the passages that fit a query, with their citations."""

import json as json_text
import shutil
import textwrap
from collections.abc import Sequence

from shelftune.config.layers import load_config
from shelftune.runtime.progress import say
from shelftune.search.prompt import excerpt
from shelftune.search.ranking import Library
from shelftune.search.source import CONTROLS

SHOWN_CHARS = 500
NOTHING_FITS = "Nothing in the books fits. Try other words, or lower `search.min_score`."


def search(query: Sequence[str], json: bool, count: int, book: Sequence[str]) -> None:
    library = Library(load_config({}).search)
    scope = library.look_up(" ".join(query), books=book, count=count)
    sources = scope.sources(count or library.settings.sources)
    if json:
        print(json_text.dumps([source.as_json() for source in sources], ensure_ascii=False))
        return
    if not sources:
        say(scope.reply or NOTHING_FITS)
    width = min(shutil.get_terminal_size().columns, 100)
    for number, source in enumerate(sources, 1):
        lines = excerpt(source.text, source.span, SHOWN_CHARS).splitlines()
        if source.column_names and source.column_names not in lines:
            lines.insert(0, source.column_names)
        text = "\n".join(textwrap.fill(line, width - 3) for line in lines)
        print(CONTROLS.sub("", f"{number}. {source.citation}\n{textwrap.indent(text, '   ')}\n"))
