"""The ssh command for the GPU box, and a tunnel to the Ollama that listens only there."""

import shutil
import threading
import time
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from shelftune.config.model import Ssh
from shelftune.errors import UserError
from shelftune.ollama.process import free_port, tethered

OPTIONS = {
    "BatchMode": "yes",
    "StrictHostKeyChecking": "yes",
    "ConnectTimeout": "15",
    "ServerAliveInterval": "15",
    "ServerAliveCountMax": "4",
}
ADVICE = {
    "Host key verification failed": "Log in once with ssh, and check the fingerprint shown.",
    "Permission denied (": "Set `ssh.key` to a key that the box accepts, or add one to ssh-agent.",
    "No space left": "Free some disk space there, and run again.",
    "not found": "The box needs rsync and python3, inside `ssh.prefix` if that is set.",
}
READY = "shelftune tunnel is open"
RETRY_SECONDS = 2


def ssh_command(ssh: Ssh) -> list[str]:
    """ssh and its options, without the host."""
    if not shutil.which("ssh"):
        raise UserError("`ssh.host` needs ssh on this machine. Install it.")
    command = ["ssh", *(f"-o{key}={value}" for key, value in OPTIONS.items())]
    command += ["-p", str(ssh.port)] if ssh.port else []
    for flag, file in (("-i", ssh.key), ("-F", ssh.config)):
        command += [flag, str(Path(file).expanduser())] if file else []
    return command


def ssh_error(program: str, host: str | None, output: str) -> UserError:
    advice = [advice for sign, advice in ADVICE.items() if sign in output]
    advice.append("Check `ssh.host`, `ssh.port` and `ssh.prefix`, and run again.")
    return UserError(f"{program} to {host} failed: {output.strip()[-400:]}\n{advice[0]}")


@cache
def open_tunnel(ssh: Ssh, url: str) -> str:
    """A loopback URL that leads to `url` as the box sees it, until this process ends."""
    parts, port = urlsplit(url), free_port()
    user, at, target = parts.netloc.rpartition("@")
    command = [*ssh_command(ssh), "-nN", "-L", f"127.0.0.1:{port}:{target}"]
    # A shared connection would keep the port open after we end.
    command += ["-oControlPath=none", "-oPermitLocalCommand=yes", f"-oLocalCommand=echo {READY}"]
    opened = threading.Event()
    output: list[str] = []

    def keep_open() -> None:
        while True:
            with tethered([*command, str(ssh.host)]) as process:
                for line in process.stdout or ():
                    if READY in line:
                        opened.set()
                    elif not opened.is_set():
                        output.append(line)
                    if f"cannot listen to port: {port}" in line:
                        break
            if not opened.is_set():
                return
            time.sleep(RETRY_SECONDS)

    (thread := threading.Thread(target=keep_open, daemon=True)).start()
    while not opened.wait(0.05):
        if not thread.is_alive():
            raise ssh_error("ssh", ssh.host, "".join(output))
    return parts._replace(netloc=f"{user}{at}127.0.0.1:{port}").geturl()
