"""The pictures in HTML, and so in EPUB, Kindle, Word and Markdown."""

import base64
import io
import re
from pathlib import PurePosixPath

import numpy as np
from lxml import etree
from PIL import Image

from shelftune.extract.markup.formulas import Element, formula_text
from shelftune.extract.markup.html_tree import Load
from shelftune.extract.pdf.page import Pixels
from shelftune.extract.pictures.cells import LONGEST_SIDE
from shelftune.extract.pictures.reader import PictureReader
from shelftune.extract.prose.redaction import excerpt
from shelftune.extract.source import Unreadable

_DECORATION = re.compile(r"(?<![a-z])(?:cover|logo|title.?page)", re.IGNORECASE)
# Word keeps old equations and pasted spreadsheets as WMF or EMF.
_TABLE_OR_FORMULA = re.compile(
    r"(?<![a-z])(?:table|tbl|equation|eqn|formula|math|latex|eq(?=.?\d)|[we]mf)(?![a-z])",
    re.IGNORECASE,
)


def read_images(root: Element, reader: PictureReader, load: Load) -> None:
    """Replace each <img> of a table or formula with its text, or else flag it."""
    for image in list(root.iter("img")):
        link = image.get("src", "")
        embedded = link.startswith("data:")
        name = "embedded in the page" if embedded else excerpt(PurePosixPath(link).name, 60)
        labels = f"{name} {image.get('class', '')} {image.get('alt', '')}"
        named = _TABLE_OR_FORMULA.search(labels)
        if formula_text(image) or (_DECORATION.search(labels) and not named):
            continue
        pixels = _decoded(link, load)
        if pixels is None:
            if named:
                reader.flagged.append(name)
        elif paragraphs := reader.read(pixels, name):
            image.clear(keep_tail=True)
            image.tag = "span"
            if len(paragraphs) == 1 and "\n" not in paragraphs[0].text:
                image.text = f" {paragraphs[0].text} "  # A formula may be part of a sentence.
                continue
            for paragraph in paragraphs:
                tags = ("table", "tr", "td") if paragraph.kind == "table" else ("div", "p", "span")
                block = etree.SubElement(image, tags[0])
                for line in paragraph.text.split("\n"):
                    etree.SubElement(etree.SubElement(block, tags[1]), tags[2]).text = line


def _decoded(link: str, load: Load) -> Pixels | None:
    """The picture in grey on white. None if it is missing, damaged, or a vector format like SVG."""
    try:
        data = base64.b64decode(link.partition(",")[2]) if link.startswith("data:") else load(link)
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP")) as image:
            image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            shown = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Unreadable):
        return None
    white = Image.new("RGBA", shown.size, "white")
    return np.asarray(Image.alpha_composite(white, shown).convert("L"))
