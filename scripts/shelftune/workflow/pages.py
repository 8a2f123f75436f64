"""Marking a static page whose switches no longer stand for the curation file.

Its download would erase the decisions that were made since.
"""

from dataclasses import replace
from pathlib import Path

from shelftune.digests import file_fingerprint
from shelftune.workflow.records import Record

PAGES = {"review_page": Path("results/review.html"), "report": Path("results/report.html")}
CURRENT, OUTDATED = b'data-current="1"', b'data-current="0"'
HEAD_BYTES = 100


def mark_outdated_pages(curation: str) -> None:
    now = file_fingerprint(curation)
    for stage, page in PAGES.items():
        record = Record.load(stage)
        if record and record.fingerprint.get("curation") != now and page.exists():
            # The file may be set back, and the page must be made again even then.
            replace(record, finished=False).save(stage)
            with page.open("r+b") as file:
                head = file.read(HEAD_BYTES)
                file.seek(0)
                file.write(head.replace(CURRENT, OUTDATED))
