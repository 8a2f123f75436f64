import os
import pty
import subprocess
import sys

SLOW_STEP = """
import sys, time
from pathlib import Path
from shelftune.runtime.progress import logging_to, progress
with logging_to(Path(sys.argv[1])), progress("Outer", every=0.1):
    with progress("Copying", 4e6, "bytes", every=0.1) as task:
        task.advance(1e6)
        time.sleep(1)
"""


def test_a_stuck_step_still_prints_plain_lines(tmp_path):
    command = [sys.executable, "-c", SLOW_STEP, tmp_path / "log"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert printed.count("Copying: 25% of 4 MB") >= 2
    assert "\x1b" not in printed and "Outer" not in printed
    assert (tmp_path / "log").read_text().count("Copying: 25%") == printed.count("Copying")


def test_a_terminal_gets_a_bar_and_the_log_gets_lines(tmp_path):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", SLOW_STEP, tmp_path / "log"]
    subprocess.run(command, stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"})
    assert "━" in os.read(screen, 1 << 16).decode(errors="replace")
    assert "Copying: 25%" in (tmp_path / "log").read_text()
    os.close(screen)
    os.close(terminal)
