"""The title and author in an OPF file: the one inside an EPUB, or Calibre's beside a book."""

import re

from lxml import etree

from shelftune.extract.markup.formulas import Element
from shelftune.extract.prose.authors import credit
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.titles import NO_TITLE
from shelftune.text.encoding import decode

_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")


def title_and_author(opf: bytes) -> tuple[str, str]:
    """Either is empty if the file lacks it, or has only a placeholder such as "Unknown"."""
    text = _BARE_AMPERSAND.sub("&amp;", _DECLARATION.sub("", decode(opf)))
    parser = etree.XMLParser(resolve_entities=False, no_network=True, recover=True)
    root = etree.fromstring(text.strip().encode() or b"<package/>", parser)
    if root is None or "metadata>" not in text:  # Cut short, it may end in half a name.
        return "", ""
    title = next(map(_text, _named(root, "title")), "")
    authors = [_text(each) for each in _named(root, "creator") if _is_author(each, root)]
    return "" if NO_TITLE.fullmatch(title) else title, credit(authors)


def _named(root: Element, name: str) -> list[Element]:
    """Elements by name, in any letter case, with or without a declared prefix."""
    return [e for e in root.iter("{*}*") if re.split("[}:]", e.tag)[-1].lower() == name]


def _text(element: Element) -> str:
    return one_line("".join(element.itertext()))


def _is_author(creator: Element, root: Element) -> bool:
    """False for a translator or an illustrator. EPUB 2 has the role in an attribute, 3 apart."""
    roles = [role for name, role in creator.items() if name.endswith("role") and role]
    roles += [
        _text(meta)
        for meta in _named(root, "meta")
        if (meta.get("property"), meta.get("refines")) == ("role", f"#{creator.get('id')}")
    ]
    return not roles or not {"aut", "author", "cre"}.isdisjoint(map(str.lower, roles))
