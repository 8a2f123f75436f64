"""How long each command takes in working folders that are fully built.

    python benchmarks/commands.py FOLDER... [--question TEXT]

Each command is a new process. `review` is timed until its page has been fetched, and `chat`
until its answer ends. The last line is JSON.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

import httpx

SHELFTUNE = str(Path(sys.executable).with_name("shelftune"))


def seconds(folder: Path, arguments: list[str]) -> float:
    started, said = time.monotonic(), ""
    command = [SHELFTUNE, *arguments]
    with Popen(command, cwd=folder, text=True, stdout=PIPE, stderr=STDOUT) as process:
        for line in process.stdout or ():
            said += line
            if address := re.match(r"Review .* at (\S+)", line):
                httpx.get(address[1], timeout=60, trust_env=False).raise_for_status()
                process.terminate()
                return time.monotonic() - started
    if process.returncode or (arguments[0] == "run" and "Nothing to be done" not in said):
        sys.exit(f"`shelftune {' '.join(arguments)}` failed, or found work to do:\n{said}")
    return time.monotonic() - started


def timings(folder: Path, question: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as empty:
        commands = {
            "init": ["init", empty],
            "doctor": ["doctor"],
            "plan": ["plan"],
            "review": ["review", "--no-browser", "--port", "0"],
            "search": ["search", question],
            "chat": ["chat", question],
            "run -n": ["run", "-n"],
            "run": ["run"],
        }
        return {name: round(seconds(folder, words), 1) for name, words in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--question", default="What is a call option?")
    options = parser.parse_args()
    print(json.dumps({str(path): timings(path, options.question) for path in options.folders}))


if __name__ == "__main__":
    main()
