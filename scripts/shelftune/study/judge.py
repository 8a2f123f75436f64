"""Asking the teacher whether its own statements are true. Rules cannot see two names swapped."""

import re
from collections.abc import Mapping

from shelftune.runtime.files import digest
from shelftune.study.passages import StudyPassage
from shelftune.study.recipe import JUDGE_PROMPT
from shelftune.study.replies import Statement
from shelftune.study.teachers.prompt import Prompt

JUDGED_FALSE = "judged false"
_NO = re.compile(r"\W*(?:answer\W+)?no\W*?(?:$|[\n.,:;!–—-])", re.IGNORECASE)


class Judge:
    """`verdicts` is the teacher's replies on one passage, as the cache holds them."""

    def __init__(self, passage: StudyPassage, verdicts: dict[str, str]) -> None:
        self._about, self._verdicts = (passage.heading, passage.shown), verdicts
        self.wanted: dict[Prompt, str] = {}
        """The requests that have no reply yet, each with its key in `verdicts`."""

    def verdict(self, statement: Statement) -> str | None:
        """The teacher's reply. If it has given none, the request joins `wanted`."""
        claim = f"{statement.question} {statement.text}".strip()
        prompt = Prompt("judge", (*self._about, claim), 0, 0, 1, file=JUDGE_PROMPT)
        if (key := digest(prompt.query)) not in self._verdicts:
            self.wanted[prompt] = key
        return self._verdicts.get(key)

    def fault(self, statement: Statement) -> str | None:
        """Only a plain no rejects a statement."""
        return JUDGED_FALSE if _NO.match(self.verdict(statement) or "") else None

    def add(self, replies: Mapping[Prompt, str | None]) -> None:
        for prompt in [prompt for prompt in self.wanted if prompt in replies]:
            self._verdicts[self.wanted.pop(prompt)] = replies[prompt] or ""
