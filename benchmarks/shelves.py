"""The data stages and the index, for the benchmarks of search."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from shelftune.folders import BUNDLE
from shelftune.select.passage import Passage, read_passages, selections

RELEVANT = Path("results/relevant/manifest.json")


def build_index(books: Path, **search: object) -> None:
    """In the current folder, with all body text kept."""
    config = {"library": str(books), "topic": None, "extract": {"ocr": False}, "search": search}
    Path("config.yaml").write_text(json.dumps(config), "utf-8")
    command = [sys.executable, "-m", "snakemake", "index.sqlite", "-s", str(BUNDLE / "Snakefile")]
    subprocess.run([*command, "--quiet", "all"], check=True, stdout=sys.stderr)


def kept_passages(manifest: Path = RELEVANT) -> Iterator[Passage]:
    for book in selections(manifest):
        yield from (p for p in read_passages(manifest, book) if p.decision == "keep")
