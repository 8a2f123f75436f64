"""Starting Snakemake on the bundled workflow, for a command that needs a build or its plan."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.invocation import CALLED_FROM
from shelftune.progress import BRIEF_VARIABLE
from shelftune.stage import ERROR_PREFIX
from shelftune.workflow.reasons import Stale

PLAN_VARIABLE = "SHELFTUNE_PLAN_FILE"
PROFILE_NOTICE = "Using workflow specific profile"
"""Snakemake says it before it reads the Snakefile, which quiets the rest."""


class BuildFailed(UserError):
    pass


def _snakemake(arguments: Sequence[str], environment: dict[str, str], echo: bool) -> str:
    """Run it in the working folder, and return what it said."""
    command = [sys.executable, "-P", "-m", "snakemake", *arguments]
    command += ["--snakefile", str(BUNDLE / "Snakefile"), "--directory", str(Path.cwd())]
    said = ""
    with subprocess.Popen(
        command,
        cwd=os.environ.get(CALLED_FROM),  # Paths in the arguments are as the user typed them.
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            if line.startswith(PROFILE_NOTICE):
                continue
            said += line
            if echo:
                print(line, end="", file=sys.stderr, flush=True)
    if process.returncode:
        raise BuildFailed(said.split(ERROR_PREFIX, 1)[-1].strip())
    return said


def build(arguments: Sequence[str]) -> None:
    """Build these targets. The console follows the stages, and a failure raises BuildFailed."""
    _snakemake(arguments, {BRIEF_VARIABLE: "1"}, echo=True)


def stale_stages(arguments: Sequence[str] = (), *, quiet: bool = False) -> list[Stale]:
    """What a build of the working folder would run, in order. Nothing is fetched or built.

    `arguments` are Snakemake's, such as targets. What a dry run warns of goes to the console.
    """
    with TemporaryDirectory() as scratch:
        plan = Path(scratch) / "plan.json"
        said = _snakemake([*arguments, "-n"], {PLAN_VARIABLE: str(plan)}, echo=False)
        print("" if quiet else said, end="", file=sys.stderr)
        found = json.loads(plan.read_bytes())
    return [Stale(each["stage"], tuple(each["reasons"]), each["certain"]) for each in found]


def hand_back(stale: Sequence[Stale]) -> None:
    """The Snakefile's half of `stale_stages`."""
    if plan := os.environ.get(PLAN_VARIABLE):
        Path(plan).write_text(json.dumps([asdict(each) for each in stale]), "utf-8")
