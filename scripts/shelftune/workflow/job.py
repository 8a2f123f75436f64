"""The command of every rule: run a stage, and record what its results were made from.

It runs wherever Snakemake puts the job, so the build leaves what it must know in a ticket.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import psutil

from shelftune.errors import UserError
from shelftune.folders import BUILD_FILE, STORE
from shelftune.runtime.files import read_cached, read_json, write_json
from shelftune.runtime.progress import logging_to
from shelftune.runtime.stage import advice, say_error
from shelftune.workflow.records import Fingerprint, Listing, StageRecord, listing

JOBS = STORE / "jobs"
VMSTAT = Path("/proc/vmstat")


@dataclass(frozen=True)
class Ticket:
    fingerprint: Fingerprint
    context: Fingerprint
    digests: Listing
    inputs: dict[str, str]
    outputs: dict[str, str]
    sources: dict[str, str]
    """The user's files behind an entry of the fingerprint. They can change while the stage runs."""
    flags: list[str]
    """Extra flags for the stage, which only the build knows."""
    refusal: str
    """If set, the stage does not run, and this is its error."""

    def save(self, stage: str) -> None:
        write_json(JOBS / f"{stage}.json", asdict(self))

    @classmethod
    def load(cls, stage: str) -> "Ticket":
        return cls(**read_json(JOBS / f"{stage}.json"))

    def record(self) -> StageRecord:
        """A source that changed during the build may have been read halfway, and changed back."""
        started = BUILD_FILE.stat().st_mtime_ns
        changed = {
            name: "changed during the build"
            for name, path in self.sources.items()
            if name in self.fingerprint and Path(path).exists()
            if Path(path).stat().st_ctime_ns > started
        }
        outputs = listing(self.outputs.values())
        return StageRecord(self.fingerprint | changed, self.digests, outputs, True, self.context)


@dataclass(frozen=True)
class JobStatus:
    slurm_id: str | None = None
    code: int | None = None
    """The stage's exit status, or minus the signal that ended it. None until it ends."""
    out_of_memory: bool = False

    def save(self, stage: str) -> None:
        write_json(JOBS / f"{stage}.status.json", asdict(self))

    @classmethod
    def load(cls, stage: str) -> "JobStatus | None":
        """None if the stage has not started in this build."""
        found = read_cached(JOBS / f"{stage}.status.json")
        return cls(**found) if found else None


def any_stage_failed() -> bool:
    return any((read_cached(path) or {}).get("code") for path in JOBS.glob("*.status.json"))


def _memory_kills() -> int:
    """How many processes Linux has killed for lack of memory. Other systems do not say."""
    found = VMSTAT.exists() and re.search(r"^oom_kill (\d+)", VMSTAT.read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def run_job(stage: str, command: list[str]) -> int:
    ticket, kills, slurm_id = Ticket.load(stage), _memory_kills(), os.environ.get("SLURM_JOB_ID")
    Path(f"logs/{stage}.log").unlink(missing_ok=True)
    JobStatus(slurm_id, 1 if ticket.refusal else None).save(stage)
    if ticket.refusal:
        raise UserError(ticket.refusal)
    earlier = StageRecord.load(stage) or ticket.record()
    replace(earlier, finished=False).save(stage)
    code = subprocess.run([*command, *ticket.flags]).returncode
    if code == 0:
        ticket.record().save(stage)
    JobStatus(slurm_id, code, _memory_kills() > kills).save(stage)
    return code


def _terminate_stage(*_: object) -> None:
    for child in psutil.Process().children():
        child.terminate()


def main() -> None:
    """Takes Snakemake's process id, the stage's module and its flags. The log names the stage."""
    _, owner, module, *flags = sys.argv
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--log", type=Path, required=True)
    log = parser.parse_known_args(flags)[0].log
    # This process outlives the stage, to record how it ended. Ctrl-C reaches the stage directly.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, _terminate_stage)
    command = [
        sys.executable,
        "-P",
        "-m",
        module,
        *flags,
        f"--owner={owner}",
        f"--build={BUILD_FILE}",
    ]
    try:
        sys.exit(run_job(log.stem, command) != 0)
    except (UserError, OSError) as error:
        with logging_to(log, "a"):
            say_error(advice(error) or str(error), log.stem)
        sys.exit(1)


if __name__ == "__main__":
    main()
