"""The lines that a switch of the review page writes."""

from collections.abc import Sequence
from dataclasses import replace

from shelftune.select.curation.lines import CurationLine
from shelftune.select.curation.overrule import is_under, without_licence
from shelftune.select.passage import REPEAT, Passage
from shelftune.select.report import unguarded


def switched(lines: Sequence[CurationLine], book: Sequence[Passage]) -> list[CurationLine]:
    """A switch that goes back removes its line, so that off and on again changes nothing.

    `lines` are what the switch asks for. `book` has every decision but the switch's own.
    """
    line, ids = lines[0], {each.id for each in lines}
    if line.id:
        scope = [passage for passage in book if passage.id in ids]
    else:
        chapter = unguarded(line.chapter)
        scope = [passage for passage in book if not chapter or is_under(passage.chapter, chapter)]
    # A `keep` line for a chapter would bring in its bibliography, so that gets `drop` lines.
    has_body = not all(passage.matter for passage in scope)
    matter = [p for p in without_licence(scope) if p.matter and has_body and line.chapter]
    exceptions = [CurationLine(line.book, "drop", id=p.id) for p in matter if p.decision == "drop"]
    if any(passage.decision == "keep" for passage in scope) == (line.decision == "keep"):
        return [replace(each, decision="automatic") for each in (*lines, *exceptions)]
    if line.decision == "drop" or len(scope) == 1:
        return list(lines)
    unwanted = {p.id for p in scope if (p.matter and has_body) or p.reason == REPEAT}
    return [each for each in lines if each.id not in unwanted] + exceptions
