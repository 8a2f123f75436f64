"""`snakemake --logger shelftune`: a console that shows the stages, and each error once.

Snakemake finds a logger plugin by this package's name. Its own log file still gets everything.
"""

import logging
import sys

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._has_jobs = self._stage_failed = False

    def _text(self, record: logging.LogRecord) -> str | None:
        fields, dry_run = vars(record), self.common_settings.dryrun
        event, message = fields.get("event"), record.getMessage()
        self._has_jobs |= event == LogEvent.RUN_INFO and not dry_run
        if event == LogEvent.JOB_INFO and fields["rule_msg"] and not dry_run:
            return f"\n== {fields['rule_msg'].splitlines()[0]}"
        if fields.get("exception") == "MissingRuleException":
            return f"{message}\nTo see the targets: shelftune run --list-rules"
        if record.levelno >= logging.ERROR:
            # Every Snakemake in this environment imports the plugin, so shelftune's import waits.
            from shelftune.workflow.job import any_stage_failed

            # A failed stage has said why, and the build sums that up at its end.
            self._stage_failed |= self._has_jobs and any_stage_failed()
            return None if self._stage_failed else f"{message} {fields.get('rule_msg') or ''}"
        is_news = message == NOTHING_TO_BE_DONE_MSG and not dry_run
        return message if is_news or record.levelno == logging.WARNING else None

    def emit(self, record: logging.LogRecord) -> None:
        if text := self._text(record):
            print(text, file=sys.stderr, flush=True)
