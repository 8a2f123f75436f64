"""Which files of a library the extract stage looks at, and a fingerprint of them."""

from pathlib import Path

from shelftune.config.extract import Extract
from shelftune.digests import remembered_digests
from shelftune.files import digest


def library_files(library: Path, settings: Extract) -> list[Path]:
    """The files that get a manifest entry, in a stable order. Empty if there is no such folder."""
    return sorted(
        path
        for path in library.rglob("*")
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(library).parts)
    )


def library_fingerprint(library: Path, settings: Extract) -> str:
    """Changes with the names and contents of the files, not with their times or the folder."""
    digests = remembered_digests(library_files(library, settings), "library")
    return digest([(path.relative_to(library).as_posix(), sha) for path, sha in digests.items()])
