"""Starts a job on the GPU box and follows its output. It needs only the standard library.

    supervisor.py start JOB        start it unless it runs or is done; print what was found
    supervisor.py follow JOB N     print its console from line N until it ends, and then how

A job is a folder with a script, `run.sh`. The job holds a file lock for as long as it runs.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ENDED = "shelftune job ended: "
LOST = "lost"


def _runs(job: Path) -> bool:
    with (job / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _status(job: Path) -> str:
    status = job / "status"
    return status.read_text().strip() if status.exists() else LOST


def _stop_others(job: Path) -> None:
    """Stop this working folder's other jobs, whose config or data is out of date."""
    for other in job.parent.iterdir():
        if other != job and _runs(other):
            os.killpg(int((other / "pid").read_text()), signal.SIGTERM)
            while _runs(other):
                time.sleep(0.2)


def start(job: Path) -> str:
    if _runs(job):
        return "running"
    if _status(job) == "0":
        return "done"
    _stop_others(job)
    (job / "status").unlink(missing_ok=True)
    with (job / "lock").open("a") as lock, (job / "console").open("wb") as console:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = subprocess.Popen(
            ["sh", "-c", 'sh "$0/run.sh"; echo $? > "$0/status"', job],
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        (job / "pid").write_text(str(process.pid))
    return "started"


def follow(job: Path, seen: int) -> str:
    pending = b""
    with (job / "console").open("rb") as console:
        while True:
            running = _runs(job)
            *lines, pending = (pending + console.read().replace(b"\r", b"\n")).split(b"\n")
            sys.stdout.buffer.writelines(b"> " + line + b"\n" for line in lines[seen:])
            sys.stdout.flush()
            seen = max(0, seen - len(lines))
            if not running:
                return ENDED + _status(job)
            time.sleep(0.5)


if __name__ == "__main__":
    verb, folder = sys.argv[1], Path(sys.argv[2])
    print(start(folder) if verb == "start" else follow(folder, int(sys.argv[3])))
