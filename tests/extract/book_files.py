"""Small books in each format, built by hand so that no test leans on the reader's own libraries."""

import io
import random
import struct
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]


def sentences(seed: int, count: int) -> list[str]:
    """Invented prose. No two seeds share five words in a row."""
    vocabulary = random.Random(0)
    words = ["".join(vocabulary.choices(SYLLABLES, k=vocabulary.randint(1, 3))) for _ in range(600)]
    chance = random.Random(seed)
    return [" ".join(chance.choices(words, k=12)).capitalize() + "." for _ in range(count)]


def paragraphs(seed: int, count: int = 12) -> list[str]:
    found = sentences(seed, 4 * count)
    return [" ".join(found[at : at + 4]) for at in range(0, len(found), 4)]


def prose(seed: int, count: int = 12) -> str:
    return "\n\n".join(paragraphs(seed, count))


def tagged(texts: Sequence[str]) -> str:
    return "".join(f"<p>{text}</p>" for text in texts)


@dataclass(frozen=True)
class Text:
    """One line on a PDF page. `y` runs down from the top of a Letter sheet."""

    text: str
    y: float
    x: float = 72
    size: float = 10
    font: str = "Helvetica"
    matrix: str = "1 0 0 1"
    state: str = ""
    """Operators that come before it, such as a colour."""


def typeset(texts: Sequence[str], top: float = 100, x: float = 72, width: int = 90) -> list[Text]:
    lines = []
    for text in texts:
        for line in wrap(text, width):
            lines.append(Text(line, top, x))
            top += 12
        top += 8
    return lines


def _stream(data: bytes, keys: str = "") -> bytes:
    return b"<</Length %d %b>>\nstream\n%b\nendstream" % (len(data), keys.encode(), data)


def _drawn(line: Text) -> bytes:
    place = (
        f"q {line.state} BT /{line.font} {line.size} Tf {line.matrix} {line.x} {792 - line.y} Tm"
    )
    return f"{place} <{line.text.encode('cp1252').hex()}> Tj ET Q\n".encode()


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    gray: bytes
    under: Sequence[Text] = ()
    """The text that lies over it."""
    place: str = "612 0 0 792 0 0"
    """Its matrix. By default it fills the page."""


def pdf(
    pages: Sequence[Sequence[Text] | Picture],
    width: int = 612,
    unicode_from: int | None = None,
    meanings: Mapping[str, str] | None = None,
) -> bytes:
    """With `unicode_from`, the fonts claim that "A" is that character, "B" the next, and so on.

    `meanings` says the same of single characters.
    """
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]

    def add(content: bytes) -> str:
        objects.append(content)
        return f"{len(objects)} 0 R"

    mapping = ""
    if unicode_from is not None:
        table = f"1 beginbfrange <41> <7A> <{unicode_from:04X}> endbfrange"
        mapping = f"/ToUnicode {add(_stream(f'begincmap {table} endcmap'.encode()))}"
    if meanings:
        pairs = " ".join(
            f"<{ord(a):02X}> <{b.encode('utf-16-be').hex()}>" for a, b in meanings.items()
        )
        table = f"begincmap {len(meanings)} beginbfchar {pairs} endbfchar endcmap"
        mapping = f"/ToUnicode {add(_stream(table.encode()))}"
    fonts = "".join(
        f"/{name} <</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding{mapping}>>"
        for name in ("Helvetica", "Helvetica-Bold", "Courier", "SymbolMT", "CMEX10")
    )
    kids = []
    for page in pages:
        resources = f"/Font<<{fonts}>>"
        if isinstance(page, Picture):
            keys = f"/Subtype/Image/Width {page.width}/Height {page.height}/ColorSpace/DeviceGray"
            image = _stream(
                zlib.compress(page.gray), f"{keys}/BitsPerComponent 8/Filter/FlateDecode"
            )
            resources += f"/XObject<</I {add(image)}>>"
            content = f"q {page.place} cm /I Do Q ".encode() + b"".join(map(_drawn, page.under))
        else:
            content = b"".join(map(_drawn, page))
        sheet = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 {width} 792]/Resources<<{resources}>>"
        kids.append(add(f"<<{sheet}/Contents {add(_stream(content))}>>".encode()))
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>".encode()
    body, table = b"%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    size = len(objects) + 1
    end = (
        f"xref\n0 {size}\n{table}trailer <</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF"
    )
    return body + end.encode()


def pictures(document: bytes, turn: int = 0) -> list[Picture]:
    import pypdfium2

    with pypdfium2.PdfDocument(document) as original:
        sheets = [page.render(3, turn, grayscale=True).to_numpy().copy() for page in original]
    return [Picture(sheet.shape[1], sheet.shape[0], sheet.tobytes()) for sheet in sheets]


def scanned(document: bytes) -> bytes:
    return pdf(pictures(document))


def zipped(members: Mapping[str, str | bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def xhtml(body: str) -> str:
    return (
        '<?xml version="1.0" encoding="utf-8"?><html xmlns="http://www.w3.org/1999/xhtml" '
        f'xmlns:epub="http://www.idpf.org/2007/ops"><head><title/></head><body>{body}</body></html>'
    )


def epub_members(chapters: Mapping[str, str], items: str = "", guide: str = "") -> dict[str, str]:
    """The spine is in the order of `chapters`. The manifest and the archive are in reverse."""
    names = list(chapters)
    for at, name in reversed(list(enumerate(names))):
        items += f'<item id="c{at}" href="{name}" media-type="application/xhtml+xml"/>'
    spine = "".join(f'<itemref idref="c{at}"/>' for at in range(len(names)))
    return {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": "<container "
        'xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
        '<rootfiles><rootfile full-path="OPS/book.opf" media-type="application/oebps-package+xml"/>'
        "</rootfiles></container>",
        "OPS/book.opf": '<package xmlns="http://www.idpf.org/2007/opf" version="3.0">'
        '<metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>Tides</dc:title></metadata>'
        f"<manifest>{items}</manifest><spine>{spine}</spine><guide>{guide}</guide></package>",
        **{f"OPS/{name}": xhtml(chapters[name]) for name in reversed(names)},
    }


def epub(texts: Sequence[str]) -> bytes:
    return zipped(epub_members({"all.xhtml": tagged(texts)}))


def docx(body: str, doctype: str = "", numbering: str = "", parts: Mapping | None = None) -> bytes:
    schemas = "http://schemas.openxmlformats.org"
    spaces = f'xmlns:w="{schemas}/wordprocessingml/2006/main"'
    spaces += f' xmlns:m="{schemas}/officeDocument/2006/math"'
    document = f"{doctype}<w:document {spaces}><w:body>{body}</w:body></w:document>"
    lists = {"word/numbering.xml": f"<w:numbering {spaces}>{numbering}</w:numbering>"}
    return zipped(
        {"word/document.xml": document} | (lists if numbering else {}) | dict(parts or {})
    )


def mobi(
    html: str, encryption: int = 0, images: Sequence[bytes] = (), author: bytes = b""
) -> bytes:
    """An uncompressed MOBI 6 book: a Palm database of a header, the text and an end mark."""
    text, title = html.encode(), b"Tides"
    chunks = [text[at : at + 4096] for at in range(0, len(text), 4096)]
    extra = b"EXTH" + struct.pack(">4I", 20 + len(author), 1, 100, 8 + len(author)) + author
    header = bytearray(b"\xff" * 248 + extra * bool(author))
    struct.pack_into(">HHIHHHH", header, 0, 1, 0, len(text), len(chunks), 4096, encryption, 0)
    struct.pack_into(">4sIIIII", header, 16, b"MOBI", 232, 2, 65001, 1, 6)
    struct.pack_into(
        ">9I", header, 80, len(chunks) + 1, len(header), len(title), 9, 0, 0, 6, len(chunks) + 1, 0
    )
    struct.pack_into(">I", header, 128, 0x40 * bool(author))
    struct.pack_into(">I", header, 240, 0)
    records = [bytes(header) + title + bytes(7), *chunks, *images, b"\xe9\x8e\r\n"]
    table, offset = b"", 78 + 8 * len(records) + 2
    for number, record in enumerate(records):
        table += struct.pack(">II", offset, number)
        offset += len(record)
    start = struct.pack(">32s28x8s8xH", title, b"BOOKMOBI", len(records))
    return start + table + bytes(2) + b"".join(records)
