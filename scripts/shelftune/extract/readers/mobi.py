"""Kindle books without DRM. KindleUnpack gives an EPUB for AZW3, and one HTML file for MOBI."""

import contextlib
import io
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

from loguru import logger
from mobi.kindleunpack import unpackBook

from shelftune.extract.book import Book
from shelftune.extract.readers import epub, pdf
from shelftune.extract.readers.archive import check_unpacked_size, packed
from shelftune.extract.source import DAMAGED, DRM, SourceFile, Unreadable


def read(source: SourceFile) -> Book:
    _check_header(source)
    logger.disable("mobi")
    with tempfile.TemporaryDirectory(prefix="shelftune-") as scratch:
        folder = Path(scratch)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                unpackBook(str(source.path), scratch, epubver="A")
        except OSError:
            raise
        except Exception as error:  # KindleUnpack meets damage with whatever error comes first.
            raise Unreadable(DAMAGED) from error
        if modern := next(folder.glob("mobi8/*.epub"), None):
            return epub.read(replace(source, path=modern))
        if replica := next(folder.glob("*.pdf"), None):
            return pdf.read(replace(source, path=replica))
        with packed(folder / "mobi7") as path:  # HTML with an OPF and an NCX is an unpacked EPUB.
            return epub.read(replace(source, path=path))


def _check_header(source: SourceFile) -> None:
    """Check the Palm database's header for DRM, truncation and the unpacked size."""
    with source.path.open("rb") as file:
        try:
            (count,) = struct.unpack(">76xH", file.read(78))
            offsets = [offset for (offset,) in struct.iter_unpack(">I4x", file.read(8 * count))]
            file.seek(offsets[0])
            length, encryption = struct.unpack(">4xI4xH", file.read(14))
        except (struct.error, IndexError) as error:
            raise Unreadable(DAMAGED) from error
    if encryption:
        raise Unreadable(DRM)
    if offsets[-1] > source.path.stat().st_size:
        raise Unreadable(DAMAGED)
    check_unpacked_size(length, source)
