"""What is known of why a build stopped, from Snakemake's log records and the stages' logs."""

import logging
import re
import signal
from collections.abc import Collection, Iterator
from pathlib import Path

from snakemake.logging import get_event
from snakemake_interface_logger_plugins.common import LogEvent

from shelftune.stage import ERROR_PREFIX, STOPPED

LOGS = Path("logs")
VMSTAT = Path("/proc/vmstat")
UNEXPLAINED = "The build stopped. The reason is above, and in .snakemake/log/."
LESS_MEMORY = (
    "Close other programs, or run with --cores 1. In study or train, choose a smaller base, or "
    "lower `train.batch_size` or `train.max_length`."
)

_EXIT = re.compile(
    r"--log '?logs/(?P<stage>\w+)\.log.*"
    r"(?:exit status (?P<status>\d+)|died with <Signals\.\w+: (?P<signal>\d+))",
    re.DOTALL,
)


def _memory_kills() -> int:
    """How many processes Linux has killed for want of memory. Other systems do not say."""
    found = VMSTAT.exists() and re.search(r"^oom_kill (\d+)", VMSTAT.read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


class Failures:
    def __init__(self, started: float) -> None:
        self._started, self._kills = started, _memory_kills()
        self._interrupted = False
        self._signals: dict[str, int] = {}
        self._failed: dict[str, str] = {}
        """What Snakemake, or a cluster through it, said of each stage that failed."""

    def note(self, record: logging.LogRecord) -> bool:
        """A filter that lets every record pass."""
        text = record.getMessage()
        self._interrupted |= text.startswith("Terminating processes on user request")
        if "CalledProcessError" in text and (found := _EXIT.search(text)):
            # A shell gives 128 and the signal's number.
            number = int(found["signal"] or 0) or int(found["status"]) - 128
            if number in set(signal.Signals):
                self._signals[found["stage"]] = number
        if get_event(record) == LogEvent.JOB_ERROR:
            said = f"{text} {getattr(record, 'rule_msg', '')}"
            for log in getattr(record, "log", ())[:1]:
                self._failed.setdefault(Path(log).stem, said)
        return True

    def _log(self, stage: str) -> str:
        log = LOGS / f"{stage}.log"
        is_new = log.exists() and log.stat().st_mtime >= self._started
        return log.read_text("utf-8", "replace") if is_new else ""

    def error(self, stage: str) -> str:
        """What the stage itself gave as its reason."""
        _, found, error = self._log(stage).rpartition(f" {ERROR_PREFIX}")
        return error.strip() if found else ""

    def account(self, unheard: Collection[str]) -> Iterator[str]:
        """A stage prints its own error, but the console does not hear those of `unheard`."""
        if self._interrupted or signal.SIGINT in self._signals.values():
            yield STOPPED
        elif not self._failed:
            yield UNEXPLAINED
        else:
            yield from (self._cause(stage, stage in unheard) for stage in self._failed)

    def _cause(self, stage: str, unheard: bool) -> str:
        log, number = self._log(stage), self._signals.get(stage)
        killed = number == signal.SIGKILL or "BrokenProcessPool" in log
        if "OUT_OF_MEMORY" in self._failed[stage] or (killed and _memory_kills() > self._kills):
            return f"The {stage} stage was killed for want of memory. {LESS_MEMORY}"
        if error := self.error(stage):
            if unheard:
                return f"The {stage} stage stopped. {error}"
            return f"The build ended at {stage}, whose error is above and in logs/{stage}.log."
        if number:
            name = signal.Signals(number).name
            return f"The {stage} stage was ended by {name}. The same command goes on from here."
        if "Traceback (most recent call last)" in log:
            return (
                f"The {stage} stage met a bug in shelftune. To report it, send logs/{stage}.log, "
                "which has the traceback."
            )
        return f"The {stage} stage failed. See logs/{stage}.log and .snakemake/log/."
