"""Reading the members of a ZIP-based book within the limit on unpacked size."""

import unicodedata
import zipfile
import zlib
from pathlib import Path
from typing import Self

from shelftune.extract.source import Source, Unreadable

DAMAGED = "It is damaged or cut short. Download or copy it again."


def _folded(name: str) -> str:
    """Books made on Windows or macOS refer to their files in any case, with either slash."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").lstrip("/").casefold()


class Archive:
    def __init__(self, source: Source, path: Path | None = None) -> None:
        try:
            self._zip = zipfile.ZipFile(path or source.path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise Unreadable(DAMAGED) from error
        members = self._zip.infolist()
        self.names = [member.filename for member in members]
        self._members = {_folded(member.filename): member for member in members}
        # `zipfile` never returns more than a member declares, so the declared sizes bind.
        size, limit = sum(m.file_size for m in members) / 1e6, source.settings.max_unpacked_mb
        if size > limit:
            self._zip.close()
            raise Unreadable(
                f"It unpacks to {size:,.0f} MB, over the limit of {limit:,g} MB. "
                "If it is a real book, raise `extract.max_unpacked_mb`."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._zip.close()

    def __contains__(self, name: str) -> bool:
        return _folded(name) in self._members

    def read(self, name: str) -> bytes:
        member = self._members[_folded(name)]
        if member.flag_bits & 1:
            raise Unreadable("It needs a password. Save a copy without one.")
        try:
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise Unreadable(DAMAGED) from error
