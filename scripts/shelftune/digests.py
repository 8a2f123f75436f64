"""Content hashes of the user's files, remembered so that an unchanged file is read once."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from shelftune.files import file_digest, read_cached, write_json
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
