import pytest

from shelftune.text.encoding import decode

WESTERN = "“Café” prices rose to £5 – naïve traders didn’t notice.\nÇa coûte très cher.\n"
RUSSIAN = "Прилив приходит дважды в сутки, и лодки выходят в море до рассвета.\n"
JAPANESE = "潮は一日に二度満ちて引くので、漁師は夜明け前に船を出します。\n"
POLISH = "Przypływ przychodzi dwa razy na dobę, a łodzie wypływają w morze przed świtem.\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            (WESTERN, name)
            for name in (
                "utf-8",
                "utf-8-sig",
                "utf-16",
                "utf-16-be",
                "utf-32",
                "cp1252",
            )
        ),
        *((RUSSIAN, name) for name in ("cp1251", "koi8-r", "utf-16-le")),
        *((JAPANESE, name) for name in ("shift-jis", "euc-jp")),
        (POLISH, "cp1250"),
    ],
    ids=lambda value: value[:9],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_common_encodings_and_line_ends(text, encoding, line_end):
    assert decode(text.replace("\n", line_end).encode(encoding)) == text


def test_one_accent_after_much_english():
    text = "plain\n" * 50_000 + "a café"
    assert decode(text.encode("cp1252")) == text
