"""Spending `study.budget` on the best passages first, with the teacher's output cached."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shelftune.config.study import METHODS
from shelftune.runtime.files import digest, read_cached, write_json
from shelftune.runtime.progress import progress
from shelftune.study.mix import NO_REPLY, Generated, Mix, PassageRows, method_module
from shelftune.study.passages import StudyPassage
from shelftune.study.recipe import RECIPE_VERSION, cache_path, words_key
from shelftune.study.teachers.prompt import Teacher, tasks

FACTS_AT_ONCE = {"extractive": 48, "written": 144}
"""Facts in a CPU's batch. Written answers need fewer prompts for each fact."""


@dataclass
class Budget:
    teacher: Teacher
    answers: str
    """`extractive` or `written`."""
    mix: Mix
    limit: float
    _unsaved: dict[Path, PassageRows] = field(default_factory=dict)
    """Results that lack some of the teacher's replies. The next run asks for them again."""

    def _paths(self, passage: StudyPassage) -> dict[str, Path]:
        """The cache entry of each method that uses the teacher. `study.ratio` is not in its key."""
        made_by = tasks(), self.teacher.identity, self.answers == "written"
        common = digest(RECIPE_VERSION, *made_by, passage.id, *words_key())
        return {
            name: cache_path(common, tasks() | tasks(METHODS[name].prompts), passage.heading)
            for name in self.mix.methods
            if METHODS[name].prompts
        }

    def cached(self, passage: StudyPassage) -> Generated | None:
        """None if the teacher still has work to do on the passage."""
        found = {name: self._entry(path) for name, path in self._paths(passage).items()}
        present = {name: entry for name, entry in found.items() if entry}
        return present if len(present) == len(found) else None

    def _entry(self, path: Path) -> PassageRows | None:
        if stored := read_cached(path):
            return PassageRows(stored["rows"], Counter(stored["rejected"]), stored["covered"])
        return self._unsaved.get(path)

    def _save(self, path: Path, made: PassageRows) -> None:
        """`held_out` is part of the stored format, and is always empty."""
        if NO_REPLY in made.rejected:
            self._unsaved[path] = made
        else:
            counts = {"rejected": made.rejected, "covered": made.covered}
            write_json(path, {"rows": made.rows, "held_out": [], **counts})

    def likely_passages(
        self, ranked: Sequence[StudyPassage], spent: int = 0
    ) -> Iterator[StudyPassage]:
        """The passages that should fit, and the first one that should not."""
        for passage in ranked:
            yield passage
            spent += self.mix.token_budget(passage)
            if spent > self.limit:
                return

    def _generate_batch(self, ranked: Sequence[StudyPassage], spent: int) -> None:
        """Generate for the first passage and, to fill a batch, for those likely to follow."""
        batch: dict[StudyPassage, dict[str, Path]] = {}
        most = FACTS_AT_ONCE[self.answers] * self.teacher.batch_factor
        for passage in self.likely_passages(ranked, spent):
            if sum(len(taken.facts) for taken in batch) >= most:
                break
            if self.cached(passage) is None:
                batch[passage] = self._paths(passage)
        for name in batch[ranked[0]]:
            missing = [passage for passage in batch if not self._entry(batch[passage][name])]
            results = method_module(name).generate(missing, self.teacher, self.answers == "written")
            for passage, made in zip(missing, results, strict=True):
                self._save(batch[passage][name], made)

    def take(self, ranked: Sequence[StudyPassage]) -> list[tuple[StudyPassage, PassageRows]]:
        """The longest run of best passages whose rows fit the budget."""
        taken, spent = [], 0
        with progress("Studying", len(list(self.likely_passages(ranked))), "passages") as task:
            for place, passage in enumerate(ranked):
                while (generated := self.cached(passage)) is None:
                    self._generate_batch(ranked[place:], spent)
                made = self.mix.study(passage, generated, self.limit)
                spent += made.tokens
                if spent > self.limit:
                    break
                taken.append((passage, made))
                task.advance()
                task.total = max(task.total or 0, task.done)
        return taken
