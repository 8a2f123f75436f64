"""`shelftune clean`: what earlier builds left behind, and never books, results or the model."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shelftune.cli.entry import KINDS, ONLY_BY_NAME
from shelftune.cli.published import published
from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.ollama.address import side_tag
from shelftune.ollama.server import connect, served_digest
from shelftune.publish.release import VERIFIED
from shelftune.runtime.files import read_cached, recover, remove
from shelftune.runtime.progress import amount, say
from shelftune.workflow.guards import lock_folder

CACHES = {
    "books": "books would be read again",
    "ocr": "scans would be read again",
    "embeddings": "passages would be scored again",
    "summaries": "chapters would be summarised again",
    "evaluate": "the base would be asked again",
}
SUMMARY = "training_summary.json"


@dataclass(frozen=True)
class Item:
    kind: str
    name: str
    size: int
    note: str
    delete: Callable[[], None]


def _on_disk(kind: str, path: Path, note: str) -> Item:
    size = sum(file.lstat().st_size for file in [path, *path.rglob("*")] if not file.is_dir())
    return Item(kind, str(path), size, note, partial(remove, path))


def _files() -> Iterator[Item]:
    scratch = ".*.partial"
    for path in [
        *Path("results").glob(scratch),
        *STORE.glob(scratch),
        *STORE.glob(f"*/*/{scratch}"),
    ]:
        yield _on_disk("leftovers", path, "half written")
    recover(VERIFIED)
    in_use = [read_cached(folder / "adapter" / SUMMARY) for folder in (Path("results"), VERIFIED)]
    for run in sorted(STORE.glob("adapters/*")):
        if (run / "checkpoints").exists():
            yield _on_disk("checkpoints", run / "checkpoints", "that run would start over")
        summary = read_cached(run / "adapter" / SUMMARY)
        if (run / "adapter").exists() and not (summary and summary in in_use):
            yield _on_disk("adapters", run / "adapter", "going back to it would train again")
    if (STORE / "study").exists():
        yield _on_disk("study", STORE / "study", "every book would be studied again")
    for name, note in CACHES.items():
        if (STORE / name).exists():
            yield _on_disk("caches", STORE / name, note)
    base = read_cached(Path("results/base.json")) or {}
    for path in [*STORE.glob("bases/*"), *STORE.glob("blobs/*")]:
        converted = path.name == base.get("original", {}).get("identity")
        if not converted and str(path.absolute()) not in (base.get("folder"), base.get("gguf")):
            yield _on_disk("caches", path, "an earlier base")


def _tags(stack: ExitStack) -> list[Item]:
    name, host = published()
    notes = {
        side_tag(name, "previous"): "no rollback after",
        side_tag(name, "staging"): "unused",
        side_tag(name, "base"): "unused",
    }
    try:
        tags = [tag for tag in notes if served_digest(host, tag)]
    except UserError:
        say("Ollama does not answer, so its tags are not listed.")
        return []
    if not tags:
        return []
    ollama = stack.enter_context(connect(host))
    return [
        Item("tags", tag, ollama.listed(tag)["size"], notes[tag], partial(ollama.delete, tag))
        for tag in tags
    ]


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def clean(kinds: Sequence[str], yes: bool) -> None:
    if unknown := set(kinds) - set(KINDS):
        raise UserError(f"There is no kind {unknown.pop()}. Choose among {', '.join(KINDS)}.")
    _lock = lock_folder()
    found = list(_files())
    if not kinds:
        # While results/adapter is missing, the next build may need any stored adapter.
        kept = ONLY_BY_NAME if Path("results/adapter").exists() else (*ONLY_BY_NAME, "adapters")
        kinds = [kind for kind in KINDS if kind not in kept]
        for kind in kept:
            if size := sum(item.size for item in found if item.kind == kind):
                print(
                    f"Kept, because it holds GPU work: {kind}, {amount(size, 'bytes')}. "
                    f"To delete it too, run `shelftune clean {kind}`."
                )
    with ExitStack() as stack:
        items = [item for item in found if item.kind in kinds]
        items += _tags(stack) if "tags" in kinds else []
        if not items:
            print("There is nothing to clean.")
            return
        for item in items:
            print(f"{item.kind:12}{amount(item.size, 'bytes'):>10}  {item.name}  ({item.note})")
        total = amount(sum(item.size for item in items), "bytes")
        if not yes and not _agrees(f"Delete all this, {total}?"):
            print("Nothing was deleted. To choose, name kinds, as in: shelftune clean adapters")
            return
        for item in items:
            item.delete()
        print(f"Deleted {total}.")
