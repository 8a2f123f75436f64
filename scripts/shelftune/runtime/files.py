"""Writing files so that a killed run leaves no half of one, and reading them back."""

import hashlib
import json
import os
import shutil
import tomllib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from shelftune.errors import UserError


def remove(path: Path) -> None:
    """Delete a file or folder that shelftune wrote, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a free path on the same disk. What is made there is deleted after the block."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:80]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
    finally:
        remove(scratch)


def _set_aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.replaced")


def recover(folder: Path) -> None:
    """Put back a folder that a killed `replacing` had set aside."""
    if _set_aside(folder).exists() and not folder.exists():
        _set_aside(folder).rename(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path. The file or folder made there becomes `path` if the block succeeds.

    A folder cannot be replaced in one step, so the old one is set aside until the new one is in
    place. Code that reads a folder which cannot be made again calls `recover` first.
    """
    with scratch_beside(path) as scratch:
        yield scratch
        if scratch.is_dir() and path.exists():
            remove(_set_aside(path))
            path.rename(_set_aside(path))
        scratch.replace(path)
        remove(_set_aside(path))


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """A second name for a file that is never changed in place. A link costs no disk."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Mapping[str, Any], version: int = 1) -> None:
    stamped = {"format_version": version, **content}
    write_text(path, json.dumps(stamped, ensure_ascii=False, indent=2) + "\n")


def read_json(path: Path, version: int = 1) -> dict[str, Any]:
    """Read what `write_json` wrote. `version` is the newest format that the caller knows."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        found = content.pop("format_version")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged ({error}). Delete it and run again.") from error
    if found > version:
        raise UserError(f"{path} is from a newer shelftune (format {found}). Upgrade shelftune.")
    return content


def read_cached(path: Path, version: int = 1) -> dict[str, Any] | None:
    """Read a cache entry. One that is absent, damaged or too new is simply a miss."""
    try:
        return read_json(path, version)
    except (FileNotFoundError, UserError):
        return None


def write_jsonl(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def read_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    """Read what `write_jsonl` wrote."""
    with path.open("rb") as file:
        for line in file:
            yield json.loads(line)


@cache
def read_data(module: str, name: str) -> Any:
    """Parse a YAML or TOML file that ships beside `module`, which is the caller's `__file__`."""
    parse = tomllib.loads if name.endswith(".toml") else yaml.safe_load
    return parse((Path(module).parent / name).read_text("utf-8"))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: object) -> str:
    """A short, stable id for JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
