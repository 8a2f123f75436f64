"""Background programs that listen on a port, and never outlive this process."""

import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

# The program's input is a pipe from us. It closes however we end, even by kill -9, and the
# waiting shell then ends the program's process group.
TETHERED = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@"'


def free_port() -> int:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return int(free.getsockname()[1])


def tethered(
    command: Sequence[str | Path],
    output: IO[bytes] | int = subprocess.PIPE,
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[str]:
    return subprocess.Popen(
        ["/bin/sh", "-c", TETHERED, "sh", *command],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.STDOUT,
        env=environment,
        errors="replace",
        start_new_session=True,
    )
