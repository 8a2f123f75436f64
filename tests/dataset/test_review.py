from pathlib import Path

import pytest

from shelftune.dataset.review import approve, check_approved
from shelftune.errors import UserError


def test_approval_is_of_one_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = Path("dataset.jsonl")
    with pytest.raises(UserError, match=r"shelftune run dataset\.jsonl"):
        approve(rows)
    rows.write_text("first\n")
    with pytest.raises(UserError, match=r"awaits.*report\.csv.*curation\.csv.*run approve"):
        check_approved(rows)
    approve(rows)
    check_approved(rows)
    rows.write_text("second\n")
    with pytest.raises(UserError, match="has changed"):
        check_approved(rows)
    approve(rows)
    rows.write_text("first\n")
    check_approved(rows)
