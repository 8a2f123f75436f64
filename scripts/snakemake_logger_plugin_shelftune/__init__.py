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
        self._has_jobs = self._has_problem = False

    def emit(self, record: logging.LogRecord) -> None:
        fields, text = vars(record), None
        event = fields.get("event")
        if event == LogEvent.JOB_INFO and fields["rule_msg"] and not self.common_settings.dryrun:
            text = f"\n== {fields['rule_msg'].splitlines()[0]}"
        elif record.msg == NOTHING_TO_BE_DONE_MSG and not self.common_settings.dryrun:
            text = record.msg
        elif fields.get("exception") == "MissingRuleException":
            text = f"{record.getMessage()}\nTo see the targets: shelftune run --list-rules"
        elif record.levelno >= logging.WARNING and not self._has_problem:
            # A failed stage has said why, and the build sums that up at its end.
            self._has_problem = event == LogEvent.JOB_ERROR
            is_of_a_job = self._has_jobs and event in (LogEvent.JOB_ERROR, LogEvent.ERROR)
            text = None if is_of_a_job else record.getMessage()
        self._has_jobs |= event == LogEvent.RUN_INFO
        if text:
            print(text, file=sys.stderr, flush=True)
