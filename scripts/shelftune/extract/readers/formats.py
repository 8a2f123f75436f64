"""The formats, and which one a file really is. A new one is a file in readers/ and a row here."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from shelftune.config.languages import LANGUAGES
from shelftune.extract.prose.legibility import is_binary
from shelftune.extract.readers.archive import Archive
from shelftune.extract.source import DAMAGED, DRM, SourceFile, Unreadable
from shelftune.text.encoding import decode


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    """Also the name of its module in readers/."""
    suffixes: tuple[str, ...]
    rank: int
    """A lower rank keeps more structure, so it wins between equally clean copies of a book."""
    signature: bytes | None = None
    """A pattern that the start of the file matches. Text formats have none."""
    member: str | None = None
    """For a format that is a ZIP archive, a pattern for a file that it always holds."""


ZIP = rb"PK\x03\x04"
FORMATS = (
    Format("epub", (".epub", ".kepub"), 0, ZIP, r"META-INF/container\.xml|.*\.opf|mimetype"),
    Format("docx", (".docx",), 1, ZIP, r"word/document\d*\.xml"),
    Format("markdown", (".md", ".markdown"), 1),
    Format("html", (".html", ".htm", ".xhtml"), 2),
    Format("mobi", (".mobi", ".azw", ".azw3", ".prc"), 2, rb"(?s).{60}BOOKMOBI"),
    Format("text", (".txt", ".text", ".rst", ""), 3),
    Format("pdf", (".pdf",), 4, rb"\W{0,8}%PDF-\d"),
    Format("json", (".json", ".jsonl", ".ndjson"), 0),
    Format("csv", (".csv", ".tsv"), 1),
    Format("code", tuple(LANGUAGES), 0),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}

HEAD_BYTES = 4096
CONVERT = "Convert it to EPUB, PDF or text, or leave it out with `extract.exclude`."
UNSUPPORTED = {
    rb"\xea?DRMION": DRM,
    rb"CONT\x02\x00": f"It is a Kindle KFX book. {CONVERT}",
    rb"\xd0\xcf\x11\xe0": "It is an old Office file, or one with a password. "
    "Save it as DOCX or CSV, without a password.",
    rb"\{\\rtf": "It is an RTF document. Save it as DOCX.",
    rb"(?s).{60}TEXtREAd": f"It is a PalmDOC book. {CONVERT}",
    rb"AT&TFORM": f"It is a DjVu scan. {CONVERT}",
    rb"Rar!\x1a|7z\xbc\xaf|\x1f\x8b|\xfd7zXZ": "It is a compressed archive. Unpack it first.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00": "It is a picture. "
    "Make it a PDF to have it read by OCR.",
    rb"version https://git-lfs": "It is only a Git LFS pointer. Run `git lfs pull`.",
    rb"(?s).{0,200}<fulfillmentToken": "It is an Adobe download ticket, not the book. "
    "Use a copy of the book without DRM.",
    rb"\x00{256}": DAMAGED,
}


def format_named(name: str) -> Format | None:
    """The format that a file's suffix claims."""
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower().strip())


def format_of(source: SourceFile) -> Format:
    """The format to read the file as. Raises `Unreadable` if there is none."""
    with source.path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if not head:
        raise Unreadable("It is empty (0 bytes). Download or copy it again.")
    claimed = format_named(source.path.name)
    if re.match(ZIP, head):
        return _zipped_format(source, claimed)
    for format in FORMATS:
        if format.signature and re.match(format.signature, head):
            return format
    for signature, reason in UNSUPPORTED.items():
        if re.match(signature, head):
            raise Unreadable(reason)
    if claimed is None:
        raise Unreadable(f"Files of type {source.path.suffix.lower()} are not read. {CONVERT}")
    if claimed.name == "pdf" and b"%PDF-" in head:
        return claimed
    text = decode(head)
    if claimed.signature is None and not is_binary(text):
        return claimed
    if is_binary(text):
        found, advice = "unknown binary data", "Download or copy it again."
    elif re.search(r"<(!doctype html|html)", text, re.IGNORECASE):
        found, advice = "a web page", "Download it again, or rename it to .html."
    else:
        found, advice = "plain text", "Download it again, or rename it to .txt."
    raise Unreadable(f"It is mislabelled: it holds {found}, not {claimed.name.upper()}. {advice}")


def _zipped_format(source: SourceFile, claimed: Format | None) -> Format:
    with Archive(source) as archive:
        names = archive.namelist()
    if any(name.startswith("xl/") for name in names):
        raise Unreadable("It is an Excel workbook. Save it as CSV.")
    if "content.xml" in names:
        raise Unreadable("It is an OpenDocument file. Save it as DOCX or CSV.")
    for format in FORMATS:
        if format.member and any(re.fullmatch(format.member, name) for name in names):
            return format
    if claimed and claimed.name == "epub" and any("htm" in name[-5:] for name in names):
        return claimed
    raise Unreadable("It is a ZIP archive, not an EPUB or DOCX file. Unpack it first.")
