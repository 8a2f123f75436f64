"""What a working folder remembers, so that a slip cannot cost it a model."""

import shutil
from pathlib import Path
from typing import Any

from shelftune.config.schema import DEFAULT_LIBRARY, Config
from shelftune.errors import UserError
from shelftune.extract.shelf.library import library_files
from shelftune.folders import BUILD_LOCK, BUNDLE, STORE
from shelftune.models.source import local_folder
from shelftune.runtime.files import read_json, write_json
from shelftune.runtime.stage import FREE_SOME_DISK

HISTORY = STORE / "history.json"
LOCKED = "Another build is running in this folder. Let it end."
LEAST_FREE_BYTES = 1_000_000
SAMPLE = BUNDLE / "examples" / "library"
MODEL_RESULTS = [Path("results") / name for name in ("adapter", "merged.gguf", "ollama.created")]


def history() -> dict[str, Any]:
    return read_json(HISTORY) if HISTORY.exists() else {}


def remember(**facts: Any) -> None:
    write_json(HISTORY, history() | facts)


def check_disk() -> None:
    """Snakemake's own first write to a full disk would end in a traceback."""
    if shutil.disk_usage(".").free < LEAST_FREE_BYTES:
        raise UserError(f"The disk of {Path.cwd()} is full. {FREE_SOME_DISK}")


def lock_folder() -> object:
    """Keep the returned lock to hold it. It ends with its process, so a kill needs no unlocking."""
    from filelock import FileLock, Timeout

    STORE.mkdir(exist_ok=True)
    try:
        return FileLock(BUILD_LOCK, thread_local=False).acquire(blocking=False)
    except Timeout:
        raise UserError(LOCKED) from None


def resolve_library(config: Config) -> Path:
    """The user's library, or the sample in a folder that has never had one."""
    library = Path(config.library).expanduser()
    if library.exists() and not library.is_dir():
        raise UserError(f"`library` is {library}, which is a file. Name the folder that holds it.")
    if library_files(library, config.extract):
        return library
    problem = f"The library {library.absolute()} {'is empty' if library.exists() else 'is missing'}"
    if library != Path(DEFAULT_LIBRARY):
        raise UserError(f"{problem}. Set `library` to the folder that holds your books.")
    if history().get("real_books"):
        raise UserError(
            f"{problem}, and this folder has built real books, so the sample is not used in their "
            f"place. Put the books back, or ask for the sample with: --config library={SAMPLE}"
        )
    return SAMPLE


def remember_library(library: Path) -> None:
    if library.resolve() != SAMPLE:
        remember(real_books=True)


def _base_name(config: Config) -> str:
    name = str(local_folder(config.base.model) or config.base.model)
    return f"{name}@{config.base.revision}" if config.base.revision else name


def is_new_base(identity: str) -> bool:
    before = history().get("base")
    return bool(before and before["identity"] != identity)


def check_base(config: Config, identity: str) -> None:
    """Stop a build that would replace results which were made from another base."""
    if config.replace_base or not is_new_base(identity):
        return
    if any(path.exists() for path in MODEL_RESULTS):
        before, name = history()["base"], _base_name(config)
        now = "its files have changed" if name == before["name"] else f"the base is now {name}"
        raise UserError(
            f"The model in results/ was made from {before['name']}, and {now}.\n"
            "To replace it, run once with: --config replace_base=true\n"
            "To keep it, set `base` or `preset` back, or build in another folder with -d."
        )


def remember_base(config: Config, identity: str) -> None:
    remember(base={"name": _base_name(config), "identity": identity})
