"""Turning the bytes of a user's text file into text, whatever program saved it."""

import codecs
import re

# UTF-32 comes first, as its little-endian mark starts with UTF-16's.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Given a short text and every encoding there is, the detector picks a museum piece.
COMMON = (
    *(f"cp{number}" for number in (*range(1250, 1259), 437, 850, 866, 874, 932, 949)),
    *("iso8859-2", "iso8859-5", "iso8859-7", "iso8859-15", "koi8-r", "koi8-u", "mac-roman"),
    *("big5", "euc-jp", "euc-kr", "gb18030", "shift-jis"),
)
SAMPLE_BYTES = 100_000
STRAY_BYTE = re.compile("[\udc80-\udcff]")


def decode(data: bytes, declared: str | None = None) -> str:
    """Decode by byte-order mark, then as UTF-8, then as `declared`, then by detection.

    Never fails. Line ends become "\\n".
    """
    text = _decode(data, declared).lstrip("\ufeff").rstrip("\x1a")  # DOS ends a file with ^Z.
    # "\r\r\n" is what a second conversion to Windows line ends leaves.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, declared: str | None) -> str:
    for mark, name in MARKS:
        if data.startswith(mark):
            body = data[len(mark) :]
            return _decode(body, declared) if name == "utf-8" else body.decode(name, "replace")
    if wide := _unmarked_utf16(data[:SAMPLE_BYTES]):
        return data.decode(wide, "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        pass
    escaped = data.decode("utf-8", "surrogateescape")
    stray = len(STRAY_BYTE.findall(escaped))
    if len(escaped) - len(escaped.encode("ascii", "ignore")) >= 3 * stray:
        # UTF-8 with a line pasted in from a Windows program.
        return STRAY_BYTE.sub(_as_windows, escaped)
    if declared:
        try:
            return data.decode(_superset(declared))
        except (LookupError, ValueError):
            pass
    return data.decode(_detect(data), "replace")


def _as_windows(stray: re.Match[str]) -> str:
    return stray[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace")


def _unmarked_utf16(sample: bytes) -> str | None:
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 20 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _superset(name: str) -> str:
    """Files that claim Latin-1 hold Windows quotes and dashes, as browsers assume."""
    return "cp1252" if codecs.lookup(name).name in ("iso8859-1", "ascii") else name


def _detect(data: bytes) -> str:
    import chardet

    # A long English preamble would use up the detector's sample.
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:SAMPLE_BYTES]
    try:
        return _superset(chardet.detect(sample, include_encodings=COMMON)["encoding"] or "cp1252")
    except LookupError:
        return "cp1252"
