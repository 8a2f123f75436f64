"""Turning the bytes of a user's text file into text, whatever program saved it."""


def decode(data: bytes) -> str:
    """Decode with the encoding that chardet detects.

    Never fails: a byte that cannot be decoded becomes U+FFFD. Line ends become "\\n".
    """
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, max_bytes=len(data) or 1, encoding_era=era, prefer_superset=True)
    text = data.decode(found["encoding"] or "utf-8", "replace")
    text = text.lstrip("\ufeff").rstrip("\x1a")  # DOS ends a file with ^Z.
    # "\r\r\n" is what a second conversion to Windows line ends leaves.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
