"""The recipe for a teacher that writes its own answers."""

import math
from collections import Counter
from random import Random

import pytest

from shelftune.config.study import DEFAULT_METHODS
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.runtime import progress
from shelftune.study.budget import PROMPTS_AT_ONCE, WrittenBudget
from shelftune.study.mix import Mix
from shelftune.study.passages import book_passages
from shelftune.study.teachers.prompt import CutOff, Teacher
from shelftune.study.written import TRIES

SENTENCES = [
    "The Harrow Mill was built beside the weir by the widow Edda Voss in 1804.",
    "Its oak wheel drives two pairs of granite stones through iron gears.",
    "Farmers from the upper valley bring rye and barley there every autumn.",
    "A flood carried away the wooden sluice and the footbridge in 1911.",
]
TEXT = "# The Harrow Mill\n\n" + " ".join(SENTENCES)


class Shuffler(Teacher):
    """It words each reply afresh, by shuffling the words that it was asked about."""

    identity = "shuffler"

    def __init__(self, reply=None, judge=lambda _: "Yes"):
        self.batches, self.judged, self.reply, self.judge = [], [], reply, judge

    def _reply(self, prompt):
        rng, words = Random(prompt.seed), prompt.values[-1].replace(".", "").split()
        lines = [" ".join(rng.sample(words, min(len(words), 9))) for _ in range(4)]
        if "Q: " in prompt.query:
            return "\n".join(f"Q: What of Harrow Mill?\nA: {line}." for line in lines)
        return "\n".join(f"- {line}." for line in lines)

    def generate(self, prompts):
        if prompts[0].task == "judge":
            self.judged += prompts
            return [self.judge(prompt.values[-1]) for prompt in prompts]
        self.batches.append(prompts)
        return [self.reply or self._reply(prompt) for prompt in prompts]

    @property
    def asked(self):
        return [prompt for batch in self.batches for prompt in batch]


@pytest.fixture
def study(tmp_path, monkeypatch, tiny_base):
    monkeypatch.chdir(tmp_path)
    tokenizer = ChatTokenizer(tiny_base.folder, format_for(tiny_base))

    def run(teacher, ratio, rows=({"text": TEXT},), methods=DEFAULT_METHODS["written"]):
        passages = [p for n, row in enumerate(rows) for p in book_passages([{"id": n, **row}])]
        run.budget = WrittenBudget(teacher, Mix(tokenizer, methods, ratio), math.inf)
        return list(run.budget.take(passages))

    return run


def test_fresh_rows_fill_the_budget_in_their_shares_and_little_is_wasted(study):
    ((passage, made),) = study(teacher := Shuffler(), 100)
    mix, tokens = study.budget.mix, Counter()
    for row in made.rows:
        tokens[row["kind"]] += mix.tokens(row)
    assert 0.93 < tokens.total() / mix.token_budget(passage) <= 1
    shares = {"question": 0.52, "restatement": 0.26, "facts": 0.1, "rewrite": 0.1, "passage": 0.01}
    assert {k: n / tokens.total() for k, n in tokens.items()} == pytest.approx(shares, abs=0.04)
    assert len(set(map(str, made.rows))) == len(made.rows)
    assert all(row["text"].startswith("The Harrow Mill\n\n") for row in made.rows if "text" in row)
    used = sum(1 if row["kind"] in ("facts", "rewrite") else 0.25 for row in made.rows[1:])
    assert used > 0.85 * len(teacher.asked)
    opening = f"Topic: The Harrow Mill\n\n{passage.text}\n\n"
    assert all(prompt.messages()[0]["content"].startswith(opening) for prompt in teacher.asked)


def test_a_short_budget_reaches_every_sentence(study):
    ((_, made),) = study(Shuffler(), 4)
    assert made.covered == len(SENTENCES)


def test_a_larger_ratio_keeps_the_earlier_samples_and_asks_only_for_more(study):
    ((passage, few),) = study(first := Shuffler(), 12)
    assert study.budget.work_left(passage) == 0
    ((_, many),) = study(second := Shuffler(), 36)
    assert many.tokens > 2.7 * few.tokens and all(row in many.rows for row in few.rows)
    assert second.asked and not set(first.asked) & set(second.asked)
    assert study(third := Shuffler(), 12)[0][1].rows == few.rows and not third.asked


def test_progress_counts_the_passages_that_a_batch_has_nearly_filled(study):
    seen = []

    def judge(_):
        task = progress._tasks[-1]
        seen.append((task, task.done / task.total))
        return "Yes"

    study(Shuffler(judge=judge), 24, [{"text": TEXT.replace("1804", f"18{n}0")} for n in range(5)])
    task, first = seen[0]
    assert 0.5 < first <= 1 and task.done_now == pytest.approx(task.total)


def test_changed_checks_apply_to_the_cached_replies(study, monkeypatch):
    reply = "Q: Who built the Harrow Mill?\nA: Tom Marsh built it."
    assert len(study(Shuffler(reply), 2)[0][1].rows) == 1
    monkeypatch.setattr("shelftune.study.checks.Checker.fault", lambda *_: None)
    assert len(study(Shuffler("Nothing new."), 2)[0][1].rows) == 2


SWAPPED = "Q: When was the Harrow Mill built?\nA: It was built in 1911."


@pytest.mark.parametrize(
    ("verdict", "is_kept"),
    [
        *((no, False) for no in (CutOff("No"), "no.", "**No**", "No, in 1804.", "Answer: No\nIt")),
        *((other, True) for other in ("Yes", "The", "", None, "No doubt", "Nothing", SWAPPED)),
    ],
)
def test_only_a_plain_no_of_the_judge_rejects_a_row(study, verdict, is_kept):
    ((_, made),) = study(Shuffler(SWAPPED, lambda _: verdict), 6)
    assert (len(made.rows), made.covered) == (1 + is_kept, is_kept)
    assert bool(made.rejected["judged false"]) != is_kept


def test_rows_that_are_judged_false_are_replaced_and_each_verdict_is_asked_for_once(study):
    teacher = Shuffler(judge=lambda claim: "No" if "granite" in claim else "Yes")
    ((passage, made),) = study(teacher, 40)
    assert "granite" not in str(made.rows[1:]) and made.rejected["judged false"] > 10
    assert made.tokens > 0.93 * study.budget.mix.token_budget(passage)
    assert len(set(teacher.judged)) == len(teacher.judged)
    opening = f"Topic: The Harrow Mill\n\n{passage.text}\n\n"
    assert all(p.query.startswith(opening) and p.max_tokens == 1 for p in teacher.judged)
    assert study(again := Shuffler(), 40)[0][1].rows == made.rows
    assert not again.asked and not again.judged


def test_a_run_that_is_killed_while_it_judges_keeps_its_replies_and_judges_them_next(study):
    def killed(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(first := Shuffler(SWAPPED, killed), 6)
    ((_, made),) = study(second := Shuffler(SWAPPED, lambda _: "No"), 6)
    assert len(made.rows) == 1 and not set(first.asked) & set(second.asked)


def test_a_teacher_that_repeats_itself_is_given_up(study):
    teacher = Shuffler("Q: Who built the Harrow Mill?\nA: Edda Voss built it.")
    ((_, made),) = study(teacher, 200)
    assert [row["kind"] for row in made.rows] == ["passage", "question"]
    requests = 2 * len(SENTENCES) + 3
    assert len(teacher.asked) <= TRIES * requests + 1


def test_a_reply_that_was_cut_off_is_remembered_as_such(study):
    reply = CutOff("Q: Who built the Harrow Mill?\nA: Edda Voss.\nQ: When, at Harrow?\nA: In 1804.")
    for teacher in (Shuffler(reply), Shuffler()):
        ((_, made),) = study(teacher, 12)
        assert len(made.rows) == 2 and made.rejected["cut off"]


@pytest.mark.parametrize("factor", [1, 2])
def test_batches_are_full_and_a_killed_run_loses_only_the_last(study, factor):
    class Killed(Shuffler):
        batch_factor = factor

        def generate(self, prompts):
            if self.batches:
                raise KeyboardInterrupt
            return super().generate(prompts)

    rows = [{"text": TEXT.replace("1911", str(1911 + n))} for n in range(40 * factor)]
    with pytest.raises(KeyboardInterrupt):
        study(killed := Killed(), 20, rows)
    assert 0 <= len(killed.asked) - PROMPTS_AT_ONCE * factor < 20
    study(resumed := Shuffler(), 20, rows[:3])
    assert not set(killed.asked) & set(resumed.asked)


def test_tables_formulas_listings_and_source_code_are_asked_about(study):
    text = "Power is then:\n\nP = 2 * torque\n\n| Stone | Grain |\n|--|--|\n| Upper | rye |\n\n"
    text += "Start it so:\n\n```sh\nsluice --open\n```"
    code = [message("user", "Show `area` in disc.py."), message("assistant", "def area(r): ...")]
    reply = "Q: Which function in disc.py takes r?\nA: It is area, which does not check r."
    made = study(
        teacher := Shuffler(reply), 12, [{"text": text}, {"kind": "code", "messages": code}]
    )
    aimed = {prompt.values[-1] for prompt in teacher.asked if prompt.task == "aimed"}
    assert aimed == {"P = 2 * torque", "Stone: Upper; Grain: rye", "```sh\nsluice --open\n```"}
    assert [len(rows.rows) for _, rows in made] == [1, 2]
    assert all("disc.py" in p.query for p in teacher.asked if p.task.startswith("code"))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("Der Turm von Aue steht seit 1820 am Ufer und ist aus Stein.", "in German"),
        ("Le pont de Vire date de 1820 et il est en pierre.", "in French"),
        ("El puente de Lugo fue construido por los vecinos.", "in Spanish"),
        ("रामपुर का किला 1820 में बनाया गया था।", "in Hindi"),
        ("石桥建于1820年，桥面是用木板铺成的。", "in Chinese"),
        ("The Rue de la Paix is a street in the centre of Paris.", "Keep to the language"),
    ],
)
def test_the_teacher_is_told_the_books_language(study, text, told):
    study(teacher := Shuffler("Nothing."), 30, [{"text": text}])
    assert teacher.asked and all(told in prompt.query for prompt in teacher.asked)


def test_a_config_may_still_name_questions_and_cues(study):
    ((_, made),) = study(Shuffler(), 40, methods=["questions", "cues"])
    kinds = Counter(row["kind"] for row in made.rows)
    assert set(kinds) == {"passage", "question", "cue"} and kinds["cue"] > kinds["question"] / 2
