"""One stage on the box: what is sent for it, its script, and what comes back."""

import json
import re
import shlex
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

import shelftune
from shelftune.config.remote import Ssh
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE, STORE
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import described, is_from_hub, model_files
from shelftune.ollama.placement import ollama_from_box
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
PINS = [BUNDLE / "envs" / name for name in ("python.txt", "worker.txt")]
MODEL_RECORDS = ("base", "teacher")
SENT_KEYS = {"name", "system", "study", "train", "trial", "export", "ollama"}
TRAINING = ("study", "train")
RESTARTS = 3
MODULES = {"trial_train": "train.trial"}
WORKER_TASKS = ("merge", "trial", "upload", "publish")
FAILED = ".failed.json"


def own_environment(ssh: Ssh) -> str:
    """The name of the environment that is set up in `ssh.folder`."""
    return f"venv-{digest(ssh.torch_index, *map(file_digest, PINS))}"


def content_digest(path: Path) -> str:
    """Hash a file, or a folder without the hidden files that Snakemake leaves in it."""
    if not path.is_dir():
        return file_digest(path)
    return digest([(file.name, content_digest(file)) for file in sorted(path.glob("[!.]*"))])


class Job:
    """A stage's run on the box. It writes under `ssh.folder`, and deletes only its own folder."""

    def __init__(
        self,
        config: Config,
        rule: str,
        inputs: Mapping[str, Path],
        outputs: Mapping[str, Path],
        fingerprint: str = "",
        retrain: bool = False,
    ) -> None:
        self.link, self.config, self.rule = Link(config.ssh), config, rule
        self.inputs, self.outputs = inputs, outputs
        self.fingerprint, self.retrain = fingerprint, "1" * retrain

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
        keys = self.config.model_dump(
            mode="json", include={"study", "train"}, exclude_defaults=True
        )
        inputs = [content_digest(path) for path in self.inputs.values()]
        if self.rule in TRAINING:  # Unrelated changes must not restart hours of work.
            key = digest(keys, inputs, self.fingerprint, self.retrain)
        else:
            key = digest(self._config_there(), inputs, self.fingerprint, self.code.name)
        return self.work / "jobs" / f"{self.rule}-{key}"

    def _config_there(self) -> str:
        host = ollama_from_box(self.config) or self.config.ollama.host
        ollama = self.config.ollama.model_copy(update={"host": host})
        return self.config.model_copy(update={"ollama": ollama}).model_dump_json(include=SENT_KEYS)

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
            "OMP_WAIT_POLICY": "PASSIVE",
        } | ({"HF_HUB_CACHE": self.link.absolute(ssh.cache)} if ssh.cache else {})
        module = [f"shelftune.{MODULES.get(self.rule, self.rule)}"]
        if self.rule in WORKER_TASKS:
            module = [f"{__package__}.worker", self.rule]
        command = ["-P", "-m", *module, f"--log={self.folder}/out/log"]
        command += [f"--build={self.folder}/build.json", *["--retrain"] * bool(self.retrain)]
        command += [f"--{name}={self.folder / 'in' / name}" for name in self.inputs]
        command += [f"--{name}={self.folder / 'out' / name}" for name in self.outputs]
        owner = json.dumps(claim_folder().model_dump() | {"format_version": 1, "path": "."})
        return "\n".join(
            [
                *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
                f"cd {shlex.quote(str(self.work))} || exit 1",
                f"mkdir -p {STORE} && printf %s {shlex.quote(owner)} > {RECORD}",
                f'sh "$CODE/{HERE}/prepare.sh" || exit 1',
                f'exec "$PYTHON" {shlex.join(command)}\n',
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

    def send(self) -> None:
        self.link.send(PACKAGE, self.code / "shelftune")
        for file in PINS:
            self.link.send(file, self.code / file.name)
        with scratch_beside(Path(".shelftune/outgoing")) as scratch:
            (scratch / "in").mkdir(parents=True)
            for name, path in self.inputs.items():
                if name in MODEL_RECORDS:
                    write_json(scratch / "in" / name, self._sent_model(read_json(path), scratch))
                else:
                    (scratch / "in" / name).symlink_to(path.absolute())
            write_json(scratch / "build.json", {"config": json.loads(self._config_there())})
            (scratch / "run.sh").write_text(self._script(), "utf-8")
            self.link.send(scratch, self.folder)

    def _supervisor(self, verb: str, *more: object) -> str:
        script = self.code / HERE / "supervisor.py"
        python = self.config.ssh.python or "python3"
        return shlex.join([python, *map(str, ["-I", script, verb, self.folder, *more])])

    def _follow(self) -> tuple[str, str]:
        """Show the job's console until it ends. Returns how it ended, and its error if any."""
        seen, ending, error = 0, LOST, ""

        def show(line: str) -> None:
            nonlocal seen, ending, error
            if line.startswith(ENDED):
                ending = line.removeprefix(ENDED)
            elif line.startswith("> "):
                seen += 1
                if error or line[2:].startswith(ERROR_PREFIX):
                    error += f"{line[2:].removeprefix(ERROR_PREFIX)}\n"
                else:
                    say(re.sub(r"[\x00-\x1f\x7f]", "", line[2:]))

        with progress(f"{self.rule} on {self.link.host}", every=110):
            self.link.stream(lambda: self._supervisor("follow", seen), show)
        return ending, error.strip()

    def finish(self) -> None:
        for _ in range(RESTARTS):
            if self.link.run(self._supervisor("start")) != "started":
                say(f"Picking up the {self.rule} job that was left on {self.link.host}.")
            ending, error = self._follow()
            if ending == "0":
                return
            if ending != LOST:
                break
            say("The job has stopped, perhaps because the box restarted. Resuming it.")
        raise UserError(
            f"On {self.link.host}: "
            + (error or f"{self.rule} ended with status {ending}. See {self.folder}/console there.")
        )

    def collect(self) -> dict[str, float]:
        """Bring the results back. Returns the time and memory that the stage took."""
        with scratch_beside(next(iter(self.outputs.values()))) as scratch:
            self.link.fetch(self.folder / "out", scratch)
            for name, path in self.outputs.items():
                with replacing(path) as new:
                    (scratch / "out" / name).replace(new)
            usage: dict[str, float] = json.loads((scratch / "out/log.usage.json").read_bytes())
        self.link.run(f"rm -rf -- {shlex.quote(str(self.folder))}")
        return usage

    def _with_findings(self, error: UserError, name: str) -> UserError:
        there = self.folder / "out" / f"{name}{FAILED}"
        if str(there) not in str(error):
            return error
        with scratch_beside(here := self.outputs[name].with_suffix(FAILED)) as scratch:
            self.link.fetch(there, scratch)
            (scratch / there.name).replace(here)
        return UserError(str(error).replace(str(there), str(here)))

    def run(self, findings: str | None = None) -> dict[str, float]:
        """`findings` names the output beside which a failed check leaves its figures."""
        with FileLock(STORE / "ssh.lock"):
            self.send()
            try:
                self.finish()
            except KeyboardInterrupt:
                host = self.link.host
                say(f"The {self.rule} job keeps running on {host}. The next run picks it up.")
                raise
            except UserError as error:
                raise (self._with_findings(error, findings) if findings else error) from None
            if findings:
                self.outputs[findings].with_suffix(FAILED).unlink(missing_ok=True)
            return self.collect()
