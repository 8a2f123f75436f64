from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from shelftune.chat.format import ChatTokenizer, format_for
from shelftune.chat.messages import Conversation, message
from shelftune.config.model import Train
from shelftune.train.examples import Encoder, split
from shelftune.train.plan import Material, packs, plan_steps
from tiny_base import HANDBOOK


@given(st.lists(st.booleans(), min_size=1, max_size=300), st.integers(16, 64), st.integers(1, 8))
def test_each_marked_token_is_trained_exactly_once(marks, limit, context):
    windows = list(split("text", range(len(marks)), marks, limit, context))
    trained = [int(i) for window in windows for i in window.ids[window.trained]]
    assert trained == [index for index, marked in enumerate(marks) if marked and index]
    assert all(len(window) <= limit and not window.trained[0] for window in windows)


def encoder(base, limit):
    return Encoder(ChatTokenizer(base.folder, format_for(base)), limit)


def test_a_long_row_is_split_and_not_cut_off(tiny_base):
    short = encoder(tiny_base, 64)
    chat = {"messages": [message("user", "Recite."), message("assistant", HANDBOOK)]}
    for row, ending in (({"text": HANDBOOK}, ""), (chat, "<|im_end|>")):
        trained = [int(i) for window in short.row("any", row) for i in window.ids[window.trained]]
        assert short.tokenizer.decode(trained) == HANDBOOK + ending


def test_a_broken_off_answer_does_not_teach_stopping(tiny_base):
    chat = Conversation([message("user", "Why?"), message("assistant", "Because the")])
    (example,) = (coder := encoder(tiny_base, 64)).chat("general", chat, finished=False)
    assert coder.tokenizer.end not in example.ids[example.trained]


def test_study_rows_repeat_more_often_than_raw_text(tiny_base):
    coder, settings = encoder(tiny_base, 128), Train(epochs=3, tool_rows=6, max_length=128)
    text = list(coder.row("text", {"text": HANDBOOK}))
    study = [{"text": f"Fact {n}."} for n in range(40)]

    steps = plan_steps(Material(text, [], study), [], coder, settings)
    kinds = Counter(example.kind for step in steps for example in step)
    assert (kinds["text"], kinds["study"]) == (len(text), 120)
    assert kinds["tools"] >= 6 and kinds["unknown"]
    for step in steps:
        passes = packs(step, settings)
        assert Counter(e for pack in passes for e in pack) == Counter(step)
        assert all(sum(map(len, pack)) <= 128 for pack in passes)

    plain = plan_steps(Material(text, [], []), [], coder, settings)
    assert sum(example.kind == "text" for step in plain for example in step) == 3 * len(text)
