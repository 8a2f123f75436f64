"""Which files of a library the extract stage looks at, and a fingerprint of them.

The Snakefile lists the library at every parse, so nothing here opens a book or imports a parser.
"""

import fnmatch
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from shelftune.config.extract import Extract
from shelftune.config.languages import language_of
from shelftune.errors import UserError
from shelftune.extract.readers.archive import is_unpacked_epub, members
from shelftune.extract.readers.formats import format_named
from shelftune.extract.wordlists import wordlist
from shelftune.runtime.digests import remembered_digests
from shelftune.runtime.files import digest, file_digest, scratch_beside
from shelftune.text.encoding import decode


def _any_name_in(listing: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, wordlist(listing))), re.IGNORECASE)


LITTER = _any_name_in("litter")
PROJECT_LITTER = _any_name_in("project_litter")
PROJECT_MARKERS = _any_name_in("project_markers")
OWN_FILES = ("results", "logs", "curation.csv")
"""These are skipped in the working folder, which may itself lie in the library."""


@dataclass(frozen=True, slots=True)
class LibraryFile:
    path: Path
    name: str
    """Relative to the library, with forward slashes, and printable."""
    size: int
    project: str | None = None
    """The name of the checkout or source project that holds it, with a final slash."""
    members: tuple[Path, ...] = ()
    """The files of a book that is a folder."""
    opf: Path | None = None
    """The file beside it in which Calibre keeps its title and author."""

    @property
    def code_path(self) -> str:
        """The path within its project, so that renaming the project's folder changes no row."""
        if self.project is None:
            return self.name.split("/", 1)[-1]
        return self.name.removeprefix(self.project)


@dataclass(slots=True)
class Listing:
    files: list[LibraryFile] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    """The names that a .gitignore or `extract.exclude` matches."""


@dataclass(frozen=True, slots=True)
class _Folder:
    path: Path
    name: str
    project: str | None = None
    ignores: tuple[tuple[str, GitIgnoreSpec], ...] = ()


def library_files(library: Path, settings: Extract) -> list[Path]:
    """The files that get a manifest entry, in a stable order. Empty if there is no such folder."""
    return [file.path for file in list_library(library, settings).files]


def library_fingerprint(library: Path, settings: Extract) -> str:
    """Changes with the names and contents of the files, not with their times or the folder."""
    files = list_library(library, settings).files
    return fingerprint_of(files, library_digests(files, settings))


def fingerprint_of(files: Sequence[LibraryFile], digests: Mapping[Path, str | None]) -> str:
    books = [(file.name, file.project, file.size, digests.get(file.path)) for file in files]
    return digest([*books, *((file.name, digests.get(file.opf)) for file in files if file.opf)])


def library_digests(files: Sequence[LibraryFile], settings: Extract) -> dict[Path, str | None]:
    """Files over the size limit are left out: they are refused without being read."""
    small = [file for file in files if file.size <= settings.max_file_mb * 1e6]
    paths = [path for file in small for path in file.members or [file.path]]
    paths += {file.opf for file in small if file.opf}
    found = remembered_digests(paths, "library")
    for file in small:
        if file.members:
            parts = {str(path.relative_to(file.path)): found.pop(path) for path in file.members}
            found[file.path] = digest(parts) if all(parts.values()) else None
    return found


@contextmanager
def snapshot(file: LibraryFile, sha: str, beside: Path) -> Iterator[Path]:
    """Yield a private copy of the file, checked against its hash, which nothing else can change."""
    with scratch_beside(beside) as folder:
        copy = folder / file.path.name
        parts = {}
        for member in file.members or [file.path]:
            name = member.relative_to(file.path)
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                parts[str(name)] = file_digest(shutil.copyfile(member, copy / name))
        if sha != (digest(parts) if file.members else parts.get(".")):
            raise UserError(
                f"{file.name} changed while it was being read. When it is whole, run again. "
                "If it never stops changing, list it in `extract.exclude`."
            )
        yield copy


def list_library(library: Path, settings: Extract) -> Listing:
    found = Listing()
    exclude = _patterns(settings.exclude)
    seen = set()
    waiting = [_Folder(library, "")] if library.is_dir() else []
    for folder in waiting:
        if (real := folder.path.resolve()) not in seen:  # Links can make loops.
            seen.add(real)
            waiting += _visit(folder, exclude, found)
    files = sorted(found.files, key=lambda file: file.name)
    # The JSON and CSV files of a program are its own settings and fixtures. At the top of the
    # library, or in a checkout with no code, they are more likely the user's records.
    programs = {file.project for file in files if file.project and language_of(file.name)}
    files = [
        file
        for file in files
        if not (file.project in programs and file.path.suffix.lower() in (".json", ".csv", ".tsv"))
        and _is_wanted(file, settings)
    ]
    return Listing(files, sorted(found.excluded))


def _is_wanted(file: LibraryFile, settings: Extract) -> bool:
    """Code must be in a chosen language. Empty code files, such as __init__.py, are skipped."""
    if (language := language_of(file.name)) is None:
        return True
    return file.size > 0 and (not settings.languages or language in settings.languages)


def _visit(folder: _Folder, exclude: GitIgnoreSpec, found: Listing) -> Iterator[_Folder]:
    """Add the files of a folder to `found`, and yield the folders in it."""
    try:
        entries = sorted(os.scandir(folder.path), key=lambda entry: entry.name)
    except OSError:
        found.files.append(LibraryFile(folder.path, folder.name.rstrip("/") or ".", 0))
        return
    names = {entry.name for entry in entries}
    if "pyvenv.cfg" in names or "conda-meta" in names:
        return
    folder = _entered(folder, names)
    own = OWN_FILES if folder.path.resolve() == Path.cwd() else ()
    files = []
    for entry in entries:
        if entry.name in own or _is_litter(entry, names, folder.project):
            continue
        path = folder.path / entry.name
        name = folder.name + os.fsencode(entry.name).decode("utf-8", "backslashreplace")
        inner = os.path.isdir(entry)  # noqa: PTH112 (`Path.is_dir` raises if forbidden.)
        name += "/" if inner else ""
        if exclude.match_file(name) or _is_ignored(name, folder):
            found.excluded.append(name)
        elif inner and is_unpacked_epub(path):
            parts = tuple(members(path))
            size = sum(map(_size, parts))
            files.append(LibraryFile(path, name[:-1], size, folder.project, parts))
        elif inner:
            yield replace(folder, path=path, name=name)
        elif _is_readable_kind(entry, folder.project):
            files.append(LibraryFile(path, name, _size(entry), folder.project))
    # Calibre gives each book a folder, where its formats share a name. An export has NAME.opf.
    one_book = len({file.path.stem for file in files if format_named(file.name)}) == 1
    for file in files:
        beside = [f"{file.path.stem}.opf", *["metadata.opf"] * one_book]
        opf = next((folder.path / name for name in beside if name in names), None)
        found.files.append(replace(file, opf=opf) if opf and os.path.isfile(opf) else file)  # noqa: PTH113


def _is_ignored(name: str, folder: _Folder) -> bool:
    for prefix, patterns in reversed(folder.ignores):  # The nearest .gitignore decides.
        verdict = patterns.check_file(name.removeprefix(prefix)).include
        if verdict is not None:
            return verdict
    return False


def _patterns(lines: Sequence[str]) -> GitIgnoreSpec:
    """Skip any line that is not a valid pattern, as git does."""
    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError, re.error):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _entered(folder: _Folder, names: set[str]) -> _Folder:
    """Record whether the folder starts a project, and add its ignore files."""
    if ".git" in names or (folder.project is None and any(map(PROJECT_MARKERS.match, names))):
        folder = replace(folder, project=folder.name)
    for listing in (".git/info/exclude", ".gitignore"):
        with suppress(OSError):
            patterns = _patterns(decode((folder.path / listing).read_bytes()).split("\n"))
            folder = replace(folder, ignores=(*folder.ignores, (folder.name, patterns)))
    return folder


def _is_litter(entry: os.DirEntry[str], siblings: set[str], project: str | None) -> bool:
    name = entry.name
    if LITTER.match(name):
        return True
    if name.endswith("_files") and {f"{name[:-6]}.html", f"{name[:-6]}.htm"} & siblings:
        return True  # The scripts and styles that a browser saves beside a page.
    # A link in someone else's checkout could point at any private file.
    return bool(project and entry.is_symlink()) or bool(
        project is not None and PROJECT_LITTER.match(name)
    )


def _is_readable_kind(entry: os.DirEntry[str], project: str | None) -> bool:
    """List broken links and unknown formats so that they are reported, except in a project."""
    if os.path.exists(entry) and not entry.is_file():  # noqa: PTH110
        return False
    return project is None or ("." in entry.name and format_named(entry.name) is not None)


def _size(entry: os.DirEntry[str] | Path) -> int:
    try:
        return entry.stat().st_size
    except OSError:
        return 0
