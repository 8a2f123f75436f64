"""Commands and files to and from the GPU box, over a connection that may drop."""

import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from shelftune.config.model import Ssh
from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.ollama.tunnel import ADVICE, ssh_command, ssh_error
from shelftune.runtime.progress import duration, log, progress, say

BLOBS = STORE / "blobs"
PLAIN_PATH = re.compile(r"[\w./-]+", re.ASCII)
# ssh's own failure; and rsync's broken stream, ended peer and time-out.
DROPPED = {255, 12, 20, 30}


def _output(command: Sequence[str], script: str) -> Iterator[str]:
    """Yield the lines that a command prints. Raises CalledProcessError if it fails."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as errors:
        given.write(script)
        given.seek(0)
        with subprocess.Popen(
            command, stdin=given, stdout=subprocess.PIPE, stderr=errors, errors="replace"
        ) as process:
            try:
                # The rest of a cut line comes with the next try.
                yield from (line[:-1] for line in process.stdout or () if line.endswith("\n"))
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            errors.seek(0)
            raise subprocess.CalledProcessError(process.returncode, command, stderr=errors.read())


class Link:
    def __init__(self, settings: Ssh) -> None:
        if not settings.host:
            raise UserError("profiles/ssh needs `ssh.host`. docs/ssh.md has an example.")
        if not shutil.which("rsync"):
            raise UserError("`ssh.host` needs rsync on this machine. Install it.")
        self.host, self._settings, self._reached = settings.host, settings, False
        self._ssh = ssh_command(settings)

    def _retrying(self, command: Sequence[str], script: Callable[[], str] = str) -> Iterator[str]:
        """Yield the command's lines. Retry after a dropped connection, if the box was reached."""
        lost: float | None = None
        while True:
            try:
                for line in _output(command, script()):
                    lost = None
                    yield line
                self._reached = True
                return
            except subprocess.CalledProcessError as error:
                code, said = error.returncode, error.stderr.strip()
            log(said)
            dropped = code in DROPPED and not any(sign in said for sign in ADVICE)
            waited = time.monotonic() - lost if lost else 0
            if not dropped or not self._reached or waited > self._settings.patience:
                raise ssh_error(command[0], self.host, said)
            if lost is None:
                lost = time.monotonic()
                patience = duration(self._settings.patience)
                say(f"The connection to {self.host} dropped. Trying again for up to {patience}.")
            time.sleep(min(1 + waited / 4, 30))

    def stream(self, script: Callable[[], str]) -> Iterator[str]:
        """The script goes to sh as its input, so the login shell never parses it."""
        return self._retrying([*self._ssh, self.host, f"{self._settings.prefix} sh -s"], script)

    def run(self, script: str) -> str:
        """Run a script and return its last line, since a login shell may print others first."""
        return ["", *self.stream(lambda: script)][-1]

    def absolute(self, folder: str) -> PurePosixPath:
        """Create a folder on the box if it is missing, and return its absolute path."""
        quoted = shlex.quote(folder.removeprefix("~/"))
        home = 'cd "$HOME" && ' if folder.startswith("~/") else ""
        return PurePosixPath(self.run(f"{home}mkdir -p -- {quoted} && cd -- {quoted} && pwd"))

    @contextmanager
    def _rsync_path(self, path: PurePosixPath) -> Iterator[str]:
        """The path as rsync's argument, through a link if its folder's name is not plain.

        macOS's rsync hands a path to the login shell as it is, and has no --protect-args.
        """
        if PLAIN_PATH.fullmatch(str(path)):
            yield f"{self.host}:{path}"
            return
        link = f'ln -s {shlex.quote(str(path.parent))} "$folder/link"'
        folder = self.run(f'folder=$(mktemp -d /tmp/shelftune.XXXXXX) && {link} && echo "$folder"')
        yield f"{self.host}:{folder}/link/{path.name}"
        self.run(f"rm -f {folder}/link; [ ! -d {folder} ] || rmdir {folder}")

    def _rsync(self, title: str, *arguments: str) -> None:
        # rsync splits this itself, and knows only plain quotes.
        shell = " ".join(f'"{word}"' if {" ", "'"} & set(word) else word for word in self._ssh)
        command = ["rsync", "-rLt", "--partial-dir=.partial", "--progress"]
        command += ["--exclude=__pycache__", "-e", shell]
        command += [f"--rsync-path={self._settings.prefix} rsync", *arguments]
        with progress(title) as task:
            for line in self._retrying(command):
                if "%" in line:
                    task.note = " ".join(line.split()[1:3])

    def send(self, source: Path, target: PurePosixPath) -> None:
        """Copy a file to `target`, or a folder's contents into it. Nothing is deleted."""
        self.run(f"umask 077; mkdir -p {shlex.quote(str(target.parent))}")
        ending = "/" if source.is_dir() else ""
        title = f"Sending {source.name} to {self.host}"
        with self._rsync_path(target) as there:
            self._rsync(title, f"{source.absolute()}{ending}", there)

    def fetch(self, source: PurePosixPath, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        title = f"Fetching {source.name} from {self.host}"
        with self._rsync_path(source) as there:
            self._rsync(title, there, f"{folder.absolute()}/")

    def blob(self, path: Path) -> Path:
        """Fetch a blob of the box's Ollama, once: its name is its digest."""
        if not (BLOBS / path.name).exists():
            self.fetch(PurePosixPath(path), BLOBS)
        return (BLOBS / path.name).absolute()
