"""Reading a whole library: each file in a worker process, and not again until it changes."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shelftune.config.extract import Extract
from shelftune.errors import UserError
from shelftune.extract.manifest import Document
from shelftune.extract.readers.formats import format_named
from shelftune.extract.shelf.former import OCR_PAGES, adopt_ocr_pages, clear_caches
from shelftune.extract.shelf.library import LibraryFile
from shelftune.extract.shelf.reading import ReadJob, ReadResult, read_into_cache
from shelftune.extract.shelf.workers import Failure, run_isolated
from shelftune.extract.source import OCR_PAGE_SECONDS, Ocr, SourceFile
from shelftune.folders import STORE
from shelftune.runtime.digests import stage_code
from shelftune.runtime.files import digest
from shelftune.runtime.programs import program
from shelftune.runtime.progress import counted, log, progress, say

BOOKS = STORE / "books"
OCR_IS_OFF = "OCR is off: set `extract.ocr` to true."
RUN_AGAIN = "Then run: shelftune run --forcerun extract"


def read_library(
    files: Sequence[LibraryFile],
    digests: Mapping[Path, str | None],
    settings: Extract,
    workers: int,
) -> list[tuple[Document, Path | None]]:
    """Each file's entry in the manifest, and its stored book if it could be read."""
    cache = BOOKS / stage_code("extract")
    refusals = {file: _refusal(file, digests.get(file.path), settings) for file in files}
    jobs = {
        file: _job(file, str(digests[file.path]), settings, cache)
        for file in files
        if not refusals[file]
    }
    # The largest go first, so that no worker is left alone with one at the end.
    distinct = {jobs[file].entry: jobs[file] for file in sorted(jobs, key=lambda file: -file.size)}
    results = {entry: found for entry, job in distinct.items() if (found := job.recall())}
    unread = [job for entry, job in distinct.items() if entry not in results]
    say(f"Reading {counted(len(unread), 'file')}; {len(results):,} read before.")
    results |= _run("Reading", unread, workers, settings)
    if scans := [job for job in unread if job.entry not in results]:
        results |= _read_scans(scans, workers, settings)
    clear_caches(cache, {entry: job.source.id for entry, job in distinct.items()})
    read = []
    for file in files:
        job = jobs.get(file)
        result = results[job.entry] if job else ReadResult(refusals[file])
        entry = Document(file.name, "rejected" if result.reason else "kept", reason=result.reason)
        entry.id, entry.format = job.source.id if job else None, result.format
        read.append((entry, job.book if job and not result.reason else None))
    return read


def _is_code(file: LibraryFile) -> bool:
    format = format_named(file.name)
    return format is not None and format.name == "code"


def _refusal(file: LibraryFile, sha: str | None, settings: Extract) -> str | None:
    if file.size > settings.max_file_mb * 1e6:
        return (
            f"It is {file.size / 1e6:,.1f} MB, over the limit of {settings.max_file_mb:,g} MB. "
            "If it is a real book, raise `extract.max_file_mb`."
        )
    if _is_code(file) and file.size > settings.max_code_kb * 1e3:
        return (
            f"It is {file.size / 1e3:,.0f} kB of code, over the limit of "
            f"{settings.max_code_kb:,g} kB. If a person wrote it, raise `extract.max_code_kb`."
        )
    if sha is None:
        return "It cannot be opened. Check its permissions, and that it is not a broken link."
    return None


def _job(file: LibraryFile, sha: str, settings: Extract, cache: Path) -> ReadJob:
    code_path = file.code_path if _is_code(file) or file.project is not None else None
    no_ocr = None if settings.ocr else OCR_IS_OFF
    format = format_named(file.name)
    key = digest(
        sha,
        file.path.suffix.lower(),
        code_path if _is_code(file) else code_path is not None,
        settings.template if format and format.name in ("json", "csv") else settings.ocr_language,
    )
    source = SourceFile(file.path, sha[:16], settings, code_path, no_ocr=no_ocr)
    return ReadJob(file, sha, source, cache / key)


def _run(
    title: str, jobs: Sequence[ReadJob], workers: int, settings: Extract
) -> dict[Path, ReadResult]:
    """The results by cache entry. Files that need OCR first have none."""
    # No reader multiplies matrices, and starting a thread for each core is slow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    results = {}
    with progress(title, len(jobs), "files") as task:

        def report(note: str) -> None:
            task.note = note

        limits = settings.max_seconds, settings.max_memory_mb
        for job, outcome in run_isolated(read_into_cache, jobs, workers, *limits, report):
            log(f"Read {job.source.path}")
            task.advance()
            if isinstance(outcome, Failure):
                results[job.entry] = _failed(job, outcome)
            elif outcome:
                results[job.entry] = outcome
    return results


def _failed(job: ReadJob, failure: Failure) -> ReadResult:
    settings = job.source.settings
    if failure.cause == "crash":
        # Not cached: the system may have killed it because another process used the memory.
        return job.rejected(
            "Its reader crashed or was killed, twice. Free some memory and run `shelftune run "
            "--forcerun extract`. If that fails too, convert it to another format."
        )
    if failure.cause == "error":
        log(failure.detail)
        return job.rejected(
            f"Its parser failed ({failure.detail.strip().splitlines()[-1][:200]}). It is probably "
            "damaged: download it again, or convert it to another format."
        )
    limit, key = f"{settings.max_seconds:,g} s", "max_seconds"
    if failure.cause == "memory":
        limit, key = f"{settings.max_memory_mb:,g} MB of memory", "max_memory_mb"
    reason = (
        f"Reading it took over the limit of {limit}. If it is a real book, raise `extract.{key}`."
    )
    return job.remember(job.rejected(reason))


def _read_scans(jobs: Sequence[ReadJob], workers: int, settings: Extract) -> dict[Path, ReadResult]:
    """Read one book at a time, with its pages spread over the cores."""
    say(f"OCR is needed for {counted(len(jobs), 'file')}, at about a second a page.")
    ocr = no_ocr = None
    try:
        tesseract = program("tesseract", "tesseract")
        listing = subprocess.run([tesseract, "--list-langs"], capture_output=True, text=True)
    except UserError as error:
        no_ocr = f"{' '.join(str(error).split())} {RUN_AGAIN}"
    except OSError as error:
        no_ocr = f"Tesseract cannot be run ({error}). Install it again. {RUN_AGAIN}"
    else:
        language, known = str(settings.ocr_language), listing.stdout.splitlines()[1:]
        if not (missing := [name for name in language.split("+") if name not in known]):
            ocr = Ocr(tesseract, language, workers, OCR_PAGES)
        elif settings.ocr is True:  # The user asked for no language, so the build goes on.
            no_ocr = f"{tesseract} is broken, or lacks English. Install it again. {RUN_AGAIN}"
        else:
            raise UserError(
                f"`extract.ocr` asks for {' and '.join(missing)}, which {tesseract} does not have. "
                f"Install that language, or choose from: {', '.join(known) or 'false'}."
            )
    for job in jobs:
        adopt_ocr_pages(job.file.path, job.source.id)
    jobs = [replace(job, source=replace(job.source, ocr=ocr, no_ocr=no_ocr)) for job in jobs]
    # Each page has its own time limit, which must expire before the book's does.
    patient = settings.model_copy(update={"max_seconds": settings.max_seconds + OCR_PAGE_SECONDS})
    return _run("OCR", jobs, 1, patient)
