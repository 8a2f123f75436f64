"""Keys of the extract stage."""

import re
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, field_validator

from shelftune.config.languages import LANGUAGES
from shelftune.config.section import Names, Section

TEMPLATE_FIELD = re.compile(r"%(\w(?:[\w .-]*\w)?)%")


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
    max_memory_mb: PositiveFloat = 4000

    @field_validator("languages")
    @classmethod
    def _known_languages(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        known = sorted(set(LANGUAGES.values()))
        chosen = [LANGUAGES.get(f".{name.lower().lstrip('.')}", name.lower()) for name in names]
        if unknown := [name for name in chosen if name not in known]:
            raise ValueError(f"There is no language {unknown[0]}; choose from {', '.join(known)}")
        return tuple(chosen)

    @field_validator("template")
    @classmethod
    def _has_a_field(cls, template: str | None) -> str | None:
        if template is not None and not TEMPLATE_FIELD.search(template):
            raise ValueError("Name at least one field of the records, as in %title%")
        return template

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
