import json

import pytest

from shelftune.extract.source import Unreadable

RECORDS = [{"text": "High"}, {"text": "Low"}, {"text": "Neap"}]
LINES = [json.dumps(record) for record in RECORDS]


@pytest.mark.parametrize(
    "saved",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(LINES),
        ",\n".join(LINES),
        json.dumps(RECORDS, indent=2),
        f"[{','.join(LINES)},]",
        "".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps({"note": "data", "data": RECORDS}, indent=1),
        json.dumps([record["text"] for record in RECORDS]),
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_every_layout_gives_the_same_rows(read, name, saved):
    book = read(name, saved)
    assert book.kind == "records"
    assert [record.row for record in book.records] == RECORDS


def test_each_record_knows_its_line(read):
    book = read("a.json", json.dumps({"data": RECORDS}, indent=1))
    assert [record.line for record in book.records] == [3, 6, 9]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"text": "Low"', "line 2"),
        ("{'text': 'Low'}", "line 2, column 2"),
        ('{"title": "Low"}', r"line 2: the fields are title.*extract\.template"),
        ("7", "line 2: 7 is not a record"),
    ],
)
def test_an_error_gives_its_line(read, second, message):
    with pytest.raises(Unreadable, match=message):
        read("a.jsonl", "\n".join([LINES[0], second, LINES[2]]))


@pytest.mark.parametrize(
    "wrapper",
    [
        {"one": RECORDS[:1], "tags": ["a"], "two": RECORDS[1:]},
        {"export": {"one": RECORDS[:2]}, "more": RECORDS[2:]},
        {"content": "Tides", "items": RECORDS},
    ],
)
def test_every_list_of_records_in_a_wrapper_is_read(read, wrapper):
    book = read("a.json", json.dumps(wrapper))
    assert [record.row for record in book.records] == RECORDS
    assert bool(book.notes) == ("content" in wrapper)


def test_an_article_is_not_given_up_for_its_comments(read):
    article = {"text": "The tide turns twice a day. " * 9, "comments": RECORDS}
    book = read("a.json", json.dumps(article))
    assert [record.row for record in book.records] == [{"text": article["text"].strip()}]
    assert "not used: comments" in book.notes[0]
