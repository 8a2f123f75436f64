"""The curation file as a page changes it: each change is atomic, and can be undone."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.runtime.files import replacing
from shelftune.runtime.progress import counted
from shelftune.select.curation.lines import WORDS, CurationLine, edited
from shelftune.select.curation.table import Rule, read_rules
from shelftune.text.encoding import decode

UNDO = STORE / "undo"
"""The file before each change, named by the change's number and the version that it led to."""
MOST_UNDONE = 100
MOST_NAMED = 3


def version_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _write(path: Path, data: bytes) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)


def _decisions(path: Path) -> Counter[Rule]:
    return Counter(replace(rule, number=0, trace=None) for rule in read_rules(path)[0])


def _in_words(verb: str, rules: Counter[Rule]) -> str:
    """As in: Took back “drop” for 2 passages of a.pdf; “keep” for b.pdf, Soil."""
    places = Counter((r.decision, r.book, r.chapter, bool(r.id)) for r in rules)
    named = [
        f"“{WORDS[decision]}” for "
        + (f"{counted(count, 'passage')} of " if by_id else "")
        + ", ".join(filter(None, [book, chapter]))
        for (decision, book, chapter, by_id), count in places.items()
    ]
    if len(named) > MOST_NAMED:
        named[MOST_NAMED:] = [f"and {len(named) - MOST_NAMED:,} more"]
    return f"{verb} {'; '.join(named)}. " if named else ""


class CurationFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(STORE / "curation.lock")

    def _read(self) -> bytes:
        return self.path.read_bytes() if self.path.is_file() else b""

    @property
    def version(self) -> str:
        return version_of(self._read())

    def save(self, lines: Sequence[CurationLine], aliases: Mapping[str, str] | None = None) -> None:
        """Add to the file as it is now, so that an edit made elsewhere stays."""
        with self._lock:
            before = self._read()
            if before:
                read_rules(self.path)  # Refuse to edit a file that cannot be parsed.
            text = edited(decode(before), self.path, lines, aliases or {})
            if b"\r" in before:
                text = text.replace("\n", "\r\n")
            # Without a byte order mark, Excel does not read UTF-8.
            after = text.encode("utf-8-sig", "replace")
            if after == before:
                return
            steps = self._steps()
            number = int(steps[-1].name.partition("-")[0]) + 1 if steps else 0
            _write(UNDO / f"{number:09}-{version_of(after)}.csv", before)
            _write(self.path.resolve(), after)
            for old in steps[:-MOST_UNDONE]:
                old.unlink()

    def _steps(self) -> list[Path]:
        return sorted(UNDO.glob("[0-9]*.csv"))

    def can_undo(self) -> bool:
        """Undo stops at an edit made by hand, which it would erase."""
        return any(step.stem.endswith(self.version) for step in self._steps()[-1:])

    def undo(self) -> str:
        """Take back the last change and say what it was, since another tab may have made it."""
        with self._lock:
            if not self.can_undo():
                raise UserError(
                    f"There is nothing to undo since {self.path} was last edited by hand. "
                    "Use the switches instead."
                )
            step = self._steps()[-1]
            now, then = _decisions(self.path), _decisions(step)
            if before := step.read_bytes():
                _write(self.path.resolve(), before)
            else:
                self.path.resolve().unlink()
            step.unlink()
        return (_in_words("Took back", now - then) + _in_words("Restored", then - now)).strip()
