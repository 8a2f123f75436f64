"""One run of the Snakefile: its config, its stages, and what happens at its start and end."""

import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from shelftune.config.layers import as_written, load_config
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUILD_FILE
from shelftune.migrations.steps import migrate
from shelftune.ollama.address import named_url
from shelftune.ollama.placement import publishes_on_box
from shelftune.publish.owner import MARKER, claim_folder, status, this_folder
from shelftune.publish.release import VERIFIED
from shelftune.runtime import invocation
from shelftune.runtime.files import read_json, recover, remove, write_json
from shelftune.runtime.progress import say
from shelftune.runtime.stage import ERROR_PREFIX, advice
from shelftune.workflow import cluster, ending, guards, preflight
from shelftune.workflow.fingerprints import Fingerprints
from shelftune.workflow.job import JOBS, Ticket
from shelftune.workflow.remote import ready
from shelftune.workflow.scheduling import Declaration, Scheduler
from shelftune.workflow.staleness import TRAINING, Stage
from shelftune.workflow.upgrade import Upgrade

REVIEW_PAGE = Path("results/review.html")


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would wrap any exception but SystemExit in a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        say(f"{ERROR_PREFIX}{advice(error) or error}")
        sys.exit(1)


def _with_sample_questions(config: Config, library: Path) -> Config:
    if config.eval.questions or library.resolve() != guards.SAMPLE:
        return config
    questions = {"questions": str(guards.SAMPLE.with_name("questions.jsonl"))}
    return config.model_copy(update={"eval": config.eval.model_copy(update=questions)})


def _config_flags(workflow: Any) -> str:
    settings = workflow.config_settings
    files = ["--configfile", *map(str, settings.configfiles)] if settings.configfiles else []
    keys = ["--config", *settings.config_args] if settings.config_args else []
    profile = [each for pair in pairwise(sys.argv) if pair[0] == "--profile" for each in pair]
    return shlex.join(profile + files + keys)


class Build:
    python = f"{shlex.quote(sys.executable)} -P -m"

    def __init__(
        self, workflow: Any, overrides: Mapping[str, Any], rules: Any, checkpoints: Any
    ) -> None:
        self._workflow, self._rules = workflow, rules
        self._started = time.time()
        self._dry_run = bool(workflow.output_settings.dryrun)
        self._scheduler = Scheduler(workflow, rules, checkpoints, self._upgrade_causes)
        self._lock: object = None
        self._is_running = self._wants_all = self._gave_notice = False
        invocation.remember_call(Path(workflow.rundir), _config_flags(workflow))
        with _plain_errors():
            if workflow.is_main_process:
                self._resolve(overrides)
            else:  # A cluster job reads the Snakefile again, far from the books and Ollama.
                self.config = Config.model_validate(read_json(BUILD_FILE)["config"])
                self.library = Path(self.config.library)
            self.on_box = publishes_on_box(self.config)
        self.shards = cluster.shard_rules(self.config)
        self._gpu_stages = {*self.shards, "trial_train", "train"}
        if self.config.study.enabled:
            self._gpu_stages.add("study")
        self._fingerprints = Fingerprints(self.config, self.library)
        self.resources = cluster.Resources(workflow, self.config)

    def _resolve(self, overrides: Mapping[str, Any]) -> None:
        config = load_config(as_written(overrides, map(Path, self._workflow.overwrite_configfiles)))
        named_url(config.ollama.host)
        guards.check_disk()
        migrate(config)
        self.library = guards.resolve_library(config)
        self.config = _with_sample_questions(config, self.library)
        if self.library != Path(config.library).expanduser():
            say(f"There are no books in {config.library}/, so the sample library is used.")

    @cached_property
    def _upgrade(self) -> Upgrade:
        return Upgrade(self.config, self._fingerprints.base["base"])

    def _upgrade_causes(self, *arguments: Any) -> list[str]:
        return [] if self._workflow.touch else self._upgrade.causes(*arguments)

    def stage(
        self, name: str, fingerprint: str = "", after: Sequence[str] = (), **inputs: Any
    ) -> Callable[[object], dict[str, Any]]:
        """Declare a rule's stage and its input files. Returns the rule's input function.

        `fingerprint` names a property of Fingerprints, where that is not the stage's own name.
        """
        files = {key: str(path) for key, path in inputs.items() if path}
        self._scheduler.declared[name] = Declaration(
            lambda: dict(getattr(self._fingerprints, fingerprint or name)), files, list(after)
        )
        unused: dict[str, Any] = {key: [] for key in inputs}

        def evaluate(_wildcards: object) -> dict[str, Any]:
            with _plain_errors():
                return unused | (self._inputs(name) if self._workflow.is_main_process else files)

        return evaluate

    def job(self, name: str) -> dict[str, Any]:
        """A rule's params: the start of its command, and the reason for its message."""

        def why(_wildcards: object) -> str:
            stale = self._scheduler.requested and self._scheduler.stale(name)
            return f"Why: {stale}" if stale else ""

        return {"job": f"{self.python} shelftune.workflow.job {os.getpid()}", "why": why}

    def _inputs(self, name: str) -> dict[str, Any]:
        if not self._scheduler.requested:
            self._begin()
        found = self._scheduler.inputs(name)
        stage, verdicts = self._scheduler.stages[name], self._scheduler.verdicts()
        if self._lock:
            self._ticket(stage).save(name)
            if name == "train" and self._needs_no_training(stage):
                self._keep_local(name)
        stops_later = not self._dry_run and (self._wants_all or verdicts.is_refused(stage))
        if name in TRAINING and verdicts.upgrade_causes and not stops_later:
            self._give_notice()
        return found

    def _needs_no_training(self, train: Stage) -> bool:
        """Copying a stored adapter is not worth a place in a cluster's queue."""
        verdicts = self._scheduler.verdicts()
        if train.forced or not verdicts.stale(train) or verdicts.pending(train.inputs.values()):
            return False
        rows = [train.inputs["dataset"], train.inputs["study"]]
        return self._fingerprints.has_stored_adapter(rows)

    def _give_notice(self) -> None:
        if not self._gave_notice:
            self._gave_notice = True
            say(self._upgrade.notice(self._scheduler.verdicts().upgrade_causes))

    def _begin(self) -> None:
        """Take the folder, unless this is a dry run. `start` reports that another build has it."""
        if self._dry_run:
            try:
                guards.check_base(self.config, self._fingerprints.base["base"])
            except UserError as error:
                say(f"A real run would stop. {error}")
            return
        with suppress(UserError):
            self._lock = guards.lock_folder()
        if self._lock:
            self._scheduler.owns_folder = True
            remove(JOBS)
            config = self.config.model_dump(mode="json")
            # With the time in it, Snakemake never finds this file's checksum unchanged.
            write_json(BUILD_FILE, {"config": config, "time": self._started, **invocation.CALL})

    def _ticket(self, stage: Stage) -> Ticket:
        verdicts, flags, refusal = self._scheduler.verdicts(), [], ""
        fingerprint = stage.fingerprint()
        if stage.name == "extract":
            flags.append(f"--fingerprint={fingerprint['books']}")
            flags.append(f"--library={self.library.absolute()}")
        if stage.name == "train" and stage.forced:
            flags.append("--retrain")
        if stage.name == "base" and self._workflow.local_exec and self._pending_gpu_stages():
            flags.append("--trains-here")
        if "generation" in fingerprint:
            flags.append(f"--generation={fingerprint['generation']}")
        if verdicts.is_refused(stage) and not verdicts.pending([stage.inputs["dataset"]]):
            refusal = self._refusal
        elif verdicts.is_held(stage):
            refusal = self._upgrade.notice(verdicts.upgrade_causes)
        return Ticket(
            fingerprint,
            self._upgrade.context if stage.name in TRAINING else {},
            verdicts.digests(stage),
            stage.inputs,
            stage.outputs,
            self._fingerprints.sources(),
            flags,
            refusal,
        )

    @cached_property
    def _refusal(self) -> str:
        return invocation.as_typed(self._upgrade.refusal(self._scheduler.verdicts().upgrade_causes))

    def everything(self, _wildcards: object) -> list[str]:
        """The inputs of the default target."""
        names = ["dataset", "index", "publish", "evaluate", "report"]
        names += ["review_page"] * REVIEW_PAGE.exists()
        with _plain_errors():
            self._wants_all = True
            self._inputs("dataset")
            verdicts = self._scheduler.verdicts()
            names += ["trial"] * (self.config.trial.enabled and not verdicts.upgrade_causes)
            files = [path for name in names for path in verdicts.stages[name].outputs.values()]
            # With nothing else to do, Snakemake would not call `succeed`.
            if not (self._dry_run or self._is_running or verdicts.pending(files)):
                self._stop_for_upgrade()
        return files

    def _stop_for_upgrade(self) -> None:
        if self._wants_all and self._scheduler.verdicts().upgrade_causes:
            raise UserError(self._refusal)

    def results(self) -> list[str]:
        outputs = (getattr(self._rules, name).output for name in self._scheduler.declared)
        return sorted(str(path) for paths in outputs for path in paths if "results/" in path)

    def keep_light_rules_local(self) -> None:
        """Under a cluster profile only the GPU rules leave, and only they are tried again."""
        for name in {*self._scheduler.declared, "approve"}.difference(self._gpu_stages):
            self._keep_local(name)

    def _keep_local(self, name: str) -> None:
        rule = getattr(self._rules, name).rule
        self._workflow.localrules(rule.name)
        rule.restart_times = 0

    def _pending(self) -> set[str]:
        return {stale.stage for stale in self._scheduler.stale_stages()}

    def _pending_gpu_stages(self) -> list[str]:
        return sorted(self._pending().intersection(self._gpu_stages))

    def start(self) -> None:
        """Called once there is work to do, before Snakemake deletes any stale result."""
        self._is_running = True
        with _plain_errors():
            if not self._lock:
                raise UserError(guards.LOCKED)
            settings = self._workflow.dag_settings
            if self._workflow.touch and (settings.until or settings.omit_from):
                raise UserError("With --touch, name targets in place of --until or --omit-from.")
            claim_folder()
            preflight.check_stages(self.config, self._pending(), self._fingerprints.base["base"])
            guards.remember_library(self.library)
            if self._pending().intersection(TRAINING):
                self._upgrade.remember_consent()
            self._place(self._pending_gpu_stages())
            for name in self._pending():
                self._ticket(self._scheduler.stages[name]).save(name)
        recover(VERIFIED)
        for left_by_a_kill in Path("results").glob(".*.partial"):
            remove(left_by_a_kill)

    def _place(self, stages: list[str]) -> None:
        """Get ready for the GPU rules, wherever they will run."""
        if stages and self._workflow.local_exec:
            if host := self.config.ssh.host:
                say(
                    f"`ssh.host` is {host}, but this run studies and trains here. To do that "
                    "there, use `shelftune run`, or add: --profile profiles/ssh"
                )
        elif stages and self._workflow.executor_plugin.name == "cluster-sync":
            ready.check_box(self.config)
        elif stages:
            cluster.relay({name: getattr(self._rules, name).rule for name in stages}, self._started)

    def succeed(self) -> None:
        if self._workflow.touch:
            self._accept_results()
        ending.list_results(self._scheduler.requested.values())
        if MARKER.exists() and "publish" in self._scheduler.requested:
            say(f"\n{status(this_folder())} Talk to it with:")
            say("  shelftune chat")
        with _plain_errors():
            self._confirm_training()
            self._stop_for_upgrade()

    def _confirm_training(self) -> None:
        verdicts = self._scheduler.verdicts()
        if "dataset" in self._scheduler.requested and not verdicts.upgrade_causes:
            for stage in (verdicts.stages[name] for name in TRAINING):
                if not verdicts.pending([dataset := stage.inputs["dataset"]]):
                    self._upgrade.confirm(stage.name, dataset, verdicts.digests(stage)[dataset])

    def _accept_results(self) -> None:
        """`--touch` runs no job, so the records are written here. It approves no dataset."""
        for name in self._pending() - {"review"}:
            self._ticket(self._scheduler.stages[name]).record().save(name)

    def fail(self) -> None:
        # A job on a cluster writes only to its log.
        heard = self._workflow.local_exec or self._workflow.executor_plugin.name == "cluster-sync"
        unheard = () if heard else self._gpu_stages
        say("\n" + "\n".join(ending.account(self._scheduler.requested, unheard)))
        if VERIFIED.exists():
            say(f"The last model that passed its checks is still in Ollama, and in {VERIFIED}/.")
        with suppress(UserError, OSError):
            self._confirm_training()
