"""`shelftune review`: serve the review page, which saves each decision at once."""

import os
import sys
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from shelftune.errors import UserError
from shelftune.report.live import MANIFEST, RELEVANT
from shelftune.runtime.progress import counted, say
from shelftune.serve.guards import KEY_VARIABLE
from shelftune.serve.listener import listen
from shelftune.serve.review import Review, application
from shelftune.workflow.launch import BuildFailed, build
from shelftune.workflow.records import StageRecord


def _select(arguments: Sequence[str]) -> Path:
    """Bring the selection up to date, and return the curation file that it used."""
    try:
        build(["relevant/manifest.json", *arguments])
    except BuildFailed:
        if not (StageRecord.load("select") and MANIFEST.exists() and RELEVANT.exists()):
            raise UserError("There is nothing to review until the error above is fixed.") from None
        say("The page shows the passages of the last build that selected any.")
    record = StageRecord.load("select")
    if record is None:
        raise UserError("No passages were selected. Leave out flags that build nothing, like -n.")
    return Path(record.fingerprint["select.curation"]).expanduser()


def _has_a_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.stderr.isatty() and bool(display or sys.platform == "darwin")


def review(host: str, port: int, no_browser: bool, passed_on: Sequence[str]) -> None:
    listener = listen(host, port)
    with listener.socket:
        curation = _select(passed_on)
        page = Review(curation, passed_on)
        if listener.key:
            say(f"Listening on {host}. The page asks for the key in {KEY_VARIABLE}.")
        say(
            f"\nReview {counted(len(page.live.content.books), 'file')} at {listener.url}\n"
            f"Each decision is saved in {curation} at once. Stop with Ctrl-C, "
            "and build with `shelftune run`."
        )
        if _has_a_screen() and not no_browser:
            webbrowser.open(listener.url)
        listener.run(application(page, listener.key))
