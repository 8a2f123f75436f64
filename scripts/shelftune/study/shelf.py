"""The dataset as passages in the order of study, and how much of it `study.budget` covers."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from shelftune.compute.estimate import Rates
from shelftune.compute.hardware.workload import CHARS_PER_TOKEN, ShelfTokens, Workload
from shelftune.config.schema import Config
from shelftune.models.chat.rows import Row, read_rows
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import digest, read_cached, read_jsonl, write_json
from shelftune.study.order import spread
from shelftune.study.passages import StudyPassage, book_passages
from shelftune.study.recipe import CACHE

STORED_RATES = ("read", "written", "trained", "scored", "answered", "studied")
"""The keys under which the fields of Rates are stored."""


def shelf_passages(dataset: Path, books: Path = Path()) -> list[StudyPassage]:
    """`books` lists each book's rows. Rows that it does not list count as one book."""
    listed = read_jsonl(books) if books.name else ()
    book_of = {row: place for place, book in enumerate(listed) for row in book["rows"]}
    shelf: defaultdict[int | None, list[Row]] = defaultdict(list)
    for row in read_rows(dataset):
        shelf[book_of.get(row["id"])].append(row)
    return spread(map(book_passages, shelf.values()))


def budget_rates(
    config: Config, base: Checkpoint, teacher: Checkpoint, rates: Rates, *, keep: bool
) -> Rates:
    """A budget in hours keeps its first rates, so that it always selects the same passages."""
    made_by = base.identity, teacher.identity, config.train.device, config.train.precision
    path = CACHE / f"pace-{digest(made_by)}.json"
    if stored := read_cached(path):
        return Rates(*(stored.get(key, 0) for key in STORED_RATES))
    if keep and config.study.hours:
        write_json(path, dict(zip(STORED_RATES, vars(rates).values(), strict=False)))
    return rates


def token_limit(config: Config, shelf: ShelfTokens, answers: str, rates: Rates) -> float:
    """`study.budget` in tokens. For hours, it is the most tokens whose work takes no longer."""
    if (hours := config.study.hours) is None:
        return math.inf if config.study.budget == "all" else int(config.study.budget)

    def is_over(tokens: int) -> bool:
        work = shelf.workload(config.study, config.train, answers, tokens)
        return sum(rates.estimate(work, start=0)) > 3600 * hours

    most = 1 << 40
    found = bisect_left(range(most), True, lo=1, key=is_over)
    return math.inf if found == most else found - 1


def plan_work(
    config: Config,
    dataset: Path,
    passages: Sequence[StudyPassage],
    tokenizer: ChatTokenizer | None,
    answers: str,
    rates: Rates,
) -> tuple[float, Workload]:
    """The budget in tokens, and the work of a whole run."""

    def count(text: str) -> float:
        return len(tokenizer.plain(text)) if tokenizer else len(text) / CHARS_PER_TOKEN

    sizes = [count(passage.text) for passage in passages]
    code = sum(size for size, passage in zip(sizes, passages, strict=True) if passage.is_code)
    chats = [
        sum(count(entry.get("content") or "") for entry in row["messages"])
        for row in read_rows(dataset)
        if "messages" in row
    ]
    shelf = ShelfTokens(sum(sizes) - code, sum(chats), code, len(chats))
    limit = used = token_limit(config, shelf, answers, rates)
    spent = list(accumulate(config.study.ratio * size for size in sizes))
    if 0 < (taken := bisect_right(spent, limit)) < len(spent):  # Only whole passages are studied.
        used = spent[taken - 1]
    return limit, shelf.workload(config.study, config.train, answers, used)
