import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from servers import wait_until

PROGRAM = """
import os, signal, time, torch
from shelftune.compute.device import Device
from shelftune.train.distributed import launch

def work():
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(120)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # As in a shell's background job.
    launch(2, Device("cpu", torch.float32), work)
"""


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow
def test_the_processes_end_with_a_killed_stage(tmp_path):
    (script := tmp_path / "stage.py").write_text(PROGRAM)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as stage:
        pids = [int(stage.stdout.readline()) for _ in range(2)]
        stage.kill()
    wait_until(lambda: not any(map(is_running, pids)), 20)
