"""Spelling the commands that messages suggest, so that they work where the user stands.

A message names a command in its plain form: in backticks, after a colon, or on an indented line.
The console then gets it with the program's path, the working folder and the user's config flags.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

CALL: dict[str, str] = {}
"""`called_from`, the folder where the user typed the command, and its config `flags`."""

_NAMES = "run|review|plan|doctor|search|chat|serve|mcp|clean|rollback"
_COMMAND = re.compile(
    rf"(?:(?<=`)|(?<=: )|(?<=^  ))shelftune ({_NAMES})\b([^`\n]*?)(?=`|\.?$)", re.MULTILINE
)


def remember_call(called_from: Path, flags: str = "") -> None:
    CALL.update(called_from=str(called_from), flags=flags)


def program(called_from: Path) -> str:
    own = Path(sys.executable).with_name("shelftune")
    found = shutil.which("shelftune")
    if not own.exists() or (found and own.samefile(found)):
        return "shelftune"
    if own.parent != called_from and own.is_relative_to(called_from):
        own = own.relative_to(called_from)
    return shlex.quote(str(own))


def as_typed(message: str) -> str:
    def spell(found: re.Match[str]) -> str:
        called_from = Path(CALL["called_from"])
        name, rest = found.groups()
        if Path.cwd() != called_from.resolve() and " -d " not in rest:
            rest += f" -d {shlex.quote(str(Path.cwd()))}"
        if name in ("run", "review") and (flags := CALL["flags"]):
            rest += f" {flags}"
        return f"{program(called_from)} {name}{rest}"

    return _COMMAND.sub(spell, message) if CALL else message
