"""Finding Ollama's blob store on this machine, and checking its free space."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from shelftune.errors import UserError
from shelftune.ollama.address import is_loopback
from shelftune.runtime.progress import amount, say

LARGE_BYTES = 10**9


def path_here(reported: str) -> Path:
    """Translate a path that a Windows server reports to a client under WSL."""
    if re.match(r"[A-Za-z]:\\", reported) and shutil.which("wslpath"):
        done = subprocess.run(["wslpath", "-u", reported], capture_output=True, text=True)
        return Path(done.stdout.strip() or reported)
    return Path(reported)


def is_barred(path: Path) -> bool:
    """Whether we may not read the file, as when a Linux service's user `ollama` owns it."""
    try:
        path.open("rb").close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def store_of(url: str, blob: str) -> Path | None:
    """The folder of a blob that the server reports, if that is on this machine."""
    path = path_here(blob)
    is_here = is_loopback(url) or urlsplit(url).hostname == socket.gethostname().lower()
    return path.parent if (is_here if is_barred(path) else path.is_file()) else None


def check_room(url: str, store: Path | None, need: int) -> None:
    """Ollama's API does not report free space, so only a store on this machine can be measured."""
    wanted = f"Ollama at {url} needs {amount(need, 'bytes')} of disk for this model"
    if store is None:
        if need > LARGE_BYTES:
            say(f"{wanted}. Its free space cannot be seen from here.")
        return
    # Unlike Path.exists, this does not raise for a folder that is another user's.
    visible = next(filter(os.path.exists, (store, *store.absolute().parents)))
    if need > (free := shutil.disk_usage(visible).free):
        raise UserError(
            f"{wanted}, and {store} has {amount(free, 'bytes')} free. Make room there (`ollama "
            "list` and `shelftune clean` show what can go), and run again."
        )
