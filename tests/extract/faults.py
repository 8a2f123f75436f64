"""A job for worker processes, which must be able to import it by name."""

import os
import signal
import time
from pathlib import Path


def misbehave(job, report):
    if job == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif job.endswith(".once") and not Path(job).exists():
        Path(job).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    elif job == "hang":
        time.sleep(600)
    elif job == "swell":
        held = b"x" * 300_000_000
        time.sleep(len(held))
    elif job == "raise":
        raise ValueError("bad table")
    elif job == "slow":
        for _ in range(12):
            time.sleep(0.1)
            report("working")
    return job.upper()
