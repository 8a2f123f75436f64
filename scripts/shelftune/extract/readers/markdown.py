"""Markdown, with tables, inline HTML, TeX formulas and a YAML header."""

import re
from dataclasses import replace

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from shelftune.extract.book import Book
from shelftune.extract.guard import ink_in_markup
from shelftune.extract.markup.blocks import BLOCKS
from shelftune.extract.markup.html_tree import parse_html
from shelftune.extract.prose.authors import credit
from shelftune.extract.prose.cleaning import clean
from shelftune.extract.readers.html import book_from_html
from shelftune.extract.source import SourceFile
from shelftune.text.encoding import decode

_HEADER = re.compile(r"\A\s*---[ \t]*\n(?=[\w-]+:)(.*?)\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_TITLE = re.compile(r"^title:[ \t]*[\"']?(.*?)[\"']?[ \t]*$", re.MULTILINE)
_AUTHORS = re.compile(r"^authors?:.*(?:\n[ \t-].*)*", re.MULTILINE | re.IGNORECASE)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)((?:\s[^<>]*)?)/?>")
_KNOWN_TAGS = {
    *BLOCKS,
    *("a", "b", "br", "code", "del", "em", "i", "img", "ins", "kbd", "mark", "s", "small", "span"),
    *("strong", "sub", "sup", "tbody", "thead", "tt", "u", "wbr"),
}
_STAND_ALONE = {"br", "hr", "img", "wbr", "p", "li", "td", "th", "tr"}
# Never closed, each of these would hide the rest of the file.
_SWALLOWS = re.compile(r"<(?:!--|(script|style|textarea|title|xmp|plaintext|pre)\b)", re.IGNORECASE)
_TEX = re.compile(
    r"\$\$.{1,2000}?\$\$|\$(?=\S)[^$\n]{1,300}(?<=\S)\$(?!\d)|\\begin\{(\w+\*?)\}.*?\\end\{\1\}"
    # Brackets are also escaped for their own sake, as in \[1\].
    r"|\\\((?:.{0,300}?)\\\)|\\\[(?=(?:(?!\\\]).)*?(?:[=^{]|\\[a-z])).{1,2000}?\\\]",
    re.DOTALL,
)
_PRODUCT = re.compile(r"(?<=[A-Za-z\d)%])\*{1,2}(?=[A-Za-z\d($]|[-.]\d)")
_NOT_TEXT = re.compile(r"!\[[^\]]*\]\([^)]*\)|\]\([^)]*\)|^ *\[[^\]]+\]: .*", re.MULTILINE)
PLAIN_BRACKET = "\ufdd0"
"""Stands for a "<" that opens no tag. Unicode keeps this code for a program's own use."""
DEEPEST = 200


def read(source: SourceFile) -> Book:
    text = clean(decode(source.path.read_bytes()))
    title, author = None, ""
    if header := _HEADER.match(text):
        title, author, text = _TITLE.search(header[1]), _author(header[1]), text[header.end() :]
    parser = MarkdownIt("commonmark", {"maxNesting": DEEPEST}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("escape", "formula", _keep_formula)
    parser.inline.ruler.before("html_inline", "placeholder", _keep_placeholder)
    html = parser.render(_SWALLOWS.sub(_unless_closed, text)).replace(PLAIN_BRACKET, "&lt;")
    went_in = ink_in_markup(_NOT_TEXT.sub("", text))
    book = book_from_html(source, title[1] if title else "", parse_html(html), went_in)
    return replace(book, author=author)


def _author(header: str) -> str:
    """One name, a list, or entries with a `name`. The rest of the header need not be valid YAML."""
    found = _AUTHORS.search(header)
    try:
        (given,) = yaml.load(found[0], yaml.BaseLoader).values() if found else [""]
    except (yaml.YAMLError, AttributeError, ValueError):
        return ""
    entries = given if isinstance(given, list) else [given]
    names = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    return credit(name for name in names if isinstance(name, str))


def _unless_closed(opening: re.Match[str]) -> str:
    closing = re.compile(f"</{opening[1]}" if opening[1] else "-->", re.IGNORECASE)
    closed = closing.search(opening.string, opening.end())
    return opening[0] if closed else PLAIN_BRACKET + opening[0][1:]


def _keep(state: StateInline, silent: bool, found: re.Match[str] | None) -> bool:
    if found:
        if not silent:
            state.pending += found[0]
        state.pos = found.end()
    return found is not None


def _keep_formula(state: StateInline, silent: bool) -> bool:
    """Keep a formula as typed. Markdown would read * and _ as emphasis, and drop backslashes."""
    found = _TEX.match(state.src, state.pos, state.posMax)
    if not found and (found := _PRODUCT.match(state.src, state.pos, state.posMax)):
        stars = [mark for mark in state.delimiters if mark.marker == ord("*")]
        emphasised = sum(mark.open - mark.close for mark in stars) > 0
        # The end of emphasis may fall inside a word, as in **A**pples.
        if emphasised and state.src[state.pos - 1].isalpha() and state.src[found.end()].isalpha():
            return False
    return _keep(state, silent, found)


def _keep_placeholder(state: StateInline, silent: bool) -> bool:
    """Keep angle brackets that are not HTML, as in List<String> or "S<K or S>K"."""
    tag = _TAG.match(state.src, state.pos, state.posMax)
    if tag is None:
        return False
    closes, name, attributes = tag[1], tag[2], tag[3].strip(" /")
    if closes:
        is_html = name.lower() in _KNOWN_TAGS or f"<{name}" in state.src[: state.pos]
    elif f"</{name}>" in state.src[state.pos :]:
        is_html = True
    else:
        is_html = bool(re.search("=[\"']", attributes)) or (
            name.lower() in _STAND_ALONE and (not attributes or "=" in attributes)
        )
    return not is_html and _keep(state, silent, tag)
