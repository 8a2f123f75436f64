from extract.book_files import prose

PAGE = """---
title: "Tides"
---
Parity
======
The *price* of [a call](http://example.invalid)
is $a_1 * b_2 * \\{c\\}$, or $5 and *not* $6.

| K | C |
|---|---|
| 40 | 2 |

```python
# no heading
```
"""


def test_markup_goes_and_structure_and_formulas_stay(read):
    book = read("a.md", PAGE)
    assert book.title == "Tides"
    assert [(block.kind, block.text) for block in book.blocks] == [
        ("heading", "Parity"),
        ("paragraph", "The price of a call is $a_1 * b_2 * \\{c\\}$, or $5 and not $6."),
        ("table", "K | C\n40 | 2"),
        ("code", "# no heading"),
    ]


def test_a_file_from_windows_reads_the_same(read):
    assert read("a.md", PAGE.replace("\n", "\r\n").encode("utf-16")) == read("b.md", PAGE)


def test_angle_brackets_and_terminal_codes(read):
    line = "A <title> holds a List<String>, <b>so</b> \x1b[32mit\x1b[0m\0 says."
    book = read("a.md", f"{line}\n\n{prose(1, 2)}")
    assert book.blocks[0].text == "A <title> holds a List<String>, so it says."
