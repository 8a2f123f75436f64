import pytest

from shelftune.errors import UserError
from shelftune.evaluate.questions import Question, read_questions

GOOD = '{"question": "Who runs the café?", "answers": ["Zoë", "Zoë Park"]}'
READ = [Question("Who runs the café?", ("Zoë", "Zoë Park"))]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "questions.jsonl"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(file, encoding):
    file.write_bytes(f"{GOOD}\r\n".encode(encoding))
    assert read_questions(file) == READ


@pytest.mark.parametrize(
    "text",
    [
        f"\n\n# mine\n  {GOOD}  \n// done",
        f"[\n{GOOD},\n]",
        GOOD.replace(", ", ",\n  "),
        GOOD.replace('"question"', '"id": 7, "Question "'),
        f"{GOOD}\n{GOOD}",
        f"```json\n{GOOD}\n```",
        GOOD.replace("Who runs", "Who\xa0runs\u200b"),
        '{"question": "Who runs the café?", "answer": "Zoë"}\n' + GOOD,
    ],
)
def test_layouts(file, text):
    file.write_text(text, "utf-8")
    assert read_questions(file) == READ


def test_numbers_keep_their_spelling(file):
    file.write_text('{"question": "How much?", "answers": [1987, 2.50]}')
    assert read_questions(file)[0].answers == ("1987", "2.50")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"question": "Who?", "answers": ["A"]', "not JSON"),
        ("{“question”: “Who?”}", "straight double quotes"),
        ('{"question": "Who?", "answers": ["A"],}', "no comma before a closing bracket"),
        ("Who?,Ann", "not JSON"),
        ('"Who?"', "not a JSON object"),
        ('{"prompt": "Who?", "answers": ["A"]}', '"question" is missing'),
        ('{"question": "Who?"}', '"answers" is missing'),
        ('{"question": "Who?", "answers": []}', '"answers" is missing or empty'),
        ('{"question": "Who?", "answers": [" "]}', 'the answer " "'),
        ('{"question": "Is it?", "answers": [true]}', "the answer true"),
    ],
)
def test_a_mistake_names_file_line_and_cause(file, line, cause):
    file.write_text(f"{GOOD}\n\n{line}\n{GOOD}\n", "utf-8")
    with pytest.raises(UserError) as raised:
        read_questions(file)
    assert str(raised.value).startswith(f"{file}, line 3: ")
    assert cause in str(raised.value)


def test_an_absent_or_empty_file(file):
    with pytest.raises(UserError, match=r"Fix `eval\.questions`"):
        read_questions(file)
    file.write_text("\n")
    with pytest.raises(UserError, match="holds no questions"):
        read_questions(file)
    assert read_questions(file, empty_ok=True) == []
