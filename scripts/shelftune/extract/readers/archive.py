"""ZIP-based books: reading their members within the size limit, and packing an EPUB folder."""

import os
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shelftune.extract.source import DAMAGED, PASSWORD, SourceFile, Unreadable

MOST_COMPRESSION = 100


def _folded(name: str) -> str:
    """Normalise a member's name: books made on Windows or macOS use any case and either slash."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").lstrip("/").casefold()


def check_unpacked_size(size: int, source: SourceFile) -> None:
    limit = source.settings.max_unpacked_mb
    if size > limit * 1e6:
        raise Unreadable(
            f"It unpacks to {size / 1e6:,.0f} MB, over the limit of {limit:,g} MB. "
            "If it is a real book, raise `extract.max_unpacked_mb`."
        )


class Archive(zipfile.ZipFile):
    def __init__(self, source: SourceFile) -> None:
        try:
            super().__init__(source.path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise Unreadable(DAMAGED) from error
        self._members = {_folded(member.filename): member for member in self.infolist()}
        # `zipfile` never returns more than a member declares, so the declared sizes can be trusted.
        check_unpacked_size(sum(member.file_size for member in self.infolist()), source)

    def __contains__(self, name: str) -> bool:
        return _folded(name) in self._members

    def load(self, name: str) -> bytes:
        """A member's content. Empty if there is no such member."""
        member = self._members.get(_folded(name))
        if member is None:
            return b""
        if member.flag_bits & 1:
            raise Unreadable(PASSWORD)
        if member.file_size > 1e7 and member.file_size > MOST_COMPRESSION * member.compress_size:
            raise Unreadable(
                f"Its part {name} unpacks to {member.file_size / 1e6:,.0f} MB, over "
                f"{MOST_COMPRESSION} times its packed size, as no real text does. Use another copy."
            )
        try:
            with self.open(member) as file:
                return file.read(member.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError) as error:
            raise Unreadable(DAMAGED) from error


def is_unpacked_epub(path: Path) -> bool:
    """Whether this is an EPUB that is kept as a folder, as Apple Books keeps them."""
    return os.path.isfile(path / "META-INF" / "container.xml")  # noqa: PTH113 (It never raises.)


def members(folder: Path) -> list[Path]:
    """The folder's files, sorted, without hidden files or links, which could lead anywhere."""
    found = (path for path in folder.rglob("[!.]*") if path.is_file() and not path.is_symlink())
    return sorted(found)


@contextmanager
def packed(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="shelftune-") as scratch:
        path = Path(scratch, "book.epub")
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            for member in members(folder):
                archive.write(member, member.relative_to(folder))
        yield path
