"""Keys of the extract stage."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, field_validator

from shelftune.config.section import Section


def _listed(value: Any) -> Any:
    """The command line gives a list as one string with commas."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Extract(Section):
    min_chars: NonNegativeInt = 2000
    ocr: bool | str = True
    """False, true for English, or Tesseract's names for languages: deu, eng+fra."""
    exclude: Names = ()
    """Files and folders to pass over, as lines of a .gitignore at the top of the library."""
    template: str | None = None
    """Turns a record with any fields into text: "%question% %answer%"."""
    languages: Names = ()
    """The programming languages to read. Empty means all."""
    max_code_kb: PositiveFloat = 200
    max_file_mb: PositiveFloat = 1000
    max_unpacked_mb: PositiveFloat = 2000
    max_seconds: PositiveFloat = 300

    @field_validator("ocr", mode="before")
    @classmethod
    def _switch_or_language(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        word = value.strip()
        if word.lower() in ("false", "no", "off", "none", "0"):
            return False
        if word.lower() in ("true", "yes", "on", "auto", "1"):
            return True
        if not re.fullmatch(r"[a-z]{3}(_[a-z]+)*(\+[a-z]{3}(_[a-z]+)*)*", word.lower()):
            raise ValueError("Use false, true, or three-letter languages such as deu or eng+fra")
        return word.lower()

    @property
    def ocr_language(self) -> str | None:
        """None while OCR is off."""
        return "eng" if self.ocr is True else self.ocr or None
