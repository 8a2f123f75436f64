"""Snakemake's console: reasons in words, an error said once, and if asked only the stages.

Its own log file keeps everything.
"""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from snakemake.logging import get_event, logger
from snakemake_interface_logger_plugins.common import LogEvent

from shelftune.invocation import as_typed
from shelftune.progress import say
from shelftune.workflow.failures import Failures
from shelftune.workflow.reasons import Stale

# A failed stage has already said why, and Build.fail sums up at the end.
AFTER_A_FAILED_STAGE = ("CalledProcessError", "Exiting because", "At least one job did not")
# They describe Snakemake's own triggers, and suggest flags that do nothing to our stages.
ABOUT_TRIGGERS = ("Reasons:\n", "Some jobs were triggered by provenance", "Rules with provenance")


def _filter_console(passes: Callable[[logging.LogRecord], bool]) -> None:
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(passes)


def _is_news(record: logging.LogRecord) -> bool:
    event, text = get_event(record), record.getMessage()
    if event == LogEvent.JOB_INFO and (purpose := getattr(record, "rule_msg", None)):
        say(f"\n== {purpose}")
    if event == LogEvent.JOB_ERROR or any(sign in text for sign in AFTER_A_FAILED_STAGE):
        return False
    return record.levelno >= logging.WARNING or text.startswith("Nothing to be done")


def be_brief() -> None:
    _filter_console(_is_news)


def be_silent() -> None:
    _filter_console(lambda record: record.levelno >= logging.ERROR)


def give_reasons(stale: Mapping[str, Stale]) -> None:
    """`stale` is by rule, and is kept up to date by its owner."""

    def reword(record: logging.LogRecord) -> bool:
        fields = vars(record)
        if get_event(record) == LogEvent.JOB_INFO and (found := stale.get(fields["rule_name"])):
            fields.update(reason=str(found), rule_msg=as_typed(fields["rule_msg"] or ""))
        return True

    logger.addFilter(reword)
    _filter_console(lambda record: not record.getMessage().startswith(ABOUT_TRIGGERS))


def watch(failures: Failures) -> None:
    """Snakemake's report of a stage that gave its own reason would only scroll that away."""

    def adds_something(record: logging.LogRecord) -> bool:
        if get_event(record) == LogEvent.JOB_ERROR:
            return not any(failures.error(Path(log).stem) for log in getattr(record, "log", ()))
        text = record.getMessage()
        return not ("CalledProcessError" in text and "$SHELFTUNE_PYTHON" in text)

    logger.addFilter(failures.note)
    _filter_console(adds_something)
