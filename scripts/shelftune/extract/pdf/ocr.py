"""Pages that are pictures, or whose text layer is garbled, read by Tesseract."""

import os
import subprocess
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

import pypdfium2

from shelftune.extract.cleaning import one_line
from shelftune.extract.pdf.page import Line
from shelftune.extract.source import OCR_PAGE_SECONDS, Ocr, Unreadable
from shelftune.files import write_text

DOTS_PER_INCH = 300
LONGEST_SIDE = 4000
"""In pixels. Some scans claim to be metres wide."""
LEAST_CONFIDENCE = 45
"""Below this, a line is a picture that Tesseract tried to read."""


def recognise(
    document: pypdfium2.PdfDocument, numbers: Sequence[int], ocr: Ocr, folder: Path
) -> Iterator[tuple[int, list[Line]]]:
    """The lines of each page. Pages are kept in `folder`, so a stopped run loses none."""
    waiting: deque[tuple[int, float, Future[str]]] = deque()
    with ThreadPoolExecutor(ocr.threads) as pool:
        for number in numbers:
            page, saved = document[number - 1], folder / f"{number}.tsv"
            scale = min(DOTS_PER_INCH / 72, LONGEST_SIDE / max(page.get_size()))
            if saved.exists():
                table = pool.submit(saved.read_text, "utf-8")
            else:  # PDFium is not safe in threads, so this one does all the drawing.
                table = pool.submit(_tesseract, _picture(page, scale), ocr, saved)
            page.close()
            waiting.append((number, scale, table))
            while waiting and (len(waiting) > ocr.threads or number == numbers[-1]):
                done, scale, table = waiting.popleft()
                yield done, parse_table(table.result(), scale)


def _picture(page: pypdfium2.PdfPage, scale: float) -> bytes:
    pixels = page.render(scale, grayscale=True).to_numpy()
    return b"P5 %d %d 255\n%b" % (pixels.shape[1], pixels.shape[0], pixels.tobytes())


def _tesseract(picture: bytes, ocr: Ocr, saved: Path) -> str:
    command = [str(ocr.program), "-", "-", "-l", ocr.language, "--dpi", str(DOTS_PER_INCH)]
    try:
        done = subprocess.run(
            [*command, "-c", "tessedit_create_tsv=1"],
            input=picture,
            capture_output=True,
            timeout=OCR_PAGE_SECONDS,
            # Its own threads slow it down when several copies run.
            env={**os.environ, "OMP_THREAD_LIMIT": "1"},
        )
    except subprocess.TimeoutExpired as error:
        raise Unreadable(
            f"OCR of page {saved.stem} took over {OCR_PAGE_SECONDS} s. Scan that page again.",
            lasting=False,
        ) from error
    if done.returncode:
        complaint = one_line(done.stderr.decode("utf-8", "replace"))[-200:]
        raise Unreadable(
            f"Tesseract failed on page {saved.stem} ({complaint}). Check that {ocr.program} runs.",
            lasting=False,
        )
    table = done.stdout.decode("utf-8", "replace")
    write_text(saved, table)
    return table


def parse_table(table: str, scale: float) -> list[Line]:
    """Tesseract's table has a row for each word, with its line, box and confidence."""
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
                lines.append(Line(text, min(lefts), max(rights), baseline, max(heights)))
    return lines


def _is_speck(word: str, confidence: float) -> bool:
    return not word.strip() or (
        len(word) < 3 and confidence < LEAST_CONFIDENCE and not word.isalpha()
    )


def has_ocr_layer(lines: Sequence[Line]) -> bool:
    """Whether text was laid over a scan by some other OCR, which sizes each line to fit."""
    sizes = Counter(line.size for line in lines if len(line.text) > 30)
    return sizes.total() > 20 and max(sizes.values()) < 0.25 * sizes.total()


def level_sizes(lines: Sequence[Line]) -> None:
    """Heights vary with the letters in a line, so only a much taller one is larger type."""
    usual = round(median(line.size for line in lines), 1) if lines else 0
    for line in lines:
        line.size = round(line.size) if line.size > 1.5 * usual else usual
