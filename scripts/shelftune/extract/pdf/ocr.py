"""Pages that are pictures, or whose text layer is garbled, read by Tesseract."""

import os
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from statistics import mean

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.pdf.page import Pixels, TextLine, TextPage
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.source import OCR_PAGE_SECONDS, NeedsOcr, SourceFile
from shelftune.runtime.files import write_text

DOTS_PER_INCH = 300
LONGEST_SIDE = 4000
"""In pixels. Some scans claim to be metres wide."""
LEAST_CONFIDENCE = 45
"""Below this, a line is a picture that Tesseract tried to read."""
SURE = 75
GLANCE_PIXELS = 900
FEWEST_BANDS = 3

_TSV = ("-c", "tessedit_create_tsv=1")
_PDFIUM = threading.Lock()  # PDFium is not thread-safe.


def recognise(
    document: pypdfium2.PdfDocument, pages: Sequence[TextPage], source: SourceFile
) -> list[list[TextLine]]:
    """The lines that OCR finds on each page. They are cached, so a stopped run resumes."""
    found = []
    with ThreadPoolExecutor(source.ocr.threads if source.ocr else 1) as pool:
        for lines in pool.map(lambda page: _read_page(document, page, source), pages):
            found.append(lines)
            source.report(f"OCR of page {len(found)} of {len(pages)}")
    return found


def _read_page(
    document: pypdfium2.PdfDocument, page: TextPage, source: SourceFile
) -> list[TextLine]:
    number = page.number
    bare = bool(page.lines or page.sideways) and page.doubt != "garbled"
    with _PDFIUM:
        scale = min(DOTS_PER_INCH / 72, LONGEST_SIDE / max(document.get_page_size(number - 1)))

    def read(turn: int) -> list[TextLine]:
        def draw() -> Pixels:
            with opened(document, number, bare) as sheet:
                return render(sheet, scale, turn)

        name = f"{number}{'.bare' * bare}{f'.{turn}' * bool(turn)}.tsv"
        return _parse_tsv(run_tesseract(source, f"page {number}", name, draw, _TSV), scale)

    best = read(0)
    for turn in (180, 90, 270):  # A page may have gone through the scanner any way round.
        if confidence(best) >= SURE or not shows_text(document, number, bare):
            break
        best = max(best, read(turn), key=_sure_characters)
    return best


@contextmanager
def opened(document: pypdfium2.PdfDocument, number: int, bare: bool) -> Iterator[pypdfium2.PdfPage]:
    """Open a page to render it. A bare page has no text, so no stamp runs through its pictures."""
    with _PDFIUM, closing(document[number - 1]) as sheet:
        if bare:
            for text in sheet.get_objects([pdfium.FPDF_PAGEOBJ_TEXT], max_depth=3):
                pdfium.FPDFPageObj_SetIsActive(text, False)
        yield sheet


def render(sheet: pypdfium2.PdfPage, scale: float, turn: int = 0) -> Pixels:
    return np.array(sheet.render(scale, rotation=turn, grayscale=True).to_numpy())


def confidence(lines: Sequence[TextLine]) -> float:
    """Tesseract's confidence, from 0 to 100, averaged over the characters."""
    length = sum(len(line.text) for line in lines)
    return sum(line.confidence * len(line.text) for line in lines) / max(1, length)


def _sure_characters(lines: Sequence[TextLine]) -> int:
    return sum(len(line.text) for line in lines if line.confidence >= SURE)


def shows_text(document: pypdfium2.PdfDocument, number: int, bare: bool) -> bool:
    """Whether a page looks like print, without OCR: bands of many small marks on light paper."""
    with opened(document, number, bare) as sheet:
        pixels = render(sheet, GLANCE_PIXELS / max(sheet.get_size()))
    ground = np.median(pixels)
    dark = pixels < 0.7 * ground
    if ground < 128 or dark.mean() > 0.3:
        return False
    for marks in (dark, dark.T):
        # In strips, as a slight skew would blur the bands of the whole width.
        for strip in np.array_split(marks, 3, axis=1):
            busy = (strip[:, 1:] & ~strip[:, :-1]).sum(axis=1) >= 12
            if (busy[3:] & busy[2:-1] & ~busy[1:-2] & ~busy[:-3]).sum() >= FEWEST_BANDS:
                return True
    return False


def run_tesseract(
    source: SourceFile, place: str, name: str, draw: Callable[[], Pixels], options: Sequence[str]
) -> str:
    """Tesseract's output, cached under `name`. A failure is recorded, and gives no output."""
    if (ocr := source.ocr) is None:
        raise NeedsOcr
    saved = ocr.folder(source.id) / name
    if saved.exists():
        return saved.read_text("utf-8")
    if place in ocr.failures:
        return ""
    pixels = draw()
    try:
        output = subprocess.run(
            [ocr.program, "-", "-", "-l", ocr.language, "--dpi", str(DOTS_PER_INCH), *options],
            input=b"P5 %d %d 255\n%b" % (pixels.shape[1], pixels.shape[0], pixels.tobytes()),
            capture_output=True,
            check=True,
            timeout=OCR_PAGE_SECONDS,
            # Its own threads slow it down when several copies run.
            env={**os.environ, "OMP_THREAD_LIMIT": "1"},
        ).stdout.decode("utf-8", "replace")
    except subprocess.TimeoutExpired:
        cause = f"it took over {OCR_PAGE_SECONDS} s"
    except subprocess.CalledProcessError as error:
        cause = one_line(error.stderr.decode("utf-8", "replace"))[-200:] or "it crashed"
    else:
        write_text(saved, output)
        return output
    ocr.failures[place] = (
        f"Tesseract failed on {place} ({cause}). Check that {ocr.program} works, "
        "then run: shelftune run --forcerun extract"
    )
    return ""


def _parse_tsv(table: str, scale: float) -> list[TextLine]:
    """Build lines from Tesseract's TSV, which gives each word's line, box and confidence."""
    words = defaultdict(list)
    for row in table.splitlines():
        cells = row.split("\t")
        if len(cells) == 12 and cells[0] == "5" and not _is_speck(cells[11], float(cells[10])):
            left, top, width, height = (int(cell) / scale for cell in cells[6:10])
            words[*cells[2:5]].append(
                (cells[11], left, left + width, top + height, height, float(cells[10]))
            )
    lines = []
    for found in words.values():
        texts, lefts, rights, bottoms, heights, confidences = zip(*found, strict=True)
        # A line break between words lets `one_line` close the gaps in Chinese and Japanese.
        text, sureness = one_line("\n".join(texts)), mean(confidences)
        if sureness >= LEAST_CONFIDENCE and len(text) > (0 if sureness > 90 else 2):
            # Most words have no letter that hangs below the baseline.
            baseline = sorted(bottoms)[len(bottoms) // 3]
            line = TextLine(text, min(lefts), max(rights), baseline, max(heights))
            # Tesseract can read a sideways line, but not tell its place among the others.
            sideways = len(texts) > 3 and max(bottoms) - min(bottoms) > line.width
            line.confidence = LEAST_CONFIDENCE if sideways else sureness
            lines.append(line)
    return lines


def _is_speck(word: str, confidence: float) -> bool:
    return not word.strip() or (
        len(word) < 3 and confidence < LEAST_CONFIDENCE and not word.isalpha()
    )
