"""An EPUB that is kept as a folder, as Apple Books keeps them."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_unpacked_epub(path: Path) -> bool:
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
