from hypothesis import given
from hypothesis import strategies as st

from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.messages import Conversation, message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.train.examples import Encoder, split
from tiny_tokenizers import HANDBOOK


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
