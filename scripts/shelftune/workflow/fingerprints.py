"""Content fingerprints that rules take as params, in place of file times."""

from pathlib import Path

from shelftune.files import digest, file_digest

PACKAGE = Path(__file__).resolve().parents[1]


def code_fingerprint(*parts: str) -> str:
    """Changes with the source and data files of these sub-packages."""
    files = sorted(
        path
        for part in parts
        for path in (PACKAGE / part).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    )
    return digest([file_digest(path) for path in files])


def file_fingerprint(name: str | None) -> str | None:
    """Of a file that the config names and that need not exist."""
    path = Path(name or "").expanduser()
    return file_digest(path) if path.is_file() else None
