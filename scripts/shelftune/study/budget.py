"""Spending `study.budget` on the best passages first, with the teacher's output cached."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from shelftune.runtime.files import digest, read_cached, write_json
from shelftune.runtime.progress import advance, progress
from shelftune.study.methods import questions
from shelftune.study.mix import NO_REPLY, Mix, PassageRows
from shelftune.study.passages import StudyPassage
from shelftune.study.recipe import RECIPE_VERSION, RETIRED_PROMPTS, cache_path, words_key
from shelftune.study.teachers.prompt import Prompt, Teacher, tasks
from shelftune.study.written import WrittenPassage, replies_path

FACTS_AT_ONCE = 48
PROMPTS_AT_ONCE = 160
"""A CPU's batch, for extractive and for written answers. The cache is saved after each."""
VERDICTS_IN_A_PROMPT = 8
"""So many of the judge's requests take about as long as one that is answered in full."""
PASSAGES_AT_ONCE = 80
"""How far ahead a batch looks for work. A passage needs several batches, so this spans several."""


@dataclass
class Budget:
    teacher: Teacher
    mix: Mix
    limit: float

    def work_left(self, passage: StudyPassage) -> float:
        """The share of the teacher's work on the passage that is not in the cache."""
        raise NotImplementedError

    def _study(self, passage: StudyPassage, likely: Iterator[StudyPassage]) -> PassageRows:
        """`likely` starts with the passage. Those after it may fill the teacher's batch."""
        raise NotImplementedError

    def likely_passages(
        self, ranked: Sequence[StudyPassage], spent: int = 0, start: int = 0
    ) -> Iterator[StudyPassage]:
        """The passages that should fit, and the first one that should not."""
        for place in range(start, len(ranked)):
            yield ranked[place]
            spent += self.mix.token_budget(ranked[place])
            if spent > self.limit:
                return

    def take(self, ranked: Sequence[StudyPassage]) -> Iterator[tuple[StudyPassage, PassageRows]]:
        """The longest run of best passages whose rows fit the budget."""
        spent = 0
        with progress("Studying", len(list(self.likely_passages(ranked))), "passages") as task:
            for place, passage in enumerate(ranked):
                made = self._study(passage, self.likely_passages(ranked, spent, place))
                spent += made.tokens
                if spent > self.limit:
                    return
                yield passage, made
                task.advance()


@dataclass
class ExtractiveBudget(Budget):
    """The teacher asks a fixed number of questions, and a larger ratio repeats them."""

    _unsaved: dict[Path, PassageRows] = field(default_factory=dict)
    """Results that lack some of the teacher's replies. The next run asks for them again."""

    def _path(self, passage: StudyPassage) -> Path:
        made_by = tasks(), self.teacher.identity, False
        common = digest(RECIPE_VERSION, *made_by, passage.id, *words_key())
        return cache_path(common, tasks() | tasks(RETIRED_PROMPTS), passage.heading)

    def _cached(self, passage: StudyPassage) -> PassageRows | None:
        if "questions" not in self.mix.methods:
            return PassageRows()
        if stored := read_cached(path := self._path(passage)):
            return PassageRows(stored["rows"], Counter(stored["rejected"]), stored["covered"])
        return self._unsaved.get(path)

    def _save(self, passage: StudyPassage, made: PassageRows) -> None:
        """`held_out` is part of the stored format, and is always empty."""
        if NO_REPLY in made.rejected:
            self._unsaved[self._path(passage)] = made
        else:
            counts = {"rejected": made.rejected, "covered": made.covered}
            write_json(self._path(passage), {"rows": made.rows, "held_out": [], **counts})

    def work_left(self, passage: StudyPassage) -> float:
        return self._cached(passage) is None

    def _study(self, passage: StudyPassage, likely: Iterator[StudyPassage]) -> PassageRows:
        while (generated := self._cached(passage)) is None:
            batch: list[StudyPassage] = []
            for other in filter(self.work_left, likely):
                batch += [other] * (other not in batch)
                if sum(len(p.facts) for p in batch) >= FACTS_AT_ONCE * self.teacher.batch_factor:
                    break
            for other, made in zip(batch, questions.generate(batch, self.teacher), strict=True):
                self._save(other, made)
        return self.mix.study(passage, generated, self.limit)


@dataclass
class WrittenBudget(Budget):
    """The teacher writes until each passage's token budget is full."""

    _open: dict[StudyPassage, WrittenPassage] = field(default_factory=dict)

    def _tokens(self, passage: StudyPassage) -> int:
        return int(min(self.limit, self.mix.token_budget(passage)))

    def _opened(self, passage: StudyPassage) -> WrittenPassage:
        if passage not in self._open:
            teacher, tokens = self.teacher.identity, self._tokens(passage)
            self._open[passage] = WrittenPassage(passage, self.mix, teacher, tokens)
        return self._open[passage]

    def work_left(self, passage: StudyPassage) -> float:
        if set(self.mix.methods) == {"cues"}:
            return 0
        stored = read_cached(replies_path(passage, self.teacher.identity)) or {"filled": {}}
        filled: int = stored["filled"].get(" ".join(self.mix.methods), 0)
        return max(0, 1 - filled / max(self._tokens(passage), 1))

    def _ask(self, wanted: dict[WrittenPassage, list[Prompt]]) -> None:
        if prompts := list(dict.fromkeys(chain(*wanted.values()))):
            replies = dict(zip(prompts, self.teacher.generate(prompts), strict=True))
            for other in filter(wanted.get, wanted):
                before = other.progress
                other.add(replies)
                advance(other.progress - before)

    def _study(self, passage: StudyPassage, likely: Iterator[StudyPassage]) -> PassageRows:
        factor, ahead = self.teacher.batch_factor, []
        if self._opened(passage).is_waiting:
            ahead = list(islice(likely, PASSAGES_AT_ONCE * factor))
        while self._opened(passage).is_waiting:
            batch, size = [], 0
            for other in map(self._opened, dict.fromkeys(ahead)):
                batch.append(other)
                size += len(other.wanted) + len(other.unjudged) // VERDICTS_IN_A_PROMPT
                if size >= PROMPTS_AT_ONCE * factor:
                    break
            # Verdicts have a call of their own, or they would crowd the long replies out of theirs.
            self._ask({other: other.wanted for other in batch})
            self._ask({other: other.unjudged for other in batch})
        finished = self._open.pop(passage)
        advance(-finished.progress)  # `take` now counts the whole passage.
        return finished.made


BUDGETS = {"extractive": ExtractiveBudget, "written": WrittenBudget}
