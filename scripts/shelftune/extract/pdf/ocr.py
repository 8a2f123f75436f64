"""Pages that are pictures, or whose text layer is garbled, read by Tesseract."""

import os
import subprocess
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import mean, median

import numpy as np
import pypdfium2
from numpy.typing import NDArray

from shelftune.extract.pdf.objects import take_off_text
from shelftune.extract.pdf.page import TextLine, TextPage
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.source import OCR_PAGE_SECONDS, NeedsOcr, Ocr, SourceFile, Unreadable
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


def recognise(
    document: pypdfium2.PdfDocument, pages: Sequence[TextPage], source: SourceFile
) -> Iterator[tuple[TextPage, list[TextLine]]]:
    """Each page with the lines that OCR finds on it. They are cached, so a stopped run resumes."""
    if not pages:
        return
    if (ocr := source.ocr) is None:
        raise NeedsOcr
    # These are rendered without their text layer.
    bare = {p.number for p in pages if (p.lines or p.sideways) and p.doubt != "garbled"}

    def start(number: int, turn: int) -> Future[list[TextLine]]:
        sheet = document[number - 1]
        scale = min(DOTS_PER_INCH / 72, LONGEST_SIDE / max(sheet.get_size()))
        name = f"{number}{'.bare' * (number in bare)}{f'.{turn}' * bool(turn)}.tsv"
        saved, picture = ocr.folder(source.id) / name, None
        if not saved.exists():  # PDFium is not thread-safe, so this thread does all the rendering.
            if number in bare:
                take_off_text(sheet)
            picture = sheet.render(scale, rotation=turn, grayscale=True).to_numpy().copy()
        sheet.close()
        return pool.submit(lambda: parse_table(run_tesseract(picture, ocr, saved, _TSV), scale))

    with ThreadPoolExecutor(ocr.threads) as pool:
        started = (start(page.number, 0) for page in pages)
        waiting = deque(islice(started, ocr.threads))
        for done, page in enumerate(pages, 1):
            waiting.extend(islice(started, 1))
            best = waiting.popleft().result()
            number = page.number
            for turn in (180, 90, 270):  # A page may have gone through the scanner any way round.
                if confidence(best) >= SURE or not shows_text(document, number, number in bare):
                    break
                best = max(best, start(number, turn).result(), key=_sure_characters)
            yield page, best
            source.report(f"OCR of page {done} of {len(pages)}")


def confidence(lines: Sequence[TextLine]) -> float:
    """Tesseract's confidence, from 0 to 100, averaged over the characters."""
    length = sum(len(line.text) for line in lines)
    return sum(line.confidence * len(line.text) for line in lines) / max(1, length)


def _sure_characters(lines: Sequence[TextLine]) -> int:
    return sum(len(line.text) for line in lines if line.confidence >= SURE)


def shows_text(document: pypdfium2.PdfDocument, number: int, bare: bool) -> bool:
    """Whether a page looks like print, without OCR: bands of many small marks on a light ground."""
    page = document[number - 1]
    if bare:
        take_off_text(page)
    pixels = page.render(GLANCE_PIXELS / max(page.get_size()), grayscale=True).to_numpy().copy()
    page.close()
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
    pixels: NDArray[np.uint8] | None, ocr: Ocr, saved: Path, options: Sequence[str]
) -> str:
    """Tesseract's output, cached in `saved`. `pixels` may be None if that file exists."""
    if pixels is None or saved.exists():
        return saved.read_text("utf-8")
    number = saved.name.partition(".")[0]
    command = [str(ocr.program), "-", "-", "-l", ocr.language, "--dpi", str(DOTS_PER_INCH)]
    try:
        done = subprocess.run(
            [*command, *options],
            input=b"P5 %d %d 255\n%b" % (pixels.shape[1], pixels.shape[0], pixels.tobytes()),
            capture_output=True,
            timeout=OCR_PAGE_SECONDS,
            # Its own threads slow it down when several copies run.
            env={**os.environ, "OMP_THREAD_LIMIT": "1"},
        )
    except subprocess.TimeoutExpired as error:
        raise Unreadable(
            f"OCR of page {number} took over {OCR_PAGE_SECONDS} s. Scan that page again.",
            lasting=False,
        ) from error
    if done.returncode:
        complaint = one_line(done.stderr.decode("utf-8", "replace"))[-200:]
        raise Unreadable(
            f"Tesseract failed on page {number} ({complaint}). Check that {ocr.program} runs.",
            lasting=False,
        )
    table = done.stdout.decode("utf-8", "replace")
    write_text(saved, table)
    return table


def parse_table(table: str, scale: float) -> list[TextLine]:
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
        if mean(confidences) >= LEAST_CONFIDENCE:
            # Most words have no letter that hangs below the baseline.
            baseline = sorted(bottoms)[len(bottoms) // 3]
            # A line break between words lets `one_line` close the gaps in Chinese and Japanese.
            text = one_line("\n".join(texts))
            if len(text) > 2 or (text and mean(confidences) > 2 * LEAST_CONFIDENCE):
                line = TextLine(text, min(lefts), max(rights), baseline, max(heights))
                # Tesseract can read a sideways line, but not tell its place among the others.
                sideways = len(texts) > 3 and max(bottoms) - min(bottoms) > line.right - line.left
                line.confidence = LEAST_CONFIDENCE if sideways else mean(confidences)
                lines.append(line)
    return lines


def _is_speck(word: str, confidence: float) -> bool:
    return not word.strip() or (
        len(word) < 3 and confidence < LEAST_CONFIDENCE and not word.isalpha()
    )


def has_ocr_layer(lines: Sequence[TextLine]) -> bool:
    """Whether text was laid over a scan by some other OCR, which sizes each line to fit."""
    sizes = Counter(line.size for line in lines if len(line.text) > 30)
    return sizes.total() > 20 and max(sizes.values()) < 0.25 * sizes.total()


def level_sizes(lines: Sequence[TextLine]) -> None:
    """Give all lines one size unless they are much taller: OCR heights vary with the letters."""
    usual = round(median(line.size for line in lines), 1) if lines else 0
    for line in lines:
        line.size = round(line.size) if line.size > 1.5 * usual else usual
