"""One stage on the box: what is sent for it, its script, and what comes back."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

import shelftune
from shelftune.config.model import Ssh
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE, STORE
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import described, is_from_hub, model_files
from shelftune.ollama.placement import ollama_from_box, publishes_on_box
from shelftune.publish.finding import FAILED
from shelftune.publish.owner import RECORD, claim_folder
from shelftune.runtime.digests import code_fingerprint
from shelftune.runtime.files import (
    digest,
    file_digest,
    read_json,
    remove,
    replacing,
    scratch_beside,
    write_json,
)
from shelftune.runtime.progress import progress, say
from shelftune.runtime.stage import ERROR_PREFIX
from shelftune.workflow.remote.link import Link
from shelftune.workflow.remote.supervisor import ENDED, LOST

PACKAGE = Path(shelftune.__file__).parent
HERE = Path(__file__).parent.relative_to(PACKAGE.parent)
PINS = [BUNDLE / "envs" / name for name in ("python.txt", "worker.txt", "kernels.txt")]
MODEL_RECORDS = ("base", "teacher")
SENT_KEYS = {"name", "system", "study", "train", "trial", "export", "ollama"}
TRAINING = {"study", "train"}
RESTARTS = 3
MODULES = {"study": "study", "train": "train", "trial_train": "train.trial"}
"""Any other rule is a function of the worker."""
WORKER = "workflow.remote.worker"


def own_environment(ssh: Ssh) -> str:
    """The name of the environment that is set up in `ssh.folder`."""
    return f"venv-{digest(ssh.torch_index, *map(file_digest, PINS))}"


def content_digest(path: Path) -> str:
    """Hash a file, or a folder without the hidden files that Snakemake leaves in it."""
    if not path.is_dir():
        return file_digest(path)
    return digest([(file.name, content_digest(file)) for file in sorted(path.glob("[!.]*"))])


@dataclass
class Job:
    """A stage's run on the box. It writes under `ssh.folder`, and deletes only its own folder."""

    config: Config
    rule: str
    inputs: Mapping[str, Path]
    outputs: Mapping[str, Path]
    fingerprint: str = ""
    retrain: bool = False

    @cached_property
    def link(self) -> Link:
        return Link(self.config.ssh)

    @cached_property
    def root(self) -> PurePosixPath:
        return self.link.absolute(self.config.ssh.folder)

    @cached_property
    def code(self) -> PurePosixPath:
        return self.root / f"code-{digest(code_fingerprint('.'), *map(file_digest, PINS))}"

    @cached_property
    def work(self) -> PurePosixPath:
        return self.root / f"work-{claim_folder().folder}"

    @cached_property
    def folder(self) -> PurePosixPath:
        """The job's folder, named by its inputs and settings so that a rerun finds it again."""
        inputs = [content_digest(path) for path in self.inputs.values()]
        keys = [self._config_there(), self.code.name]
        if self.rule in TRAINING:  # Unrelated changes must not restart hours of work.
            keys = [self.config.model_dump(mode="json", include=TRAINING, exclude_defaults=True)]
        key = digest(keys, inputs, self.fingerprint, self.retrain)
        return self.work / "jobs" / f"{self.rule}-{key}"

    def _config_there(self) -> Any:
        sent = self.config.model_dump(mode="json", include=SENT_KEYS)
        sent["ollama"]["host"] = ollama_from_box(self.config) or self.config.ollama.host
        return sent

    def _script(self) -> str:
        ssh = self.config.ssh
        own = self.root / own_environment(ssh) / "bin/python"
        variables = {
            "PYTHON": ssh.python or own,
            "MANAGED": int(not ssh.python),
            "CODE": self.code,
            "TORCH_INDEX": ssh.torch_index or "",
            "PYTHONPATH": self.code,
            "SHELFTUNE_CACHE": self.root / "cache",
        } | ({"HF_HUB_CACHE": self.link.absolute(ssh.cache)} if ssh.cache else {})
        module = MODULES.get(self.rule, f"{WORKER} {self.rule}")
        files = {name: f"in/{name}" for name in self.inputs}
        files |= {name: f"out/{path.name}" for name, path in self.outputs.items()}
        files |= {"log": "out/log", "build": "build.json"}
        flags = [f"--{name.replace('_', '-')}={self.folder / path}" for name, path in files.items()]
        flags += ["--retrain"] if self.retrain else []
        owner = json.dumps(claim_folder().model_dump() | {"format_version": 1, "path": "."})
        fetch = f'"$PYTHON" -P -m shelftune.{WORKER} programs --log=logs/programs.log || exit 1'
        quantizes_here = publishes_on_box(self.config) and self.config.export.needs_llama_cpp
        return "\n".join(
            [
                *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
                f"cd {shlex.quote(str(self.work))} || exit 1",
                f"mkdir -p {STORE} && printf %s {shlex.quote(owner)} > {RECORD}",
                f'sh "$CODE/{HERE}/prepare.sh" || exit 1',
                *[fetch] * (quantizes_here and self.rule in MODULES),  # Before the long work.
                f'exec "$PYTHON" -P -m shelftune.{module} {shlex.join(flags)}\n',
            ]
        )

    def _sent_model(self, record: Mapping[str, Any], scratch: Path) -> dict[str, Any]:
        """The box takes a hub model from its own cache, or downloads it. A folder is sent."""
        if not record:
            return {}
        model = Checkpoint(record["model"], Path(record["folder"]), record["identity"])
        there = self.root / f"model-{model.identity}"
        if not is_from_hub(model):
            (links := scratch / model.folder.name).mkdir(exist_ok=True)
            for file in model_files(model.folder):
                (links / file.name).symlink_to(file)
            self.link.send(links, there)
            remove(links)
        sent = described(model) | {"folder": str(there)}
        if self.rule not in TRAINING and record.get("original", sent)["identity"] != model.identity:
            sent["original"] = self._sent_model(record["original"], scratch)
        return sent

    def _send(self) -> None:
        self.link.send(PACKAGE, self.code / "shelftune")
        for file in PINS:
            self.link.send(file, self.code / file.name)
        with scratch_beside(STORE / "outgoing") as scratch:
            (scratch / "in").mkdir(parents=True)
            for name, path in self.inputs.items():
                if name in MODEL_RECORDS:
                    write_json(scratch / "in" / name, self._sent_model(read_json(path), scratch))
                else:
                    (scratch / "in" / name).symlink_to(path.absolute())
            write_json(scratch / "build.json", {"config": self._config_there()})
            (scratch / "run.sh").write_text(self._script(), "utf-8")
            self.link.send(scratch, self.folder)

    def _supervisor(self, verb: str, *more: object) -> str:
        script = self.code / HERE / "supervisor.py"
        python = self.config.ssh.python or "python3"
        return shlex.join([python, *map(str, ["-I", script, verb, self.folder, *more])])

    def _follow(self) -> tuple[str, str]:
        """Show the job's console until it ends. Returns how it ended, and its error if any."""
        seen, ending, error = 0, LOST, ""
        with progress(f"{self.rule} on {self.link.host}", every=110):
            # After a dropped connection, the script is made again with the new count of lines.
            for line in self.link.stream(lambda: self._supervisor("follow", seen)):  # noqa: B023
                if line.startswith(ENDED):
                    ending = line.removeprefix(ENDED)
                elif line.startswith("> "):
                    seen += 1
                    if error or line[2:].startswith(ERROR_PREFIX):
                        error += f"{line[2:].removeprefix(ERROR_PREFIX)}\n"
                    else:
                        say(re.sub(r"[\x00-\x1f\x7f]", "", line[2:]))
        return ending, error.strip()

    def _finish(self) -> None:
        for _ in range(RESTARTS):
            if self.link.run(self._supervisor("start")) != "started":
                say(f"Picking up the {self.rule} job that was left on {self.link.host}.")
            ending, error = self._follow()
            if ending == "0":
                return
            if ending != LOST:
                break
            say("The job has stopped, perhaps because the box restarted. Resuming it.")
        for path in self.outputs.values():  # Fetch the report of any failed checks.
            here = path.with_suffix(FAILED)
            if str(there := self.folder / "out" / here.name) in error:
                self.link.fetch(there, here.parent)
                error = error.replace(str(there), str(here))
        raise UserError(
            f"On {self.link.host}: "
            + (error or f"{self.rule} ended with status {ending}. See {self.folder}/console there.")
        )

    def _collect(self) -> dict[str, float]:
        with scratch_beside(next(iter(self.outputs.values()))) as scratch:
            self.link.fetch(self.folder / "out", scratch)
            for path in self.outputs.values():
                with replacing(path) as new:
                    (scratch / "out" / path.name).replace(new)
                path.with_suffix(FAILED).unlink(missing_ok=True)
            usage: dict[str, float] = json.loads((scratch / "out/log.usage.json").read_bytes())
        self.link.run(f"rm -rf -- {shlex.quote(str(self.folder))}")
        return usage

    def run(self) -> dict[str, float]:
        """Bring the results back, and return the time and memory that the stage took."""
        with FileLock(STORE / "ssh.lock"):
            self._send()
            try:
                self._finish()
            except KeyboardInterrupt:
                host = self.link.host
                say(f"The {self.rule} job keeps running on {host}. The next run picks it up.")
                raise
            return self._collect()
