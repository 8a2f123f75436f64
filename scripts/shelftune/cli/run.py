"""`shelftune run`: Snakemake on the bundled workflow."""

import os
import sys
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path

from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE
from shelftune.workflow.guards import check_disk
from shelftune.workflow.launch import BRIEF, SNAKEFILE, SNAKEMAKE

# With any of these, what Snakemake itself says is what the user came for.
TALKATIVE = {"-n", "--dry-run", "--dryrun", "-q", "--quiet", "--verbose", "-p", "--printshellcmds"}


def _names_a_box(directory: Path | None, passed_on: Sequence[str]) -> bool:
    """Unless the user says how jobs are run. The build reports a config that is not valid."""
    chosen = any(word.partition("=")[0] in ("-e", "--executor") for word in passed_on)
    if chosen or os.environ.get("SNAKEMAKE_PROFILE"):
        return False
    with chdir(directory or "."), suppress(UserError):
        return bool(load_config({}).ssh.host)
    return False


def run(directory: Path | None, profile: str | None, passed_on: Sequence[str]) -> None:
    with chdir(directory or "."):
        check_disk()
    command = [*SNAKEMAKE, *passed_on, *SNAKEFILE]
    command += ["--directory", str(directory)] if directory else []
    if profile is None and _names_a_box(directory, passed_on):
        profile = str(BUNDLE / "profiles/ssh")
    if profile:
        bundled = BUNDLE / "profiles" / Path(profile).name
        own = Path(profile).exists() or not bundled.exists()
        command += ["--profile", profile if own else str(bundled)]
    if not TALKATIVE & set(passed_on):
        command += BRIEF
    os.execv(sys.executable, command)
