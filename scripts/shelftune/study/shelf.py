"""The dataset as passages in the order of study, and how much of it `study.budget` covers."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from shelftune.compute.estimate import Rates
from shelftune.compute.hardware.workload import CHARS_PER_TOKEN, ShelfTokens, Workload
from shelftune.config.schema import Config
from shelftune.config.study import MOST_RATIO
from shelftune.models.chat.rows import Row, read_rows, row_text
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.files import digest, read_cached, read_jsonl, write_json
from shelftune.study.order import spread
from shelftune.study.passages import StudyPassage, book_passages
from shelftune.study.recipe import CACHE

SAMPLE_CHARS = 200_000
LEAST_WRITTEN_RATIO = 8
"""The first questions on every fact take about this much, so a lower ratio would waste them."""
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


class Plan(NamedTuple):
    limit: float
    """`study.budget` in tokens."""
    ratio: float
    work: Workload
    """Of a whole run."""


def plan_shelf(config: Config, shelf: ShelfTokens, answers: str, rates: Rates) -> Plan:
    """A budget in hours covers the shelf first, and then raises the ratio as far as it can."""
    study = config.study

    def plan(limit: float, ratio: float) -> Plan:
        settings = study.model_copy(update={"ratio": ratio})
        return Plan(limit, ratio, shelf.workload(settings, config.train, answers, limit))

    if (hours := study.hours) is None:
        return plan(math.inf if study.budget == "all" else int(study.budget), study.ratio)

    def is_over(limit: float, ratio: float) -> bool:
        return sum(rates.estimate(plan(limit, ratio).work, start=0)) > 3600 * hours

    least = min(study.ratio, LEAST_WRITTEN_RATIO) if answers == "written" else study.ratio
    ratios = [least, *range(int(least) + 1, MOST_RATIO + 1)]
    if fitting := bisect_left(ratios, True, key=partial(is_over, math.inf)):
        return plan(math.inf, ratios[fitting - 1])
    return plan(bisect_left(range(1 << 40), True, lo=1, key=lambda n: is_over(n, least)) - 1, least)


def _sampled_passages(rows: Sequence[Row], step: int) -> list[StudyPassage]:
    """The passages of every `step`th row, less its overlap with the row before."""
    if step == 1:
        return spread([book_passages(rows)])
    pairs = (rows[max(place - 1, 0) : place + 1] for place in range(0, len(rows), step))
    return [p for pair in pairs for p in book_passages(pair) if p.row == pair[-1]["id"]]


def plan_work(
    config: Config, dataset: Path, tokenizer: ChatTokenizer | None, answers: str, rates: Rates
) -> Plan:
    """The one plan that `shelftune plan` shows and study follows. A large shelf is sampled."""

    def count(text: str) -> float:
        return len(tokenizer.plain(text)) if tokenizer else len(text) / CHARS_PER_TOKEN

    rows = list(read_rows(dataset))
    lengths = [len(row_text(row)) for row in rows]
    step = sum(lengths) // SAMPLE_CHARS + 1
    scale = sum(lengths) / max(sum(lengths[::step]), 1)
    passages = _sampled_passages(rows, step)
    sizes = [scale * count(passage.text) for passage in passages]
    code = sum(size for size, passage in zip(sizes, passages, strict=True) if passage.is_code)
    turns = (entry for row in rows[::step] for entry in row.get("messages", []))
    chats = scale * sum(count(entry.get("content") or "") for entry in turns)
    shelf = ShelfTokens(sum(sizes) - code, chats, code, sum("messages" in row for row in rows))
    plan = plan_shelf(config, shelf, answers, rates)
    spent = list(accumulate(plan.ratio * size for size in sizes))
    if step == 1 and 0 < (taken := bisect_right(spent, plan.limit)) < len(spent):
        study = config.study.model_copy(update={"ratio": plan.ratio})  # Passages are studied whole.
        return plan._replace(work=shelf.workload(study, config.train, answers, spent[taken - 1]))
    return plan
