"""Word documents, which Mammoth turns into HTML by their styles."""

import io
import re
import zipfile

import mammoth
from lxml import etree

from shelftune.extract.archive import Archive
from shelftune.extract.book import Book
from shelftune.extract.cleaning import one_line
from shelftune.extract.formulas import word_formula
from shelftune.extract.markup import parse_html, read_page
from shelftune.extract.source import Source
from shelftune.extract.titles import with_guessed_headings

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name^='toc '] => nav[role='doc-toc'] > p:fresh
"""

_XML_PART = re.compile(r".*\.(xml|rels)")


def read(source: Source) -> Book:
    title = ""
    lean = io.BytesIO()
    with Archive(source) as archive, zipfile.ZipFile(lean, "w") as copy:
        for name in filter(_XML_PART.fullmatch, archive.names):
            if (part := _parse(archive.read(name))) is not None:
                copy.writestr(name, etree.tostring(part))
                if name == "docProps/core.xml":
                    title = one_line(part.findtext("{*}title") or "")
    page = mammoth.convert_to_html(lean, style_map=STYLES, convert_image=lambda image: [])
    return Book(title, blocks=with_guessed_headings(read_page(parse_html(page.value)).blocks))


def _parse(xml: bytes) -> etree._Element | None:
    """A part without entities, and with its formulas, which Mammoth would drop, as text."""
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
    return part
