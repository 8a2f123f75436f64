from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from dataset.shelves import prose
from shelftune.config.select import Dataset
from shelftune.dataset.chunks import chunk_book, chunk_spans

PIECES = [
    "word ",
    "A sentence ends. ",
    "\n\n",
    "\n",
    "# Title\n\n",
    "x" * 90,
    "文です。",
    " ",
    "Dr. ",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=150).map("".join)
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@st.composite
def sizes(draw):
    size = draw(st.integers(50, 400))
    overlap, least = draw(st.integers(0, size - 1)), draw(st.integers(0, 500))
    return Dataset(chunk_chars=size, overlap_chars=overlap, min_chars=least)


@seeded
@given(texts, sizes())
def test_chunks_cover_the_text_within_their_limits(text, limits):
    spans = list(chunk_spans(text, limits))
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(end - start <= limits.chunk_chars for start, end in spans)
    for (start, end), (next_start, next_end) in pairwise(spans):
        assert start < next_start <= end < next_end
        assert end - next_start <= limits.overlap_chars


@seeded
@given(st.lists(texts, max_size=4), sizes())
def test_without_overlap_the_chunks_are_the_text(runs, limits):
    chunks = chunk_book(runs, limits.model_copy(update={"overlap_chars": 0}))
    assert "".join("".join(chunks).split()) == "".join("".join(runs).split())


def test_chunks_end_with_a_paragraph_and_overlap_by_whole_sentences():
    paragraphs = [prose(number) for number in range(60)]
    chunks = list(chunk_book(["\n\n".join(paragraphs)], Dataset()))
    assert len(chunks) > 3
    for first, second in pairwise(chunks):
        assert first.split("\n\n")[-1] in paragraphs
        shared = second.split("\n\n")[0]
        assert first.endswith(f". {shared}")
        assert 300 < len(shared) <= 400


def test_one_long_paragraph_is_cut_at_sentence_ends():
    for text, stop in ((prose(0, 300), "."), ("これは長い段落の中の一つの文です。" * 900, "。")):
        chunks = list(chunk_book([text], Dataset()))
        assert len(chunks) > 2
        assert all(chunk.endswith(stop) for chunk in chunks)


def test_a_heading_stays_with_its_text():
    text = "\n\n".join(f"## Part {n}\n\n### Detail\n\n{prose(n, 3 + n % 9)}" for n in range(80))
    chunks = chunk_book([text], Dataset(chunk_chars=1500))
    assert not any(chunk.split("\n")[-1].startswith("#") for chunk in chunks)


def test_the_last_chunk_is_no_stub():
    text = "\n\n".join(prose(number, 1) for number in range(200))[:6050]
    assert min(map(len, chunk_book([text], Dataset()))) >= 1200


def test_short_runs_join_a_neighbour_and_long_ones_stay_apart():
    long, other = prose(1, 30), prose(2, 30)
    chunks = list(chunk_book(["First.", long, "Slide.", other], Dataset()))
    assert chunks == [f"First.\n\n{long}\n\nSlide.", other]
