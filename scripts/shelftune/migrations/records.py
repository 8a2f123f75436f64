"""Migrations of the stage records in .shelftune/made/."""

import shutil
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.folders import STORE
from shelftune.runtime.files import read_cached, write_json

RECORDS = STORE / "made"
RESULTS = {"study": Path("results/study.jsonl"), "train": Path("results/adapter")}


def record_first_release_training(_: Config) -> None:
    """Format 1 kept no records. These say that its way to study and train is no longer ours."""
    stats = read_cached(Path("results/study.stats.json"))
    if not stats or "sentences_by_row" in stats:
        return
    for stage, result in RESULTS.items():
        if result.exists() and not (RECORDS / f"{stage}.json").exists():
            record = {"inputs": {}, "outputs": {}, "finished": True, "context": {}}
            write_json(RECORDS / f"{stage}.json", {"fingerprint": {f"{stage} version": 0}} | record)


def copy_records_beside_results(_: Config) -> None:
    """Format 2 kept one copy, and fell back on Snakemake's metadata when that was lost."""
    if RECORDS.exists() and Path("results").exists():
        shutil.copytree(RECORDS, "results/.made", dirs_exist_ok=True)
