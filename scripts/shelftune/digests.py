"""Content hashes, which stand in for file times. Large files are read once, and remembered."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from shelftune.files import digest, file_digest, read_cached, write_json
from shelftune.folders import STORE
from shelftune.progress import progress

# A file changed within one tick of a coarse clock can change again and keep its times.
SETTLED_NS = 2_000_000_000


def remembered_digests(paths: Sequence[Path], memo: str) -> dict[Path, str | None]:
    """The SHA-256 of each file, or None where it cannot be read.

    The change time is part of the memo's key, so a file replaced by an older one is noticed.
    """
    memo_path = STORE / "digests" / f"{memo}.json"
    before = (read_cached(memo_path) or {}).get("files", {})
    after = {}
    found: dict[Path, str | None] = {}
    with progress("Checking files for changes", len(paths), "files") as task:
        for path in paths:
            try:
                stat = path.stat()
                key = f"{stat.st_dev}:{stat.st_ino}:{stat.st_size}"
                key += f":{stat.st_mtime_ns}:{stat.st_ctime_ns}"
                found[path] = before.get(key) or file_digest(path)
                if time.time_ns() - stat.st_ctime_ns > SETTLED_NS:
                    after[key] = found[path]
            except OSError:
                found[path] = None
            task.advance()
    if after != before:
        with contextlib.suppress(OSError):  # A dry run must work in a read-only folder.
            write_json(memo_path, {"files": after})
    return found


def file_fingerprint(name: str | None) -> str | None:
    """Of a file that the config names and that need not exist."""
    path = Path(name or "").expanduser()
    return file_digest(path) if path.is_file() else None


def code_fingerprint(*parts: str) -> str:
    """Changes with the source and data files of these modules and sub-packages."""
    tops = [Path(__file__).parent / part for part in parts]
    files = sorted(path for top in tops for path in (top, *top.rglob("*")) if path.is_file())
    return digest([file_digest(path) for path in files if "__pycache__" not in path.parts])
