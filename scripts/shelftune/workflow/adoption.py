"""A record for results that have none, from the metadata that Snakemake keeps of them.

The first release kept no records, and .shelftune/ may be lost. Neither should cost a GPU job.
"""

import ast
from pathlib import Path
from typing import Any

from shelftune.chat.format import FILE as CHAT_FILE
from shelftune.chat.format import ChatFormat
from shelftune.train.store import CHAT_FORMAT, first_release, trained_format
from shelftune.workflow.fingerprints import SERVED_FORMAT, served_format
from shelftune.workflow.records import UNKNOWN, Contents, Fingerprint, Record

ADAPTER = Path("results/adapter")


def first_release_data(now: Fingerprint) -> Fingerprint:
    """The data files and the chat format that a fingerprint names, as that release had them."""
    shipped = first_release()
    data = {
        name: value if value in (*shipped[name], UNKNOWN) else shipped[name][0]
        for name, value in now.items()
        if name in shipped
    }
    if (ADAPTER / CHAT_FILE).exists():
        chat = ChatFormat.load(ADAPTER)
        saved = {CHAT_FORMAT: trained_format(chat), SERVED_FORMAT: served_format(chat)}
        data |= {name: value for name, value in saved.items() if name in now}
    return data


def _from_first_release(stage: str, param: dict[str, Any], now: Fingerprint) -> Fingerprint | None:
    """None for a param of any other making. That release's other stages are cheap to run again."""
    if stage == "study" and "study" in param:
        if param["study"] is None:
            return {"study.enabled": False}
        budget, answers, version = param["study"]
        keys = {"study.enabled": True, "study.budget": budget, "study.answers": answers}
        own = {"teacher": param["teacher"], "study version": version}
        return keys | own | first_release_data(now)
    if stage == "train" and "recipe" in param:
        keys = {f"train.{key}": value for key, value in param["train"].items()}
        return keys | {"train version": param["recipe"]} | first_release_data(now)
    return None


def _one_param(metadata: Any) -> Any:
    try:
        (param,) = metadata.params
        return ast.literal_eval(param)
    except (TypeError, ValueError, SyntaxError):
        return None


def adopt(
    stage: str, job: Any, now: Fingerprint, context: Fingerprint, contents: Contents
) -> Record | None:
    metadata = job.dag.workflow.persistence.metadata(job.output[0])
    if not metadata or not isinstance(param := _one_param(metadata), dict):
        return None
    outputs = [Path(path) for path in job.output]
    # Snakemake forces the files of a job that it saw start and never end.
    finished = all(map(Path.exists, outputs)) and job.dag.forcefiles.isdisjoint(job.output)
    made = min(path.lstat().st_mtime for path in outputs) if finished else 0
    inputs: dict[str, str | None] = {}
    for name, found in contents.digests(job.input).items():
        checksum = (metadata.input_checksums or {}).get(name)
        path = Path(name)
        older = name in metadata.input and (not path.exists() or path.lstat().st_mtime <= made)
        inputs[name] = checksum.removeprefix("sha256:") if checksum else found if older else None
    first = _from_first_release(stage, param, now)
    listing = contents.listing(job.output)
    return Record(first or param, inputs, listing, finished, {} if first else context)
