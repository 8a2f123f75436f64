"""What a book shows is what comes out, in the formats that are markup or plain text."""

import pytest

from extract.book_files import docx, epub_members, paragraphs, prose, tagged, xhtml, zipped


def styled(body, css=""):
    members = epub_members({"a.xhtml": ""})
    link = '<link rel="stylesheet" href="css/a.css"/></head>'
    return zipped(
        members | {"OPS/a.xhtml": xhtml(body).replace("</head>", link), "OPS/css/a.css": css}
    )


def texts(book):
    return [block.text for block in book.blocks]


@pytest.mark.parametrize(
    ("body", "css", "expected"),
    [
        ('<p>10<span class="a">6</span></p>', ".a{vertical-align:super}", ["10^6"]),
        ('<p>S<i class="a">0</i></p>', "i.a{font-size:70%;position:relative;top:.2em}", ["S_0"]),
        ('<p>10<span class="a">6</span></p>', "@media print{.a{vertical-align:super}}", ["106"]),
        (
            '<p>A</p><p class="a">B</p><p id="b" class="a">C</p>',
            "#b{display:block}.a{display:none}",
            ["A", "C"],
        ),
        (
            '<p>Now <s>30</s><b class="a">35</b>45</p>',
            ".a{text-decoration:line-through}",
            ["Now 45"],
        ),
        (
            '<p>The mill<span class="a">Burnt.</span> stood.</p>',
            ".a{float:right}",
            ["The mill stood.", "Burnt."],
        ),
        ('<p><span class="a">W</span>hen it came.</p>', ".a{float:left}", ["When it came."]),
        ('<div><img alt="W" src="w.png"/></div><p>hen it came.</p>', "", ["When it came."]),
        (
            "<p>At 52<sup>1</sup>/<sub>2</sub>, or $45.<sup>7</sup></p>",
            "",
            ["At 52 1/2, or $45.[7]"],
        ),
        (
            '<table><tr><th colspan="2">Farm</th><th>Sacks</th></tr><tr><td rowspan="2">Upper</td>'
            '<td>Oats</td><td rowspan="2">9</td></tr><tr><td>Rye</td></tr>'
            '<tr><td colspan="2">All</td><td>9</td></tr></table>',
            "",
            ["Farm | Farm | Sacks\nUpper | Oats | 9\nUpper | Rye | 9\nAll |  | 9"],
        ),
        (
            '<svg><text y="10">The heron nests in the tall elms by</text>'
            '<text y="22">the river, and fishes there at dawn.</text></svg>',
            "",
            ["The heron nests in the tall elms by the river, and fishes there at dawn."],
        ),
        ('<p>A</p><svg><text y="10">Price</text><text y="22">Time</text></svg>', "", ["A"]),
    ],
    ids=range(12),
)
def test_an_epub_is_read_as_it_is_shown(read, body, css, expected):
    assert texts(read("a.epub", styled(body, css))) == expected


def test_an_epub_may_be_a_folder(run):
    members = epub_members({"z.xhtml": tagged(paragraphs(1)), "a.xhtml": "<p>The end.</p>"})
    found = run({f"Tides.epub/{name}": content for name, content in members.items()})
    assert [(path, entry.status) for path, entry in found.items()] == [("Tides.epub", "kept")]
    edited = run({"Tides.epub/OPS/a.xhtml": xhtml("<p>The very end.</p>")})
    assert edited["Tides.epub"].chars == found["Tides.epub"].chars + len("very ")


def test_a_buyers_name_goes_from_any_format(read):
    stamp = "<p>This e-book is licensed to Ann Reader<br/>4 Mill Lane</p>"
    kept = ["The mill was bought by Ann Miller.", *paragraphs(1, 3)]
    book = read("a.epub", styled("".join(tagged([text]) + stamp for text in kept)))
    assert texts(book) == kept
    assert book.notes == ["A stamp or a buyer's name was removed in 4 places."]


def test_a_large_loss_is_in_the_manifest_and_on_the_console(run, capsys):
    body = f'{tagged(paragraphs(1))}<div class="a">{tagged(paragraphs(2))}</div>'
    found = run(
        {"a.epub": styled(body, ".a{display:none}"), "b.epub": styled(tagged(paragraphs(3)))}
    )
    assert "in OPS/a.xhtml came out" in found["a.epub"].warnings[0]
    assert not found["b.epub"].notes
    assert "Warning: a.epub: Only" in capsys.readouterr().err


def test_a_line_in_another_encoding_is_reported(read):
    (note,) = read("a.txt", "“Café” prices rose.\n".encode() * 3 + b"It\x92s so.").notes
    assert note.startswith("Warning: It is UTF-8 but for 1 byte, from line 4")


def run_of(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def part(name, *inner):
    parts = (each if each.startswith("<") else f"<m:r><m:t>{each}</m:t></m:r>" for each in inner)
    return f"<m:{name}>{''.join(parts)}</m:{name}>"


BARS = '<m:dPr><m:begChr m:val="|"/><m:endChr m:val="|"/></m:dPr>'
NO_BAR = '<m:fPr><m:type m:val="noBar"/></m:fPr>'
MAXIMUM = part("fName", part("limLow", part("e", "max"), part("lim", "j")))


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (part("oMath", part("d", BARS, part("e", "a-b"))), "|a-b|"),
        (part("oMath", part("f", NO_BAR, part("num", "9"), part("den", "3"))), "9 choose 3"),
        (part("oMath", "52", part("f", part("num", "1"), part("den", "2"))), "52 1/2"),
        (
            part(
                "oMath",
                part("sSub", part("e", "h"), part("sub", "k")),
                part("func", MAXIMUM, part("e", "w")),
            ),
            "h_k max_j w",
        ),
        (run_of("30", "<w:strike/>") + run_of("35", "<w:vanish/>") + run_of("45"), "45"),
        (run_of("s", '<w:rFonts w:ascii="Symbol"/>'), "σ"),
    ],
    ids=range(6),
)
def test_a_word_document_is_read_as_it_is_shown(read, content, text):
    assert texts(read("a.docx", docx(f"<w:p>{content}</w:p>"))) == [text]


def test_a_word_list_counts_on_past_a_comment(read):
    def item(text, level=0):
        number = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>'
        return f"<w:p><w:pPr>{number}</w:pPr>{run_of(text)}</w:p>"

    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:numFmt w:val="{form}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for at, (form, label) in enumerate([("decimal", "%1."), ("lowerLetter", "(%2)")])
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    )
    body = item("Soak.") + item("Stir.", 1) + f"<w:p>{run_of('Wait.')}</w:p>" + item("Dry.")
    book = read("a.docx", docx(body, numbering=numbering))
    assert texts(book) == ["1. Soak.\n  (a) Stir.", "Wait.", "2. Dry."]


@pytest.mark.parametrize(
    "line",
    [
        "A put pays when S<K and loses when S>K, or a<b and c>d.",
        "It costs 2*100*3, or n*p*(1-p), or 2**3 and 2**4.",
        r"The price is \(\left\{W_t\right\}\), and \[a_1 = b_1\].",
        "End the page with </html> and save it.",
        "<script> is the tag for that, and <!-- opens a comment.",
    ],
)
def test_markdown_keeps_what_is_typed(read, line):
    assert texts(read("a.md", f"{line}\n\n**A**pples *and* pears.")) == [line, "Apples and pears."]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.md", "".join(f"{'  ' * depth}- item\n" for depth in range(30)) + "\n"),
        ("a.html", "<html><body><p>One.</p></body></html><html><body><p>"),
        ("a.html", "<div><font>One." * 3000 + "<p>"),
    ],
    ids=["deep list", "joined pages", "unclosed tags"],
)
def test_the_end_of_a_file_is_not_lost(read, name, start):
    book = read(name, f"{start}The ferry stops in winter.")
    assert texts(book)[-1] == "The ferry stops in winter."
    assert not book.notes


@pytest.mark.parametrize(
    ("wrapped", "joined"),
    [
        ("in 1815–\n1817 it", "in 1815–1817 it"),
        ("in 1815 –\nand then it", "in 1815 – and then it"),
        ("in /etc/mill/\nsources.list it", "in /etc/mill/sources.list it"),
        ("in /etc/mill/\nand then it", "in /etc/mill/ and then it"),
        ("the mill/\ndirectory, and it", "the mill/ directory, and it"),
        ("|x| and P(A|B) and\nso it", "|x| and P(A|B) and so it"),
    ],
)
def test_plain_text_is_unwrapped_without_harm(read, wrapped, joined):
    start, end = (
        "As the miller told us when we asked him about it,",
        "was all as he said it would be.",
    )
    assert texts(read("a.txt", f"{start} {wrapped} {end}")) == [f"{start} {joined} {end}"]


def test_a_blank_cell_in_plain_text_keeps_its_column(read):
    table = "Item    Out    In\nSeed     40\nWool           75"
    assert texts(read("a.txt", table)) == ["Item | Out | In\nSeed | 40 |\nWool |  | 75"]


def test_boxes_are_no_chapters(read):
    book = read("a.md", f"# Soil\n\n# Tip\n\n{prose(1, 1)}\n\n# Caution\n\n{prose(2, 1)}")
    assert [block.text for block in book.blocks if block.level] == ["Soil"]
