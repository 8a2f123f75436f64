"""Markdown, with tables, inline HTML, TeX formulas and a YAML header."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from shelftune.encoding import decode
from shelftune.extract.book import Book
from shelftune.extract.cleaning import clean
from shelftune.extract.markup import BLOCKS, parse_html, read_page
from shelftune.extract.source import Source

_HEADER = re.compile(r"\A\s*---[ \t]*\n(?=[\w-]+:)(.*?)\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_TITLE = re.compile(r"^title:[ \t]*[\"']?(.*?)[\"']?[ \t]*$", re.MULTILINE)
_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]*)>")
_INLINE_TAGS = {
    *BLOCKS,
    "a",
    "b",
    "br",
    "code",
    "del",
    "em",
    "i",
    "ins",
    "kbd",
    "mark",
    "s",
    "small",
    "span",
    "strong",
    "sub",
    "sup",
    "tbody",
    "thead",
    "tt",
    "u",
}
_TEX = re.compile(r"\$\$.{1,2000}?\$\$|\$(?=\S)[^$\n]{1,300}(?<=\S)\$(?!\d)", re.DOTALL)


def read(source: Source) -> Book:
    text = clean(decode(source.path.read_bytes()))
    title = None
    if header := _HEADER.match(text):
        title, text = _TITLE.search(header[1]), text[header.end() :]
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.inline.ruler.before("escape", "formula", _keep_formula)
    parser.inline.ruler.before("html_inline", "placeholder", _keep_placeholder)
    return Book(title[1] if title else "", blocks=read_page(parse_html(parser.render(text))).blocks)


def _keep_formula(state: StateInline, silent: bool) -> bool:
    """Markdown would take the * and _ of a formula for emphasis, and eat its backslashes."""
    formula = _TEX.match(state.src, state.pos, state.posMax)
    if formula:
        if not silent:
            state.pending += formula[0]
        state.pos = formula.end()
    return formula is not None


def _keep_placeholder(state: StateInline, silent: bool) -> bool:
    """List<String> is no HTML, and a <title> that is only spoken of would swallow the rest."""
    tag = _OPENING_TAG.match(state.src, state.pos, state.posMax)
    if tag is None or tag[1].lower() in _INLINE_TAGS or f"</{tag[1]}>" in state.src:
        return False
    if not silent:
        state.pending += tag[0]
    state.pos = tag.end()
    return True
