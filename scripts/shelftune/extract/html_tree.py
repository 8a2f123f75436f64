"""HTML or XHTML, however broken, as one tree. No entity is expanded, and nothing is fetched."""

import re

from bs4.dammit import EncodingDetector
from lxml import etree

from shelftune.encoding import decode
from shelftune.extract.formulas import Element

DEEPEST = 500
# A declaration that can be read as ASCII is not in UTF-16.
READ_AS = {"iso-8859-1": "cp1252", "latin1": "cp1252", "us-ascii": "", "ascii": "", "utf-16": ""}

_SELF_CLOSED = re.compile(r"<(?!(?:br|hr|img|meta|link)\b)([a-zA-Z][\w:.-]*)(\s[^<>]*)?/>")
_NAME = re.compile(r"[a-zA-Z][\w:.-]*")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def decode_markup(data: bytes) -> str:
    """By the encoding that it declares. Given bytes, libxml2 would overlook XML's declaration."""
    declared = EncodingDetector.find_declared_encoding(data, is_html=True) or ""
    return decode(data, READ_AS.get(declared, declared))


def parse_html(markup: bytes | str) -> Element:
    text = decode_markup(markup) if isinstance(markup, bytes) else markup
    # To an HTML parser, XHTML's <title/> is an open tag that swallows the book.
    text = _SELF_CLOSED.sub(r"<\1\2></\1>", text)
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, huge_tree=True, target=_Builder())
    return etree.fromstring(text.encode("utf-8", "replace") or b" ", parser)


def _storable(text: str) -> str:
    return _NOT_XML.sub(lambda control: " " * control[0].isspace(), text)


class _Builder:
    """libxml2's own tree stops at the first </html>, and where unclosed tags pile too deep."""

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
