import subprocess
import sys
from pathlib import Path

import pytest

STAGE = """
import sqlite3
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage

def stage() -> None:
    say("Writing.")
    {}

run_stage(stage)
"""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "write",
    [
        "open('/dev/full', 'wb', 0).write(b'x')",
        "sqlite3.connect('a.db').executescript('PRAGMA max_page_count=1; CREATE TABLE t (a)')",
    ],
    ids=["a file", "a database"],
)
def test_a_full_disk_gives_one_line_even_if_the_log_is_on_it(tmp_path, write):
    command = [sys.executable, "-c", STAGE.format(write), "--log", "/dev/full"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    _, error = done.stderr.splitlines()
    assert done.returncode == 1
    assert error.startswith("Error: ") and "Free some disk space" in error
