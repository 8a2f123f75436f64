"""One passage's rows from a teacher that writes its own answers. No row is repeated.

The teacher's samples have a fixed order, and a passage takes them until its token budget is full.
So a larger `study.ratio` keeps the earlier samples and asks only for more.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from random import Random

from shelftune.config.study import METHODS
from shelftune.models.chat.rows import Row
from shelftune.runtime.files import digest, read_cached, write_json
from shelftune.study.checks import Checker
from shelftune.study.judge import Judge
from shelftune.study.methods import cues
from shelftune.study.mix import NO_REPLY, Mix, PassageRows, question_row, text_row
from shelftune.study.passages import StudyPassage
from shelftune.study.recipe import LANGUAGES, WRITTEN_PROMPTS, cache_path
from shelftune.study.replies import Statement, read_reply
from shelftune.study.teachers.prompt import CutOff, Prompt, tasks
from shelftune.study.words import WORD

TEMPERATURE = 0.9
FULL = 0.96
"""A passage that has this share of its token budget is not worth another reply."""
LEAST_NEW = 0.2
TRIES = 2
"""A request is given up after this many replies in a row with less than LEAST_NEW of new rows."""
CUES = "cues"

Checked = list[tuple[Statement, str | None]]
"""Each statement of a reply, with the rules' reason to reject it, if there is one."""


@dataclass
class Request:
    """A task on one text, which is sampled again and again."""

    task: str
    about: str
    """A fact, or the whole passage."""
    samples: int = 0
    failures: int = 0
    waiting: int = 0
    """How many of its samples are not written yet."""


@dataclass
class Tally:
    """The state of one pass over a passage's samples."""

    made: PassageRows
    seen: set[str]
    spent: Counter[str] = field(default_factory=Counter)
    """Tokens by task, with a guess for each reply that is still wanted."""
    yields: dict[str, float] = field(default_factory=dict)
    """By task, a running mean of the share of their likely tokens that replies have given."""
    wanted: list[Prompt] = field(default_factory=list)
    covered: set[str] = field(default_factory=set)


def replies_path(passage: StudyPassage, teacher: str) -> Path:
    return cache_path("replies", teacher, passage.heading, passage.id)


def check_reply(reply: str, task: str, checker: Checker) -> Checked:
    whole, cut = read_reply(reply, tasks(WRITTEN_PROMPTS)[task]["kind"])
    checked = [(s, checker.fault(s)) for s in whole] + [(s, "cut off") for s in cut]
    return checked or [(Statement(reply), "malformed" if reply else NO_REPLY)]


def _language_request(text: str) -> str:
    """The sentence that tells the teacher which language to write in."""
    wording = tasks(LANGUAGES)
    counts = {name: len(re.findall(own, text.lower())) for name, own in wording["words"].items()}
    language = max(counts, key=counts.__getitem__)
    is_named = language != "English" and counts[language] >= 2 * counts["English"] + 2
    return str(wording["named" if is_named else "unnamed"].format(language))


def _wording(statement: Statement) -> str:
    """Statements that differ only in case and punctuation are the same."""
    return "?".join(" ".join(WORD.findall(text.casefold())) for text in statement)


class WrittenPassage:
    """`made` is final once nothing is `wanted` or `unjudged`. Until then, `add` their replies."""

    def __init__(self, passage: StudyPassage, mix: Mix, teacher: str, budget: int) -> None:
        self._passage, self._mix, self._budget = passage, mix, budget
        self._path, self._checker = replies_path(passage, teacher), Checker(passage)
        self._stored = read_cached(self._path) or {"replies": {}, "filled": {}}
        self._checked: dict[Prompt, Checked] = {}
        self._judge = Judge(passage, self._stored.setdefault("verdicts", {}))
        # Each pass over the samples meets the same texts again.
        self._tokens: dict[str, int] = {}
        self._wording = cache(_wording)
        self._shown, self._language = passage.shown, _language_request(passage.text)
        self._fill()
        self._cached_tokens = self.made.tokens
        if self._stored["replies"] and self._mark_filled():
            self._save()

    @property
    def unjudged(self) -> list[Prompt]:
        """The requests for verdicts. A statement counts as true until its own has come."""
        return list(self._judge.wanted)

    @property
    def is_waiting(self) -> bool:
        return bool(self.wanted or self.unjudged)

    @property
    def progress(self) -> float:
        """The share that is now written, of the tokens that the cache lacked."""
        lacked = max(self._budget - self._cached_tokens, 1)
        return max(self.made.tokens - self._cached_tokens, 0) / lacked

    def add(self, replies: dict[Prompt, str | None]) -> None:
        """A reply that never came is not saved, so the next run asks for it again."""
        self._judge.add(replies)
        for prompt in filter(replies.__contains__, self.wanted):
            if (reply := replies[prompt]) is None:
                self._checked[prompt] = check_reply("", prompt.task, self._checker)
            else:
                entry = {"task": prompt.task, "text": reply, "cut_off": isinstance(reply, CutOff)}
                self._stored["replies"][digest(prompt.query, prompt.seed)] = entry
        self._fill()
        self._mark_filled()
        self._save()

    def _mark_filled(self) -> bool:
        """Note the largest budget that needs no more replies. Returns whether that has grown."""
        filled, methods = self._stored["filled"], " ".join(self._mix.methods)
        is_short = self.is_waiting or NO_REPLY in self.made.rejected
        if is_short or filled.get(methods, 0) >= self._budget:
            return False
        filled[methods] = self._budget
        return True

    def _save(self) -> None:
        write_json(self._path, self._stored | {"passage": asdict(self._passage)})

    def _count(self, row: Row) -> int:
        if (key := str(row)) not in self._tokens:
            self._tokens[key] = self._mix.tokens(row)
        return self._tokens[key]

    def _requests(self) -> dict[str, list[Request]]:
        passage = self._passage
        facts = [fact.text for fact in passage.facts]
        sentences = [text for text in facts if not text.startswith("```")]
        texts = {"fact": facts, "sentence": sentences, "passage": [passage.text] * bool(facts)}
        texts = {"code": facts} if passage.is_code else texts
        found = {
            name: [Request(name, text) for text in texts.get(task["on"], [])]
            for name, task in tasks(WRITTEN_PROMPTS).items()
            if task["method"] in self._mix.methods
        }
        return found | {
            CUES: [Request(CUES, text) for text in facts[:1] if CUES in self._mix.methods]
        }

    def _prompt(self, request: Request) -> tuple[Prompt, int]:
        """The request's next sample, and the most tokens that its rows are likely to take."""
        task = tasks(WRITTEN_PROMPTS)[request.task]
        fixed, factor = task["tokens"]
        likely = int(fixed + factor * self._count({"text": request.about}))
        angle = task["angles"][request.samples % len(task["angles"])]
        values = self._passage.heading, self._shown, angle, self._language, request.about
        seed = int(digest(request.task, request.about, request.samples), 16) % 2**31
        most = min(likely * 3 // 2, 1024)
        return Prompt(request.task, values, seed, TEMPERATURE, most, file=WRITTEN_PROMPTS), likely

    def _reply(self, prompt: Prompt) -> Checked | None:
        if prompt not in self._checked:
            if not (entry := self._stored["replies"].get(digest(prompt.query, prompt.seed))):
                return None
            reply = CutOff(entry["text"]) if entry["cut_off"] else entry["text"]
            self._checked[prompt] = check_reply(reply, prompt.task, self._checker)
        return self._checked[prompt]

    def _rows(self, statements: list[Statement], task: str) -> list[Row]:
        """Restatements get a row each. In one row, each would only be copied from the last."""
        kind = "cue" if task == CUES else tasks(WRITTEN_PROMPTS)[task]["kind"]
        if any(statement.question for statement in statements):
            kind = kind if task == CUES else "question"
            return [question_row(kind, s.question, s.text) for s in statements]
        texts = [statement.text for statement in statements]
        if texts and kind != "restatement":
            texts = [(" " if kind == "rewrite" else "\n").join(texts)]
        return [text_row(kind, self._passage, text) for text in texts]

    def _cues(self, sample: int) -> Iterator[Statement]:
        made = cues.rows(self._passage, None, Random(digest(self._passage.text, sample)))
        for row in islice(made, 8):
            yield Statement(row["messages"][1]["content"], row["messages"][0]["content"])

    def _sample(self, request: Request, tally: Tally) -> list[Row]:
        """The new rows of the request's next sample. There are none while the reply is wanted."""
        checked: Checked | None
        usual = tally.yields.get(request.task, 1)
        if request.task == CUES:
            checked, likely = [(statement, None) for statement in self._cues(request.samples)], 1
        else:
            prompt, likely = self._prompt(request)
            checked = self._reply(prompt)
        request.samples += 1
        if checked is None:
            tally.spent[request.task] += max(round(usual * likely), 1)
            # Asking further ahead would waste the replies of a teacher that repeats itself.
            tally.wanted += [prompt] * (request.waiting + request.failures < TRIES)
            request.waiting += 1
            return []
        kept = []
        for statement, fault in checked:
            wording = self._wording(statement)
            fault = fault or ("repeated" if wording in tally.seen else None)
            if not fault and request.task != CUES:
                fault = self._judge.fault(statement)
            if fault:
                tally.made.rejected[fault] += 1
            else:
                kept.append(statement)
                tally.seen.add(wording)
        request.failures = 0 if len(kept) >= LEAST_NEW * len(checked) else request.failures + 1
        rows = self._rows(kept, request.task)
        tally.spent[request.task] += (tokens := sum(map(self._count, rows)))
        tally.yields[request.task] = (usual + tokens / likely) / 2
        return rows

    def _take(self, requests: list[Request], tally: Tally) -> None:
        """The requests' rows take turns, so that a short budget reaches each of them."""
        samples = [[(request, row) for row in self._sample(request, tally)] for request in requests]
        for request, row in filter(None, chain(*zip_longest(*samples))):
            if tally.made.tokens + self._count(row) <= self._budget:
                tally.made.rows.append(row)
                tally.made.tokens += self._count(row)
                tally.covered |= {request.about} if row["kind"] == "question" else set()

    def _fill(self) -> None:
        """Every fact is asked about first. Then the task that is furthest behind its share goes."""
        passage, requests = self._passage, self._requests()
        text = text_row("passage", passage, passage.text)
        own = {self._wording(Statement(fact.text)) for fact in passage.facts}
        tally = Tally(PassageRows([text], tokens=self._count(text)), own)
        room = FULL * self._budget - tally.made.tokens
        self._take(requests.get("aimed", []), tally)
        while tally.spent.total() < room:
            going = [r for r in chain(*requests.values()) if r.failures < TRIES]
            if not going:
                break
            behind = min(going, key=lambda r: (tally.spent[r.task] / _share(r.task), r.samples))
            self._take([behind], tally)
        tally.made.covered = sum(fact.text in tally.covered for fact in passage.facts)
        self.made, self.wanted = tally.made, tally.wanted


@cache
def _share(name: str) -> float:
    task = tasks(WRITTEN_PROMPTS).get(name, {"method": name})
    return float(METHODS[task["method"]].share * task.get("part", 1))
