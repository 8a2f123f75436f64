import pytest


@pytest.mark.parametrize(
    ("html", "blocks"),
    [
        ("<h2>Low <b>tide</b></h2>", [("heading", "Low tide")]),
        (
            "<p>A\n <i>b</i>c<p>e\ufb03cient\xad\u2060ly",
            [("paragraph", "A bc"), ("paragraph", "efficiently")],
        ),
        ("One<br>two<br><br>Three", [("paragraph", "One\ntwo"), ("paragraph", "Three")]),
        ("<ol start=3><li><p>A<ul><li>b</ul><li>C</ol>", [("list", "3. A\n  - b\n4. C")]),
        ("<table><tr><th>K<th>C<tr><td><p>40<td>2</table>", [("table", "K | C\n40 | 2")]),
        ("<table><tr><td><h1>A</h1><td>b</table>", [("heading", "A"), ("paragraph", "b")]),
        ("<pre>if a:\n  <b>b</b>()</pre>", [("code", "if a:\n  b()")]),
        (
            "<p>10<sup>2</sup> on the 1<sup>st</sup>, S<sub>t+1</sub>",
            [("paragraph", "10^2 on the 1st, S_(t+1)")],
        ),
        (
            "<p>So <math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow>"
            "<msqrt><mi>t</mi></msqrt></mfrac></math>.",
            [("paragraph", "So (a+1)/(√(t)).")],
        ),
        ('<p>A<span epub:type="pagebreak">7</span> b<script>c()</script>', [("paragraph", "A b")]),
        ("<p>日本\n語の<ruby>本<rt>ほん</rt></ruby>", [("paragraph", "日本語の本")]),
        ("<nav>Home</nav><main><p>Text.</p></main>Shop", [("paragraph", "Text.")]),
        ("<div>" * 1000 + "Deep.", [("paragraph", "Deep.")]),
    ],
    ids=range(13),
)
def test_structure_stays_readable(read, html, blocks):
    assert [(block.kind, block.text) for block in read("a.html", html).blocks] == blocks


@pytest.mark.parametrize(
    ("declared", "saved_as"),
    [("koi8-r", "koi8-r"), ("windows-1251", "utf-8"), ("utf-8", "utf-16"), ("utf-16", "cp1251")],
)
def test_a_declared_encoding_is_believed_only_where_it_can_be_true(read, declared, saved_as):
    text = "Прилив приходит дважды в сутки, и лодки выходят в море до рассвета."
    page = f'<meta charset="{declared}"><p>{text}</p>'.encode(saved_as)
    assert read("a.html", page).blocks[0].text == text


@pytest.mark.parametrize(
    ("declared", "saved_as", "text"),
    [
        ("macintosh", "mac-roman", "“Café” prices – naïve."),
        ("macintosh", "utf-8", "“Café” prices – naïve."),
        ("iso-8859-1", "cp1252", "“Café” prices – naïve."),
        ("iso-8859-2", "iso-8859-2", "Łódź płynie źle."),
        ("no-such-thing", "cp1251", "Прилив приходит дважды в сутки, и лодки выходят в море."),
    ],
)
def test_a_declared_encoding_decides_what_detection_cannot(read, declared, saved_as, text):
    page = f'<meta charset="{declared}"><p>{text}</p>'.encode(saved_as)
    assert read("a.html", page).blocks[0].text == text
