import pytest

from shelftune.extract.source import Unreadable

CLEAN = 'question,answer\nWhy?,"The moon, café\nand ""sun""."\nWhen?,Twice.\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("?,", "?\t").replace("question,", "question\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace("?,", "?;").replace("question,", "question;"),
        "My questions,\n,\n" + CLEAN + ",\n\n",
        CLEAN.replace("question,answer", " Question , ANSWER ,"),
        f"```csv\n{CLEAN}```",
        CLEAN.replace("When", "question,answer\nWhen"),
    ],
    ids=[
        "Excel",
        "Windows",
        "Unicode text",
        "semicolons",
        "title",
        "typed header",
        "chat",
        "joined",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, saved):
    rows = [record.row for record in read("a.csv", saved).records]
    assert [[message["content"] for message in row["messages"]] for row in rows] == [
        ["Why?", 'The moon, café\nand "sun".'],
        ["When?", "Twice."],
    ]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN + "How?,By pull, mostly\n", "line 5: the row has 3 cells"),
        (CLEAN + 'How?,"By pull\nWho?,Nobody\n', "row on line 5"),
        ('prompt\tanswer\nSaid?\t"Never\nWhy?\tMoon\nWide?\t12"\n', "row on line 2"),
        ('prompt,answer\nWhy?,Moon\n"Said?,Never\nIs it 12",Yes\n', "row on line 3"),
        (CLEAN + "How?,\n", "line 5: `answer` is empty"),
        ("port;height\nDover;6\n", "line 1: the fields are port, height"),
        ("text,Text\na,b\n", "two columns are named `text`"),
    ],
)
def test_an_error_gives_its_line(read, saved, message):
    with pytest.raises(Unreadable, match=message):
        read("a.csv", saved)


def test_a_cell_of_several_lines_may_hold_commas(read):
    answer = "It costs, at most,\n1,000 pounds"
    (record,) = read("a.csv", f'question,answer\nHow much?,"{answer}"\n').records
    assert record.row["messages"][1]["content"] == answer


def test_a_terminals_colour_codes_are_dropped(read):
    assert read("a.csv", "text\n\x1b[32mHigh tide\x1b[0m\n").records[0].row == {"text": "High tide"}


def test_columns_that_are_not_used_are_named(read):
    book = read("a.csv", "Question,A,B,Spare,Answer\nWhich?,Ebb,Flood,,B\n")
    assert book.notes == ["Fields that are not used: A, B. `extract.template` can use them."]
    assert read("a.csv", CLEAN).notes == []
