"""Snakemake's console, cut down to an account of the stages. Its own log file keeps everything."""

import logging

from snakemake.logging import get_event, logger
from snakemake_interface_logger_plugins.common import LogEvent

from shelftune.progress import say

# A failed stage has already said why, and Build.fail says it again at the end.
AFTER_A_FAILED_STAGE = ("CalledProcessError", "Exiting because", "At least one job did not")


def _is_news(record: logging.LogRecord) -> bool:
    event, text = get_event(record), record.getMessage()
    if event == LogEvent.JOB_INFO and (purpose := getattr(record, "rule_msg", None)):
        say(f"\n== {purpose}")
    if event == LogEvent.JOB_ERROR or any(sign in text for sign in AFTER_A_FAILED_STAGE):
        return False
    return record.levelno >= logging.WARNING or text.startswith("Nothing to be done")


def be_brief() -> None:
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(_is_news)
