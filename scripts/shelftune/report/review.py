"""The review_page rule: a read-only copy of the review page."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.report.page import render
from shelftune.report.passages import ReviewContent
from shelftune.runtime.files import read_json, write_text
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage


def review_page(config: Config, books: Path, relevant: Path, output: Path) -> None:
    """Show which passages were kept and dropped, and why."""
    content = ReviewContent(books, relevant, {})
    state = content.decisions() | {"idle": read_json(relevant)["unmatched_curation"]}
    write_text(output, render("review", content=content, state=state))
    say(f"Open {output} to read the passages. To keep or drop them, run `shelftune review`.")


if __name__ == "__main__":
    run_stage(review_page)
