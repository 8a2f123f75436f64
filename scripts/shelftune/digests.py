"""Content hashes, which stand in for file times. Large files are read once, and remembered."""

import ast
import contextlib
import json
import time
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

import yaml

from shelftune.errors import UserError
from shelftune.files import digest, file_digest, read_cached, write_json
from shelftune.folders import STORE
from shelftune.progress import progress

# A file changed within one tick of a coarse clock can change again and keep its times.
SETTLED_NS = 2_000_000_000
PACKAGE = Path(__file__).parent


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
    """Of a file that the config names and that need not exist."""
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
    """Of what a program reads in the file, so comments and layout do not count. Order does."""
    try:
        if path.suffix == ".py":
            return digest(_without_docstrings(path.read_bytes()))
        if path.suffix in (".yaml", ".toml"):
            parse = yaml.safe_load if path.suffix == ".yaml" else tomllib.loads
            return digest(json.dumps(parse(path.read_text("utf-8")), default=str))
    except (SyntaxError, ValueError, yaml.YAMLError) as error:
        raise UserError(
            f"{path} is damaged ({error}). Mend it, or install shelftune again."
        ) from error
    return file_digest(path)


def stage_code(stage: str) -> str:
    """A digest of the code that a stage runs. Its rule and its cache are both keyed by it."""
    return parsed_fingerprint(stage)


def parsed_fingerprint(*parts: str) -> str:
    """As `code_fingerprint`, but blind to comments, docstrings and layout."""
    files = [path for path in _package_files(parts) if not path.name.startswith(".")]
    found = remembered_digests(files, f"parsed-{digest(parts)}", _parsed_digest)
    return digest(list(found.values()))
