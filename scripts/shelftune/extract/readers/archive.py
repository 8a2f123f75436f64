"""Reading the members of a ZIP-based book within the limit on unpacked size."""

import unicodedata
import zipfile
import zlib
from typing import Self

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


class Archive:
    def __init__(self, source: SourceFile) -> None:
        try:
            self._zip = zipfile.ZipFile(source.path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise Unreadable(DAMAGED) from error
        members = self._zip.infolist()
        self.names = [member.filename for member in members]
        self._members = {_folded(member.filename): member for member in members}
        # `zipfile` never returns more than a member declares, so the declared sizes can be trusted.
        check_unpacked_size(sum(member.file_size for member in members), source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._zip.close()

    def __contains__(self, name: str) -> bool:
        return _folded(name) in self._members

    def read(self, name: str) -> bytes:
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
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError) as error:
            raise Unreadable(DAMAGED) from error
