import pytest

from extract.book_files import Text, docx, epub_members, mobi, pdf, tagged, typeset, zipped
from shelftune.extract.prose.redaction import redact

VALUE = "Zq7" * 12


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


def test_a_token_that_the_margin_breaks_goes_whole(read):
    lines = [Text(f"Paste into the box the token ghp_{VALUE}", 100), Text(f"{VALUE} and go.", 112)]
    assert "Zq7" not in repr(read("a.pdf", pdf([lines])))


@pytest.mark.parametrize(
    "text",
    [
        f"A key opens with {BEGIN} and then has some base64, up to the line {END} at its end.",
        "The ASIAPACIFICEQUITYFUNDS index fell.",
        "Write the proxy as http://user:password@host in that file.",
        'Bearer bonds have no password: "whoever holds one owns it".',
    ],
)
def test_prose_about_secrets_stays(text):
    assert redact(text, code=False) == (text, 0)
