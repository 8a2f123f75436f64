"""Detecting a file's real format from its content, whatever its suffix says."""

import re

from shelftune.extract.prose.legibility import is_binary
from shelftune.extract.readers.archive import Archive
from shelftune.extract.readers.formats import FORMATS, ZIP, Format, format_named
from shelftune.extract.source import DAMAGED, DRM, SourceFile, Unreadable
from shelftune.text.encoding import decode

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
        names = archive.names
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
