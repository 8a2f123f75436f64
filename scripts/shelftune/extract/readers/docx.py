"""Word documents, which Mammoth turns into HTML by their styles."""

import io
import re
import zipfile

import mammoth
from lxml import etree

from shelftune.extract.book import Book
from shelftune.extract.guard import ink
from shelftune.extract.markup.formulas import Element, word_formula
from shelftune.extract.markup.html_tree import parse_html
from shelftune.extract.markup.word_numbers import LABEL_EDGE, WORD, write_numbers
from shelftune.extract.prose.authors import checked_author
from shelftune.extract.prose.cleaning import one_line, symbol
from shelftune.extract.prose.titles import with_guessed_headings
from shelftune.extract.readers.archive import Archive
from shelftune.extract.readers.html import book_from_html
from shelftune.extract.source import SourceFile

MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name^='toc '] => nav[role='doc-toc'] > p:fresh
"""

_XML = re.compile(r".*\.(xml|rels)")
_SPACES = {"w": WORD[1:-1]}
# A text box is stored twice, for old programs and for new.
_SHOWN = "//w:t[not(ancestor::*[local-name()='Fallback'])]/text()"
_UNSEEN_RUNS = (
    "//w:r[w:rPr/*[self::w:vanish or self::w:dstrike][not(@w:val='0' or @w:val='false')]]"
)
_SYMBOLS = "//w:r[w:rPr/w:rFonts/@w:ascii='Symbol']/w:t"


def read(source: SourceFile) -> Book:
    with Archive(source) as archive:
        names = archive.namelist()
        found = {name: _parse(archive.load(name)) for name in names if _XML.fullmatch(name)}
        parts = {name: part for name, part in found.items() if part is not None}
        bodies = [part for part in parts.values() if part.tag == f"{WORD}document"]
        if "word/numbering.xml" in parts:
            for body in bodies:
                write_numbers(body, parts["word/numbering.xml"], parts.get("word/styles.xml"))
        root = _as_html(parts, media=set(names) - set(found))
        shown = "".join(text for body in bodies for text in body.xpath(_SHOWN, namespaces=_SPACES))
        core = parts.get("docProps/core.xml")
        title = "" if core is None else one_line(core.findtext("{*}title") or "")
        book = book_from_html(source, title, root, ink(shown), archive.load)
    book.blocks = with_guessed_headings(book.blocks)
    creator = "" if core is None else core.findtext("{*}creator") or ""
    book.author = checked_author(creator, book.blocks)
    return book


def _as_html(parts: dict[str, Element], media: set[str]) -> Element:
    without_media = io.BytesIO()
    with zipfile.ZipFile(without_media, "w") as copy:
        for name, part in parts.items():
            copy.writestr(name, etree.tostring(part))
        # Mammoth does not tell a picture's name, so each picture holds its name in this copy.
        for name in media:
            copy.writestr(name, name)
    page = mammoth.convert_to_html(without_media, style_map=STYLES, convert_image=_image_by_name)
    root = parse_html(page.value)
    for element in root.iter():
        if element.text and element.text.count(LABEL_EDGE) == 2:
            before, label, rest = element.text.split(LABEL_EDGE)
            element.set("data-label", label)
            element.text = before + (rest if element.tag == "li" else f"{label} {rest}")
    return root


@mammoth.images.img_element  # type: ignore[untyped-decorator]
def _image_by_name(image: mammoth.documents.Image) -> dict[str, str]:
    try:
        with image.open() as file:
            return {"src": file.read().decode()}
    except (KeyError, mammoth.docx.files.InvalidFileReferenceError):  # Missing, or only linked.
        return {}


def _parse(xml: bytes) -> Element | None:
    """Parse a part without entities, and turn its formulas, which Mammoth drops, into text."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, recover=True)
    part = etree.fromstring(xml, parser) if xml.strip() else None
    if part is not None:
        etree.strip_elements(part, etree.Entity, with_tail=False)
        for formula in list(part.iter(f"{MATH}oMath")):
            text = word_formula(formula)
            formula.clear()
            formula.tag = f"{WORD}r"
            etree.SubElement(formula, f"{WORD}t").text = text
        etree.strip_tags(part, f"{MATH}oMathPara")
        for run in part.xpath(_UNSEEN_RUNS, namespaces=_SPACES):
            run.clear()
        for letters in part.xpath(_SYMBOLS, namespaces=_SPACES):
            letters.text = "".join(symbol(char) or char for char in letters.text or "")
    return part
