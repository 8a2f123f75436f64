"""The pause for review: training waits until the user has approved this very dataset."""

from pathlib import Path

from shelftune.errors import UserError
from shelftune.files import file_digest, read_cached, write_json
from shelftune.folders import STORE
from shelftune.progress import say
from shelftune.stage import run_stage

APPROVALS = STORE / "approved.json"


def _approved() -> list[str]:
    return list((read_cached(APPROVALS) or {}).get("datasets", []))


def check_approved(rows: Path) -> None:
    """Stop unless a dataset with exactly these rows has been approved in this folder."""
    approved = _approved()
    if file_digest(rows) not in approved:
        state = "has changed since you approved it" if approved else "awaits your review"
        raise UserError(
            f"The dataset {state} (`select.require_review` is on). "
            f"Read {rows.parent / 'relevant' / 'report.csv'}, overrule what you disagree with in "
            "the curation file (`select.curation`, by default curation.csv), "
            "then run `shelftune run approve` and build again."
        )


def approve(rows: Path) -> None:
    """Remember that the user accepts this dataset."""
    if not rows.is_file():
        raise UserError(f"There is no {rows} to approve. Run `shelftune run dataset.jsonl` first.")
    write_json(APPROVALS, {"datasets": sorted({*_approved(), file_digest(rows)})})
    say(f"Approved {rows}. Build again to go on to training.")


if __name__ == "__main__":
    run_stage(approve)
