import tempfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelftune.config.model import Train
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.train.examples import Encoder, Example, TokenFile
from shelftune.train.inputs import Inputs
from shelftune.train.packs import packs
from shelftune.train.rehearsal.general import Exchange
from shelftune.train.schedule import general_rows, make_schedule
from tiny_tokenizers import HANDBOOK


@pytest.fixture
def token_file():
    with tempfile.TemporaryFile() as file:
        yield TokenFile(file)


@pytest.fixture
def coder(tiny_base):
    return Encoder(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), 512)


def test_study_rows_repeat_more_often_than_raw_text(coder, token_file):
    settings = Train(epochs=3, text_epochs=1, tool_rows=6)
    text = token_file.add(coder.row("text", {"text": HANDBOOK}))
    study = [{"text": f"Fact {n}."} for n in range(40)]

    schedule = make_schedule(Inputs(token_file, text, [], study), [], coder, settings)
    kinds = Counter(example.kind for example in schedule.examples())
    assert (kinds["text"], kinds["study"]) == (len(text), 120)
    assert kinds["tools"] >= 6 and kinds["unknown"]
    assert schedule.part(0, 2).tokens() + schedule.part(2, None).tokens() == schedule.tokens()

    plain = make_schedule(Inputs(token_file, text, [], []), [], coder, settings)
    assert sum(example.kind == "text" for example in plain.examples()) == 3 * len(text)


def test_questions_come_under_many_system_prompts_and_some_beside_idle_tools(coder, token_file):
    study = [
        {"messages": [message("user", f"{n}?"), message("assistant", "So.")]} for n in range(200)
    ]
    general = [Exchange(f"Is {n} odd?", "Yes.", True) for n in range(100)]
    schedule = make_schedule(
        Inputs(token_file, [], [], study), general, coder, Train(tool_rows=200)
    )
    for kind in ("study", "general"):
        texts = [coder.tokenizer.decode(e.ids) for e in schedule.examples() if e.kind == kind]
        assert 0 < sum("Tools:" in text for text in texts) < len(texts) / 2
        assert len({text.partition("<|im_start|>user")[0] for text in texts}) > 10
        assert any(text.startswith("<|im_start|>user") for text in texts)


TOKENS = st.lists(st.tuples(st.integers(0, 1), st.booleans()), min_size=1, max_size=12)


@given(st.lists(TOKENS, min_size=1, max_size=9), st.integers(1, 4), st.integers(1, 3))
def test_each_label_is_predicted_from_exactly_its_own_examples_tokens(rows, size, workers):
    step = [
        Example("any", np.array([0, 1, *ids], np.int32), np.array([False, True, *marks]))
        for ids, marks in (zip(*row, strict=True) for row in rows)
    ]
    wanted = Counter(tuple(e.ids[: at + 1]) for e in step for at in e.trained.nonzero()[0])
    found = Counter()
    for pack in packs(step, size, 16, workers):
        assert len(pack.ids) <= 16
        for source, label in zip(pack.sources, pack.labels, strict=True):
            context = next(context for context in pack.contexts if source in context)
            seen = context[: context.tolist().index(source) + 1]
            assert pack.positions[seen].tolist() == list(range(len(seen)))
            found[(*pack.ids[seen], label)] += 1
    assert found == wanted


def test_a_common_opening_is_in_a_pack_once():
    step = [
        Example("any", np.array([*range(20), n, 7], np.int32), np.arange(22) > 20) for n in range(4)
    ]
    (pack,) = packs(step, 4, 32)
    assert len(pack.ids) == 20 + 4


def test_fresh_rehearsal_grows_with_the_run_and_is_taught_by_the_base(coder, token_file):
    settings = Train(epochs=1, tool_rows=6, fresh_rehearsal=0.25, general_rows=8, decoys=0)
    asked = [message("user", "What does the desk do on Fridays?")]
    row = {"kind": "question", "messages": [*asked, message("assistant", HANDBOOK[:160])]}

    def rehearsed(study_rows):
        inputs = Inputs(token_file, [], [], [row] * study_rows)
        count = general_rows(inputs, settings)
        general = [Exchange(f"Write of {n}.", f"It is {n}.", True) for n in range(count)]
        return [token_file[n] for n in make_schedule(inputs, general, coder, settings).shown]

    short, long = rehearsed(200), rehearsed(800)
    assert len(long) == pytest.approx(4 * len(short), rel=0.05)
    assert {example.kind for example in long} == {"general"}
    said = {coder.tokenizer.decode(example.ids[example.trained].tolist()) for example in long}
    assert len(said) == len(long)


@pytest.mark.parametrize("epochs", [1, 2])
def test_decoys_come_only_with_a_long_run_and_are_counted_beforehand(coder, token_file, epochs):
    asked = [message("user", "What does the desk do on Fridays?")]
    row = {"kind": "question", "messages": [*asked, message("assistant", HANDBOOK[:160])]}

    def added(study_rows):
        inputs, counts = Inputs(token_file, [], [], [row] * study_rows), []
        for share in (0, 0.5):
            settings = Train(epochs=epochs, fresh_rehearsal=0.25, general_rows=40, decoys=share)
            count = general_rows(inputs, settings)
            general = [Exchange("Why?", f"Heron {n} eats river fish.", True) for n in range(count)]
            counts.append(len(make_schedule(inputs, general, coder, settings).unscored))
        return counts[1] - counts[0], (count - 40) / 2

    assert added(20) == (0, 0)
    found, wanted = added(800)
    assert found == pytest.approx(wanted, abs=2)
    assert found > 20


def test_with_no_share_of_rehearsal_a_long_run_gets_only_the_minimum(coder, token_file):
    inputs = Inputs(token_file, [], [], [{"text": HANDBOOK[:400]}] * 400)
    general = [Exchange("Why?", f"Heron {n} eats river fish.", True) for n in range(96)]
    assert general_rows(inputs, Train(general_rows=8)) > 8
    settings = Train(general_rows=8, fresh_rehearsal=0, tool_rows=0)
    schedule = make_schedule(inputs, general, coder, settings)
    assert [token_file[schedule.order[place]].kind for place in schedule.unscored] == [
        "general"
    ] * 8
