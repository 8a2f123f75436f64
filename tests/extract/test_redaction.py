import json

import pytest

from extract.book_files import Text, docx, epub_members, mobi, pdf, tagged, typeset, zipped
from shelftune.extract.prose.redaction import Redactor
from shelftune.extract.source import Unreadable

VALUE = "Zq7" * 12


def redact(text, code):
    secrets = Redactor(code)
    return secrets.redact(text), secrets.count


@pytest.mark.parametrize(
    "form",
    [
        'API_KEY = "{}"',
        "db_password: str = '{}'",
        "const clientSecret = `{}`;",
        '{{"auth_token": "{}"}}',
        'password := "{}"',
        'os.environ.get("DB_PASS", "{}")',
        'process.env.API_KEY || "{}";',
        '#define WIFI_PASSWORD "{}"',
        "export SERVICE_TOKEN={}",
        'connect("postgres://app:{}@db/tides")',
        "# ghp_{}",
        'client("sk-{}")',
        "-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_in_code_goes(form):
    code = form.format(VALUE)
    text, count = redact(code, code=True)
    assert "Zq7" not in text
    assert (count, text.count("\n")) == (1, code.count("\n"))


@pytest.mark.parametrize(
    "code",
    [
        'password = os.environ["PASSWORD"]',
        "connect(token=token, password=given)",
        'eos_token = "<|im_end|>"',
        'PASSWORD="${DB_PASSWORD}"',
        'tokenizer = "tokenizer.json"',
        'fields = ("token", "expiry")',
        "# A risk-neutral-pricing-model-2024 note",
        'f"postgres://{user}:{password}@db"',
    ],
)
def test_ordinary_code_stays(code):
    assert redact(code, code=True) == (code, 0)


@pytest.mark.parametrize(
    ("name", "form"), [("a.txt", "Use {} here."), ("a.jsonl", '{{"text": "{}"}}'), ("a.py", "# {}")]
)
def test_a_token_reaches_no_kind_of_book(read, name, form):
    book = read(name, form.format(f"ghp_{VALUE}"))
    assert VALUE not in repr(book)
    assert book.notes == ["1 secret replaced with REDACTED."]


def word_file(texts):
    return docx("".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in texts))


FORMATS = {
    "a.pdf": lambda texts: pdf([typeset(texts)]),
    "a.epub": lambda texts: zipped(epub_members({"a.xhtml": tagged(texts)})),
    "a.docx": word_file,
    "a.mobi": lambda texts: mobi(f"<html><body>{tagged(texts)}</body></html>"),
    "a.md": "\n\n".join,
}
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize("name", FORMATS)
def test_tokens_and_a_key_of_many_paragraphs_go_from_every_format(read, name):
    texts = [f"Log in with ghp_{VALUE} today.", BEGIN, VALUE, VALUE[::-1], END, "Then trade."]
    book = read(name, FORMATS[name](texts))
    assert " ".join(block.text for block in book.blocks).split() == (
        ["Log", "in", "with", "REDACTED", "today.", "REDACTED", "Then", "trade."]
    )
    assert "Zq7" not in repr(book)
    assert book.notes == ["2 secrets replaced with REDACTED."]


def test_a_title_a_heading_and_a_navigation_entry_are_redacted(read):
    item = '<item id="n" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>'
    members = epub_members({"a.xhtml": f"<h1>Key ghp_{VALUE}</h1><p>Text.</p>"}, item)
    members["OPS/book.opf"] = members["OPS/book.opf"].replace("Tides", f"On hf_{VALUE}")
    members["OPS/nav.xhtml"] = f'<nav><ol><li><a href="a.xhtml">Key ghp_{VALUE}</a></li></ol></nav>'
    book = read("a.epub", zipped(members))
    assert (book.title, book.blocks[0].text) == ("On REDACTED", "Key REDACTED")
    assert book.blocks[1].outline == ("Key REDACTED",)


@pytest.mark.parametrize("start", [VALUE, VALUE[:6]], ids=["late", "early"])
def test_a_token_that_the_margin_breaks_goes_whole(read, start):
    lines = [Text(f"Paste into the box the token ghp_{start}", 100), Text(f"{VALUE} and go.", 112)]
    assert "Zq7" not in repr(read("a.pdf", pdf([lines])))


@pytest.mark.parametrize(
    "text",
    [
        f"A key opens with {BEGIN} and then has some base64, up to the line {END} at its end.",
        f"A key opens with {BEGIN}. Keep it in /home/alice/projects/keys for later.",
        "The ASIAPACIFICEQUITYFUNDS index fell.",
        "Write the proxy as http://user:password@host in that file.",
        'Bearer bonds have no password: "whoever holds one owns it".',
    ],
)
def test_prose_about_secrets_stays(text):
    assert redact(text, code=False) == (text, 0)


def test_the_text_after_a_key_stays(read):
    after = f"The desk sells calls. Its order number is {VALUE[::-1]}."
    book = read("a.md", f"{BEGIN}\n{VALUE}\n{END}\n\n{after}")
    assert [block.text for block in book.blocks] == ["REDACTED", after]


def test_a_key_without_its_end_line_goes_whole(read):
    assert "Zq7" not in repr(read("a.txt", f"{BEGIN}\n{VALUE}\nZq7A==\n\nThen trade."))


GOOGLE_KEY = f"AIza{VALUE}"
LONG_LINK = f"rates-by-month-and-by-currency.png?key={GOOGLE_KEY}"
CALL = {"name": "rates", "arguments": {GOOGLE_KEY: 1}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"text,{GOOGLE_KEY}\nHigh,tide\n"),
        ("a.html", f'<p>Rates</p><img class="table" src="{LONG_LINK}">'),
        ("a.jsonl", json.dumps({"messages": [{"role": "assistant", "tool_calls": [CALL]}]})),
    ],
    ids=["unused field", "picture", "argument name"],
)
def test_no_note_or_field_name_holds_a_secret(read, name, content):
    assert "Zq7" not in repr(read(name, content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"alice,{GOOGLE_KEY}\nbob,none\n"),
        ("a.csv", f"text,{GOOGLE_KEY},{GOOGLE_KEY}\na,b,c\n"),
        ("a.jsonl", json.dumps({"messages": [{"role": GOOGLE_KEY, "content": "Hello"}]})),
        ("a.json", json.dumps({"data": [{"text": "High"}, [GOOGLE_KEY]]})),
    ],
    ids=["no header", "repeated column", "role", "not a record"],
)
def test_no_rejection_quotes_a_secret(read, name, content):
    with pytest.raises(Unreadable, match="REDACTED") as rejection:
        read(name, content)
    assert "zq7" not in str(rejection.value).lower()


@pytest.mark.parametrize("start", ["AKIA", "ASIA"])
@pytest.mark.parametrize("cut", [4, 9, 19])
def test_an_aws_key_that_the_margin_breaks_goes_whole(read, start, cut):
    key = start + "QZ7X" * 4
    lines = [Text(f"Paste into the box the key {key[:cut]}", 100), Text(f"{key[cut:]} now.", 112)]
    (block,) = read("a.pdf", pdf([lines])).blocks
    assert block.text.split()[-3:] == ["key", "REDACTED", "now."]


@pytest.mark.parametrize("text", ["ASIA 2019 2020 2021 2022", "SLOVAKIA AND THE CZECH LANDS"])
def test_capitals_that_look_like_a_broken_aws_key_stay(text):
    assert redact(text, code=False) == (text, 0)


def test_a_key_split_one_line_to_a_record_goes(read):
    lines = [BEGIN, "Proc-Type: 4,ENCRYPTED", VALUE, VALUE[::-1], "Zq7A", END, VALUE.lower()]
    book = read("a.csv", "\n".join(["text", *(f'"{line}"' for line in lines)]))
    kept = [record.row["text"] for record in book.records]
    assert kept == [*lines[:2], *["REDACTED"] * 3, *lines[-2:]]
