import pytest

from shelftune.extract.redaction import redact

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
