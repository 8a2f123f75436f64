"""The review_page rule: the books and passages, before any training."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.progress import say
from shelftune.report.page import write_page
from shelftune.report.shelf import read_shelf
from shelftune.stage import run_stage


def review_page(config: Config, books: Path, relevant: Path, output: Path) -> None:
    """Show what was kept and dropped, with switches to overrule it."""
    write_page(output, "review", shelf=read_shelf(books, relevant, Path(config.select.curation)))
    say(f"Open {output} in a browser to see each passage, and to keep or drop it.")


if __name__ == "__main__":
    run_stage(review_page)
