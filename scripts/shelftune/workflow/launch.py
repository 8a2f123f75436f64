"""Starting Snakemake on the bundled workflow, for a command that needs a build or its plan."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from shelftune.errors import UserError
from shelftune.folders import BUNDLE, PLAN_FILE
from shelftune.runtime.files import read_json
from shelftune.runtime.invocation import CALL
from shelftune.runtime.stage import ERROR_PREFIX
from shelftune.workflow.guards import check_disk
from shelftune.workflow.reasons import Stale

SNAKEMAKE = [sys.executable, "-P", "-m", "snakemake"]
SNAKEFILE = ["--snakefile", str(BUNDLE / "Snakefile")]
BRIEF = ["--logger", "shelftune"]


class BuildFailed(UserError):
    pass


def _snakemake(arguments: Sequence[str], echo: bool) -> str:
    """Run Snakemake in the working folder, and return what it printed."""
    check_disk()
    said = ""
    with subprocess.Popen(
        [*SNAKEMAKE, *arguments, *BRIEF, *SNAKEFILE, "--directory", str(Path.cwd())],
        cwd=CALL.get("called_from"),  # Paths in the arguments are as the user typed them.
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            if not said and "profiles/default" in line:  # Printed before any logger is set up.
                continue
            said += line
            if echo:
                print(line, end="", file=sys.stderr, flush=True)
    if process.returncode:
        raise BuildFailed(said.split(ERROR_PREFIX, 1)[-1].strip())
    return said


def build(arguments: Sequence[str]) -> None:
    """Build these targets. The console follows the stages, and a failure raises BuildFailed."""
    _snakemake(arguments, echo=True)


def stale_stages(arguments: Sequence[str] = (), *, quiet: bool = False) -> list[Stale]:
    """What a build of the working folder would run, in order. Nothing is fetched or built.

    `arguments` are Snakemake's, such as targets. The dry run's warnings go to the console.
    """
    said = _snakemake([*arguments, "-n"], echo=False)
    print("" if quiet else said, end="", file=sys.stderr)
    found = read_json(PLAN_FILE)["stages"]
    return [Stale(each["stage"], tuple(each["reasons"]), each["certain"]) for each in found]
