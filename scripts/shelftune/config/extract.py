"""Keys of the extract stage."""

from pydantic import NonNegativeInt

from shelftune.config.section import Section


class Extract(Section):
    min_chars: NonNegativeInt = 2000
