"""The pause for review: training waits until the user has approved this very dataset."""

from pathlib import Path

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.runtime.files import file_digest, read_cached, write_json
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage

APPROVALS = STORE / "approved.json"


def _approved() -> list[str]:
    return list((read_cached(APPROVALS) or {}).get("datasets", []))


def is_approved(rows: Path) -> bool:
    """Whether a dataset with exactly these rows has been approved in this folder."""
    return rows.is_file() and file_digest(rows) in _approved()


def check_approved(rows: Path) -> None:
    if not is_approved(rows):
        state = "has changed since you approved it" if _approved() else "awaits your review"
        raise UserError(
            f"The dataset {state} (`select.require_review` is on). Choose its text and approve it "
            f"with `shelftune review`. Or read {rows.parent / 'relevant' / 'report.csv'}, overrule "
            "it in the curation file (`select.curation`, by default curation.csv), and run "
            "`shelftune run approve`. Then build again."
        )


def approve(rows: Path) -> None:
    """Remember that the user accepts this dataset."""
    if not rows.is_file():
        raise UserError(f"There is no {rows} to approve. Run `shelftune run dataset.jsonl` first.")
    write_json(APPROVALS, {"datasets": sorted({*_approved(), file_digest(rows)})})
    say(f"Approved {rows}. Build again to go on to training.")


if __name__ == "__main__":
    run_stage(approve)
