"""Content hashes, which stand in for file times. Large files are read once, and remembered."""

import ast
import contextlib
import json
import re
import time
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import yaml

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.runtime.files import digest, file_digest, read_cached, write_json
from shelftune.runtime.progress import progress

# A file changed within one tick of a coarse clock can change again and keep its times.
SETTLED_NS = 2_000_000_000
PACKAGE = Path(__file__).parents[1]
PLUMBING = ("errors", "folders", "runtime")
"""These shape no result. Nor does the config's schema, whose values are in the fingerprints."""
_IMPORT = re.compile(r"^ *from shelftune\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def remembered_digests(
    paths: Sequence[Path], memo: str, digest_of: Callable[[Path], str] = file_digest
) -> dict[Path, str | None]:
    """The SHA-256 of each file, or None where it cannot be read.

    The change time is part of the memo's key, so a file replaced by an older one is noticed.
    """
    memo_path = STORE / "digests" / f"{memo}.json"
    before = (read_cached(memo_path) or {}).get("files", {})
    after = {}
    found: dict[Path, str | None] = {}
    with progress("Checking files for changes", len(paths), "files") as task:
        for path in paths:
            try:
                stat = path.stat()
                key = f"{stat.st_dev}:{stat.st_ino}:{stat.st_size}"
                key += f":{stat.st_mtime_ns}:{stat.st_ctime_ns}"
                found[path] = before.get(key) or digest_of(path)
                if time.time_ns() - stat.st_ctime_ns > SETTLED_NS:
                    after[key] = found[path]
            except OSError:
                found[path] = None
            task.advance()
    if after != before:
        with contextlib.suppress(OSError):  # A dry run must work in a read-only folder.
            write_json(memo_path, {"files": after})
    return found


def file_fingerprint(name: str | None) -> str | None:
    """The SHA-256 of a file that the config names, or None if there is no such file."""
    path = Path(name or "").expanduser()
    return file_digest(path) if path.is_file() else None


def _package_files(parts: Sequence[str]) -> list[Path]:
    tops = [PACKAGE / part for part in parts]
    if missing := [str(top) for top in tops if not top.exists()]:
        raise UserError(
            f"shelftune's own {', '.join(missing)} is missing. Install shelftune again."
        )
    files = (path for top in tops for path in (top, *top.rglob("*")) if path.is_file())
    return sorted(path for path in files if "__pycache__" not in path.parts)


def code_fingerprint(*parts: str) -> str:
    """Changes with every byte of the source and data files of these modules and sub-packages."""
    return digest([file_digest(path) for path in _package_files(parts)])


def _without_docstrings(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                line
                for line in body
                if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]
    return ast.unparse(tree)


def _parsed_digest(path: Path) -> str:
    """A digest of what a program reads in the file. Comments and layout do not count."""
    try:
        if path.suffix == ".py":
            return digest(_without_docstrings(path.read_bytes()))
        if path.suffix in (".yaml", ".toml"):
            parse = yaml.safe_load if path.suffix == ".yaml" else tomllib.loads
            return digest(json.dumps(parse(path.read_text("utf-8")), default=str))
    except (SyntaxError, ValueError, yaml.YAMLError) as error:
        raise UserError(
            f"{path} is damaged ({error}). Restore it, or install shelftune again."
        ) from error
    return file_digest(path)


def parsed_fingerprint(*parts: str) -> str:
    """As `code_fingerprint`, but blind to comments, docstrings and layout."""
    files = [path for path in _package_files(parts) if not path.name.startswith(".")]
    found = remembered_digests(files, f"parsed-{digest(parts)}", _parsed_digest)
    return digest(list(found.values()))


@cache
def _imports(module: Path) -> list[Path]:
    """The modules of this package that `module` imports, at its top or inside a function."""
    found = []
    for parent, names in _IMPORT.findall(module.read_text("utf-8")):
        folder = PACKAGE.joinpath(*parent.split("."))
        inner = (folder / f"{name}.py" for name in re.findall(r"\w+", names))
        found += [folder.with_suffix(".py"), folder / "__init__.py", *inner]
    return [path for path in found if path.is_file()]


def _shapes_results(module: Path) -> bool:
    is_schema = PACKAGE / "config/section.py" in _imports(module)
    return not is_schema and module.relative_to(PACKAGE).with_suffix("").parts[0] not in PLUMBING


def _data_files(folder: Path) -> Iterator[Path]:
    for path in folder.glob("[!._]*"):
        if path.is_dir() and not (path / "__init__.py").exists():
            yield from _data_files(path)
        elif path.is_file() and path.suffix != ".py":
            yield path


def stage_files(package: str) -> list[Path]:
    """A stage's own modules, all that they import, and the data beside any that loads data."""
    modules, waiting = set(), list((PACKAGE / package).rglob("*.py"))
    while waiting:
        if (module := waiting.pop()) not in modules and _shapes_results(module):
            modules.add(module)
            waiting += _imports(module)
    folders = {module.parent for module in modules if "__file__" in module.read_text("utf-8")}
    return sorted(modules.union(*map(_data_files, folders)))


@cache
def stage_code(package: str) -> str:
    """A digest of the code that a stage runs. Its rule and its cache are both keyed by it."""
    return parsed_fingerprint(*(str(path.relative_to(PACKAGE)) for path in stage_files(package)))
