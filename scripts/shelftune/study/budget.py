"""Spending the budget: the best passages first, each written once and then read from the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shelftune.chat.rows import Row
from shelftune.chat.tokens import ChatTokenizer
from shelftune.files import digest, read_cached, write_json
from shelftune.folders import STORE
from shelftune.progress import progress
from shelftune.study.methods import exchanges
from shelftune.study.methods.mix import Mix
from shelftune.study.methods.table import method_for, write_rows
from shelftune.study.passages import Passage
from shelftune.study.recipe import RECIPE_VERSION, words_key
from shelftune.study.rows import NO_REPLY, PassageRows
from shelftune.study.teachers.prompt import PASSAGE_PROMPTS, Teacher, tasks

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

    def _key(self, passage: Passage) -> str:
        made_by = tasks(), self.teacher.identity, self.own_answers
        return digest(RECIPE_VERSION, *made_by, passage.id, *words_key())

    def _path(self, passage: Passage) -> Path:
        key = self._key(passage)
        return STORE / "study" / key[:2] / f"{key}.json"

    def _write(self, passages: Sequence[Passage]) -> list[PassageRows]:
        return write_rows(passages, self.teacher, self.own_answers)

    def _rows(self, _: Passage, written: PassageRows) -> PassageRows:
        return written

    def _facts_at_once(self) -> int:
        return FACTS_AT_ONCE

    def prompts(self, passage: Passage) -> float:
        """What the teacher's work on it costs, in prompts on one sentence."""
        asked = len(passage.facts) * method_for(passage).prompts_per_fact
        return asked * (1 + 2 * self.own_answers)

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
        most = self._facts_at_once() * self.teacher.batch_factor
        for passage in self.likely_passages(ranked, spent):
            if sum(len(taken.facts) for taken in batch) >= most:
                break
            if self.cached(passage) is None:
                batch.append(passage)
        written = self._write(batch)
        for passage, made in zip(batch, written, strict=True):
            if NO_REPLY in made.rejected:
                self._unsaved[passage] = made
            else:
                write_json(self._path(passage), vars(made))
        return written[0]

    def write_share(self, ranked: Sequence[Passage], shard: int, shards: int) -> int:
        """Have the teacher write on one shard's passages, which `take` then finds in the cache."""
        own = list(self.likely_passages(ranked))[shard - 1 :: shards]
        with progress("Studying", len(own), "passages") as task:
            for place, passage in enumerate(own):
                if self.cached(passage) is None:
                    self._write_next(own[place:], 0)
                task.advance()
        return len(own)

    def take(self, ranked: Sequence[Passage]) -> list[tuple[Passage, PassageRows]]:
        """The longest run of best passages whose rows fit the budget."""
        taken, spent = [], 0
        with progress("Studying", len(list(self.likely_passages(ranked))), "passages") as task:
            for place, passage in enumerate(ranked):
                made = self.cached(passage) or self._write_next(ranked[place:], spent)
                made = self._rows(passage, made)
                spent += self.tokens(made)
                if spent > self.limit:
                    break
                taken.append((passage, made))
                task.advance()
                task.total = max(task.total or 0, task.done)
        return taken


@dataclass(frozen=True, kw_only=True)
class PassageBudget(Budget):
    """Each passage has a price. Only the teacher's part is cached, so a new price asks nothing."""

    mix: Mix

    def _key(self, passage: Passage) -> str:
        return digest(super()._key(passage), tasks() | tasks(PASSAGE_PROMPTS), passage.heading)

    def cached(self, passage: Passage) -> PassageRows | None:
        return super().cached(passage) if "questions" in self.mix.methods else PassageRows()

    def _write(self, passages: Sequence[Passage]) -> list[PassageRows]:
        return exchanges.write(passages, self.teacher, self.own_answers)

    def _rows(self, passage: Passage, written: PassageRows) -> PassageRows:
        return replace(written, rows=self.mix.rows(passage, written, self.limit))

    def _facts_at_once(self) -> int:
        """A batch has as many prompts, and a whole passage needs fewer."""
        return FACTS_AT_ONCE * (6 if self.own_answers else 2)

    def prompts(self, passage: Passage) -> float:
        return len(passage.facts) * (exchanges.OPEN_QUESTIONS + exchanges.AIMED_QUESTIONS)

    def tokens(self, made: PassageRows) -> int:
        return sum(map(self.mix.tokens, made.rows))

    def likely_tokens(self, passage: Passage) -> int:
        return self.mix.price(passage)
