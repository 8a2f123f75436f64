"""Indexes from releases that stored no checksum."""

import sqlite3
from contextlib import closing, suppress

from shelftune.config.schema import Config
from shelftune.runtime.files import write_json
from shelftune.search.index import KEPT_INDEX
from shelftune.search.indexing import checksum, checksum_file


def add_index_checksum(config: Config) -> None:
    """Keep the vectors of an undamaged index. The next build rewrites its text in any case."""
    if not KEPT_INDEX.is_file() or checksum_file(KEPT_INDEX).exists():
        return
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(":memory:")) as copy:
        copy.deserialize(KEPT_INDEX.read_bytes() or b"empty")
        copy.execute("INSERT INTO words (words) VALUES ('integrity-check')")
        # Each vector was scaled so that its largest number is 127 or -127.
        vectors = copy.execute("SELECT vector FROM vectors")
        scaled = all(b"\x7f" in vector or b"\x81" in vector for (vector,) in vectors)
        if scaled and copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]:
            write_json(checksum_file(KEPT_INDEX), {"checksums": [checksum(KEPT_INDEX)]})
