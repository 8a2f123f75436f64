"""Spending the budget: the best passages first, each written once and then read from the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shelftune.chat.rows import Row
from shelftune.chat.tokens import ChatTokenizer
from shelftune.files import digest, read_cached, write_json
from shelftune.folders import STORE
from shelftune.progress import progress
from shelftune.study.methods.table import method_for, write_rows
from shelftune.study.passages import Passage
from shelftune.study.recipe import RECIPE_VERSION, words_key
from shelftune.study.rows import NO_REPLY, PassageRows
from shelftune.study.teachers.prompt import Teacher, tasks

FACTS_AT_ONCE = 24
# A question, and the chat format around it and its answer.
ASKING_TOKENS = 22


@dataclass(frozen=True)
class Budget:
    teacher: Teacher
    own_answers: bool
    tokenizer: ChatTokenizer
    limit: int
    _unsaved: dict[Passage, PassageRows] = field(default_factory=dict)
    """What lacks some of the teacher's replies serves this run, and is asked again by the next."""

    def _path(self, passage: Passage) -> Path:
        made_by = tasks(), self.teacher.identity, self.own_answers
        key = digest(RECIPE_VERSION, *made_by, passage.id, *words_key())
        return STORE / "study" / key[:2] / f"{key}.json"

    def cached(self, passage: Passage) -> PassageRows | None:
        found = read_cached(self._path(passage))
        return PassageRows(**found) if found else self._unsaved.get(passage)

    def _row_tokens(self, row: Row) -> int:
        if "text" in row:
            return len(self.tokenizer.document(row["text"]))
        return sum(len(ids) for ids, _ in self.tokenizer.conversation(row["messages"]))

    def tokens(self, made: PassageRows) -> int:
        return sum(map(self._row_tokens, made.rows))

    def likely_tokens(self, passage: Passage) -> int:
        rows = method_for(passage).rows_per_fact
        return rows * (len(self.tokenizer.plain(passage.text)) + ASKING_TOKENS * len(passage.facts))

    def likely_passages(self, ranked: Sequence[Passage], spent: int = 0) -> Iterator[Passage]:
        """Those that should fit, and the one that should not quite."""
        for passage in ranked:
            yield passage
            spent += self.likely_tokens(passage)
            if spent > self.limit:
                return

    def _write_next(self, ranked: Sequence[Passage], spent: int) -> PassageRows:
        """Write about the first passage and, to fill a batch, those likely to follow."""
        batch: list[Passage] = []
        for passage in self.likely_passages(ranked, spent):
            if sum(len(taken.facts) for taken in batch) >= FACTS_AT_ONCE:
                break
            if self.cached(passage) is None:
                batch.append(passage)
        written = write_rows(batch, self.teacher, self.own_answers)
        for passage, made in zip(batch, written, strict=True):
            if NO_REPLY in made.rejected:
                self._unsaved[passage] = made
            else:
                write_json(self._path(passage), vars(made))
        return written[0]

    def take(self, ranked: Sequence[Passage]) -> list[tuple[Passage, PassageRows]]:
        """The longest run of best passages whose rows fit the budget."""
        taken, spent = [], 0
        with progress("Studying", len(list(self.likely_passages(ranked))), "passages") as task:
            for place, passage in enumerate(ranked):
                made = self.cached(passage) or self._write_next(ranked[place:], spent)
                spent += self.tokens(made)
                if spent > self.limit:
                    break
                taken.append((passage, made))
                task.advance()
                task.total = max(task.total or 0, task.done)
        return taken
