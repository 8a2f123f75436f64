"""Parsing HTML or XHTML, however broken. No entity is expanded, and nothing is fetched."""

import re
from collections.abc import Callable

from bs4.dammit import EncodingDetector, UnicodeDammit
from lxml import etree

from shelftune.extract.markup.formulas import Element
from shelftune.text.encoding import decode

Load = Callable[[str], bytes]
"""Gives the content of a file that a page links to, or nothing if the book lacks it."""

DEEPEST = 500

_SELF_CLOSED = re.compile(r"<(?!(?:br|hr|img|meta|link)\b)([a-zA-Z][\w:.-]*)(\s[^<>]*)?/>")
_NAME = re.compile(r"[a-zA-Z][\w:.-]*")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def decode_markup(data: bytes) -> str:
    """Decode HTML. A page that declares a legacy encoding is believed, unless it is valid UTF-8."""
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    if declared is None or re.search("utf|ascii", declared):
        return decode(data)
    page = UnicodeDammit(data, user_encodings=["utf-8"], smart_quotes_to="xml", is_html=True)
    return page.unicode_markup or ""


def parse_html(text: str) -> Element:
    # To an HTML parser, XHTML's <title/> is an open tag that swallows the book.
    text = _SELF_CLOSED.sub(r"<\1\2></\1>", text)
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, huge_tree=True, target=_Builder())
    return etree.fromstring(text.encode("utf-8", "replace") or b" ", parser)


def _storable(text: str) -> str:
    return _NOT_XML.sub(lambda control: " " * control[0].isspace(), text)


class _Builder:
    """Builds the tree, because libxml2's stops at the first </html> or at deep nesting."""

    def __init__(self) -> None:
        self._tree = etree.TreeBuilder(parser=etree.HTMLParser())
        self._tree.start("html", {})
        self._open: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "html":
            return
        if len(self._open) >= DEEPEST:
            self._unwind(1)
        self._open.append(tag if _NAME.fullmatch(tag) else "span")
        valid = {name: _storable(v) for name, v in attributes.items() if _NAME.fullmatch(name)}
        self._tree.start(self._open[-1], valid)

    def end(self, tag: str) -> None:
        if self._open and tag != "html":
            self._tree.end(self._open.pop())

    def data(self, text: str) -> None:
        self._tree.data(_storable(text))

    def close(self) -> Element:
        self._unwind(0)
        self._tree.end("html")
        return self._tree.close()

    def _unwind(self, depth: int) -> None:
        while len(self._open) > depth:
            self._tree.end(self._open.pop())
