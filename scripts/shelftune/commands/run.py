"""`shelftune run`: Snakemake on the bundled workflow."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from shelftune.folders import BUNDLE
from shelftune.progress import BRIEF_VARIABLE

# With any of these, what Snakemake itself says is what the user came for.
TALKATIVE = {"-n", "--dry-run", "--dryrun", "-q", "--quiet", "--verbose", "-p", "--printshellcmds"}


def run(directory: Path | None, profile: str | None, passed_on: Sequence[str]) -> None:
    command = [sys.executable, "-P", "-m", "snakemake", *passed_on]
    command += ["--snakefile", str(BUNDLE / "Snakefile")]
    command += ["--directory", str(directory)] if directory else []
    if profile:
        bundled = BUNDLE / "profiles" / Path(profile).name
        own = Path(profile).exists() or not bundled.exists()
        command += ["--profile", profile if own else str(bundled)]
    if not TALKATIVE & set(passed_on):
        os.environ[BRIEF_VARIABLE] = "1"
    os.execv(sys.executable, command)
