"""Spelling the commands that messages suggest, so that they work where the user stands.

A message names a command in its plain form: in backticks, after a colon, or on an indented line.
The console then gets it with the program's path, the working folder and the user's config flags.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

CALLED_FROM = "SHELFTUNE_CALLED_FROM"
"""The folder in which the user typed the command."""
CONFIG_FLAGS = "SHELFTUNE_CONFIG_FLAGS"
"""The --profile, --configfile and --config of this build, which the next one needs too."""

_NAMES = "run|review|plan|doctor|search|chat|serve|mcp|clean|rollback"
_COMMAND = re.compile(
    rf"(?:(?<=`)|(?<=: )|(?<=^  ))shelftune ({_NAMES})\b([^`\n]*?)(?=`|\.?$)", re.MULTILINE
)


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
        called_from = Path(os.environ[CALLED_FROM])
        name, rest = found.groups()
        if Path.cwd() != called_from.resolve() and " -d " not in rest:
            rest += f" -d {shlex.quote(str(Path.cwd()))}"
        if name in ("run", "review") and (flags := os.environ.get(CONFIG_FLAGS)):
            rest += f" {flags}"
        return f"{program(called_from)} {name}{rest}"

    return _COMMAND.sub(spell, message) if CALLED_FROM in os.environ else message
