"""Turning the bytes of a user's text file into text, whatever program saved it."""


def decode(data: bytes, declared: str | None = None) -> str:
    """Decode as chardet detects, or as `declared` unless the bytes are plainly Unicode.

    Never fails: a byte that cannot be decoded becomes U+FFFD. Line ends become "\\n".
    """
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )["encoding"]
    name = found or "utf-8"
    try:
        text = data.decode(name if name.lower().startswith("utf") else declared or name, "replace")
    except LookupError:  # What it declares is no encoding.
        text = data.decode(name, "replace")
    text = text.lstrip("\ufeff").rstrip("\x1a")  # DOS ends a file with ^Z.
    # "\r\r\n" is what a second conversion to Windows line ends leaves.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
