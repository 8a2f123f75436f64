import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from extract.book_files import Picture, Text, paragraphs, pdf, pictures, scanned, typeset
from extract.test_pictures import in_epub, table
from shelftune.errors import UserError

SCAN = pdf([Picture(1, 1, b"\x80")])
TESSERACT = """
import pathlib, sys
if "--list-langs" in sys.argv:
    sys.exit(print("Languages (2):\\ndeu\\neng"))
sys.stdin.buffer.read()
if pathlib.Path("broken").exists():
    sys.exit("Illegal instruction")
with pathlib.Path("calls").open("a") as calls:
    print(sys.argv[sys.argv.index("-l") + 1], file=calls)
for line, word, confidence in [(1, "Hohe", 95), (1, "Flut.", 90), (2, "~#", 10)]:
    print(5, 1, 1, 1, line, 1, 100, 100 * line, 80, 30, confidence, word, sep="\\t")
"""


@pytest.fixture
def tesseract(tmp_path, monkeypatch):
    script = tmp_path / "bin" / "tesseract"
    script.parent.mkdir()
    script.write_text(f"#!{sys.executable}{TESSERACT}")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)


def test_the_language_is_passed_on_and_no_page_is_read_twice(run, tesseract):
    assert "OCR is off" in run({"scan.pdf": SCAN}, min_chars=0, ocr="false")["scan.pdf"].reason
    run({}, min_chars=0, ocr="deu")
    assert Path("results/corpus.txt").read_text().strip() == "Hohe Flut."
    for cached in Path(".shelftune/books").glob("*/*"):
        cached.unlink()
    assert run({}, min_chars=0, ocr="deu")["scan.pdf"].status == "kept"
    assert Path("calls").read_text() == "deu\n"


@pytest.mark.parametrize("content", ["#!/bin/sh\nexit 1", "Not a program"])
def test_a_broken_tesseract_does_not_stop_the_build(run, tesseract, content):
    Path("bin/tesseract").write_text(content)
    assert "--forcerun extract" in run({"scan.pdf": SCAN})["scan.pdf"].reason


def test_an_unknown_language_is_named(run, tesseract):
    with pytest.raises(UserError, match=r"asks for xyz.*deu, eng"):
        run({"scan.pdf": SCAN}, ocr="eng+xyz")


def test_a_failed_fetch_costs_only_the_scan_and_is_tried_again(run, tesseract, monkeypatch):
    def offline(name, environment):
        raise UserError("Could not fetch tesseract.")

    with monkeypatch.context() as patch:
        patch.setattr("shelftune.extract.shelf.run.program", offline)
        found = run({"scan.pdf": SCAN, "a.epub": in_epub(table())}, min_chars=0)
    assert "Could not fetch" in found["scan.pdf"].reason
    assert found["a.epub"].status == "kept"
    (warning,) = found["a.epub"].warnings
    assert "(p7.png) could not be read in full" in warning
    assert "Could not fetch" in warning
    assert run({}, min_chars=0)["scan.pdf"].status == "kept"


def test_a_crash_of_tesseract_costs_only_the_scanned_pages_and_is_tried_again(run, tesseract):
    Path("broken").touch()
    mixed = pdf([typeset(paragraphs(1, 3)), *[Picture(1, 1, b"\x80")] * 4])
    found = run({"mixed.pdf": mixed, "scan.pdf": SCAN}, min_chars=0)
    assert found["mixed.pdf"].status == "kept"
    assert "4 pages (2, 3, 4, 5). Tesseract failed" in found["mixed.pdf"].warnings[0]
    assert "Illegal instruction" in found["scan.pdf"].reason
    Path("broken").unlink()
    found = run({}, min_chars=0)
    assert (found["mixed.pdf"].warnings, found["scan.pdf"].reason) == ([], None)


def test_a_picture_on_which_tesseract_crashed_is_tried_again(run, tesseract):
    Path("broken").touch()
    (warning,) = run({"a.epub": in_epub(table())}, min_chars=0)["a.epub"].warnings
    assert "Tesseract failed on p7.png (Illegal instruction)" in warning
    Path("broken").unlink()
    run({}, min_chars=0)
    assert Path("calls").exists()


@pytest.mark.slow
def test_a_real_scan_is_a_duplicate_of_its_text(run):
    ports = ["Dover", "Leith", "Cork", "Hull", "Bristol", "Oban", "Whitby", "Cardiff", "Belfast"]
    texts = [
        f"The harbour of {port} dries at low water, so {port} boats wait for the flood. A pilot "
        f"from {port} knows the bar, and {port} keeps a light for any {port} crew that is late."
        for port in ports
    ]
    found = run({"a.pdf": scanned(pdf([typeset(texts)])), "b.txt": "\n\n".join(texts)}, min_chars=0)
    assert found["a.pdf"].duplicate_of == "b.txt"


HARBOUR = [
    f"The harbour of {port} dries at low water, so the boats wait outside for the flood. A pilot "
    f"knows the bar at {port}, and the town keeps a light for every crew that comes home late."
    for port in ("Dover", "Leith", "Cork", "Hull")
]
NOTICE = Text("Copied for private study. " * 5, 770, 20, 7)


def test_a_stray_or_stamped_scan_is_noticed(read):
    (scan,) = pictures(pdf([typeset(HARBOUR)]))
    typed = [typeset(paragraphs(at, 2)) for at in range(3)]
    for page in (scan, replace(scan, under=[NOTICE])):
        (note,) = read("a.pdf", pdf([*typed, page])).notes
        assert note.startswith("Warning: 1 page of pictures could not be read (4)")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["upside down", "sideways", "stamped", "poor layer"])
def test_a_faulty_scan_is_read_rightly(run, fault):
    lines = typeset(HARBOUR)
    (scan,) = pictures(pdf([lines]), {"upside down": 180, "sideways": 90}.get(fault, 0))
    layer = [replace(line, text=line.text.replace("h", "b"), state="3 Tr") for line in lines]
    stamp = Text("Licensed to Ann Reader <ann@example.com>. " * 3, 118, 20, 9)
    document = pdf([replace(scan, under={"stamped": [stamp], "poor layer": layer}.get(fault, ()))])
    if fault == "sideways":
        document = document.replace(b"612 792]", b"792 612]").replace(
            b"612 0 0 792", b"792 0 0 612"
        )
    run({"a.pdf": document}, min_chars=0)
    assert Path("results/corpus.txt").read_text().split() == " ".join(HARBOUR).split()
