from hypothesis import given, settings
from hypothesis import strategies as st

from dataset.shelves import book, chapter, heading, prose
from shelftune.extract.book import Block
from shelftune.select.split import PARAGRAPH_CHARS, split_book

TEXTS = ["Index", "Contents", "Chapter 1", "II", "Preface", "Fig, 3", "THE END", " ", "x" * 9000]
blocks = st.builds(
    Block,
    text=st.sampled_from([*TEXTS, prose(1), prose(2, 70)]) | st.text(max_size=12),
    kind=st.sampled_from(["paragraph", "heading", "list", "code"]),
    level=st.integers(1, 3),
    page=st.none() | st.integers(1, 3),
    outline=st.sampled_from([(), ("Contents",), ("Preface",), ("Part I", "Soil")]),
    semantics=st.sampled_from([(), (), ("toc",)]),
)


def letters(texts):
    return "".join("".join(texts).replace("#", "").replace("`", "").split())


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(blocks, max_size=15))
def test_passages_hold_all_the_text_under_distinct_ids(found):
    passages = split_book(book(found), "a")
    assert letters(p.text for p in passages) == letters(block.text for block in found)
    assert len({passage.id for passage in passages}) == len(passages)


def test_a_passage_has_one_place():
    blocks = [heading("Soil", page=1), heading("Clay", 2, page=1)]
    blocks += [Block("One.", page=2), Block("Two.", page=3), heading("Sand", 2, page=3)]
    passages = split_book(book(blocks, [Block("# no heading", "code", page=3)]), "a")
    assert [(passage.chapter, passage.page, passage.text) for passage in passages] == [
        (("Soil", "Clay"), 2, "# Soil\n\n## Clay\n\nOne."),
        (("Soil", "Clay"), 3, "Two."),
        (("Soil", "Sand"), 3, "## Sand\n\n```\n# no heading\n```"),
    ]


def test_a_file_without_paragraphs_is_cut_at_sentence_ends():
    passages = split_book(book([Block(prose(1, 400))]), "a")
    assert all(p.text.endswith(".") and p.chars <= PARAGRAPH_CHARS for p in passages)


def test_ids_outlast_a_change_in_another_chapter():
    before = split_book(book(chapter("Soil"), chapter("Seeds")), "a")
    after = split_book(book(chapter("Soil", 7), chapter("Seeds")), "b")
    ids = [[p.id for p in passages if p.chapter == ("Seeds",)] for passages in (before, after)]
    assert ids[0] == ids[1] != []


def test_a_passage_names_the_pages_that_its_text_lies_on():
    long = prose(1, 400)
    turns = tuple(range(2500, len(long), 2500))
    blocks = [Block("One.", page=1), Block("Two, overleaf.", page=1, last_page=2, turns=(5,))]
    blocks.append(Block(long, page=2, last_page=2 + len(turns), turns=turns))
    first, *rest = split_book(book(blocks), "a")
    assert first.pages == [1, 2]
    assert len(rest) > 2
    for passage in rest:
        start = long.index(passage.text)
        end = start + passage.chars - 1
        assert passage.pages == list(range(2 + start // 2500, 3 + end // 2500))
    assert split_book(book([Block("No pages.")]), "a")[0].pages == []


def test_contents_do_not_take_the_rest_of_their_block_along():
    contents = "\n".join(f"Part {at} .......... {9 * at}" for at in range(1, 6))
    passages = split_book(book([Block(f"{contents}\n{prose(1)}\n\n{prose(2)}", "code")]), "a")
    assert [p.text for p in passages if not p.matter] == [f"{prose(1)}\n\n{prose(2)}"]
