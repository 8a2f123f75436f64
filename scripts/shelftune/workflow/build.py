"""One run of the Snakefile: its resolved config, and what happens at its start and end."""

import json
import os
import shlex
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from shelftune.config.layers import load_config, read_layer
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import digest, read_cached, remove
from shelftune.folders import BUNDLE
from shelftune.invocation import CALLED_FROM, CONFIG_FLAGS
from shelftune.migrations.steps import migrate
from shelftune.ollama.address import named_url
from shelftune.ollama.placement import publishes_on_box
from shelftune.progress import BRIEF_VARIABLE, say
from shelftune.publish.owner import claim_folder, status, this_folder
from shelftune.publish.verified import VERIFIED
from shelftune.remote import ready
from shelftune.stage import (
    CONFIG_VARIABLE,
    ERROR_PREFIX,
    FILES_VARIABLE,
    OWNER_VARIABLE,
    RETRAIN_VARIABLE,
    TRAINS_HERE,
)
from shelftune.workflow import cluster, console, guards, served, targets
from shelftune.workflow.failures import Failures
from shelftune.workflow.fingerprints import Fingerprints
from shelftune.workflow.launch import PLAN_VARIABLE
from shelftune.workflow.notice import Notice
from shelftune.workflow.records import Fingerprint
from shelftune.workflow.staleness import Staleness, stage_of


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would wrap any other exception in a traceback."""
    try:
        yield
    except UserError as error:
        say(f"{ERROR_PREFIX}{error}")
        sys.exit(1)


def _with_sample_questions(config: Config, library: Path) -> Config:
    if config.eval.questions or library.resolve() != guards.SAMPLE:
        return config
    questions = {"questions": str(guards.SAMPLE.with_name("questions.jsonl"))}
    return config.model_copy(update={"eval": config.eval.model_copy(update=questions)})


def _flags(files: Any) -> dict[str, str]:
    """A GPU rule's results are its stage's flags, by the same names."""
    return {name: str(path) for name, path in files.items() if str(path).startswith("results/")}


def _config_flags(workflow: Any) -> str:
    settings = workflow.config_settings
    files = ["--configfile", *map(str, settings.configfiles)] if settings.configfiles else []
    keys = ["--config", *settings.config_args] if settings.config_args else []
    profile = [each for pair in pairwise(sys.argv) if pair[0] == "--profile" for each in pair]
    return shlex.join(profile + files + keys)


class Build:
    def __init__(self, workflow: Any, overrides: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._started = time.time()
        self._others = set(workflow.rules)
        self._stages: dict[str, Any] = {}
        if os.environ.pop(BRIEF_VARIABLE, None):
            console.be_brief()
        if PLAN_VARIABLE in os.environ:
            console.be_silent()
        self._failures = Failures(self._started)
        console.watch(self._failures)
        os.environ.setdefault(CALLED_FROM, str(workflow.rundir))
        os.environ[CONFIG_FLAGS] = _config_flags(workflow)
        self.dry_run = bool(workflow.output_settings.dryrun)
        with _plain_errors():
            # A cluster job parses the Snakefile again: later, and far from the books and Ollama.
            handed = None if workflow.is_main_process else os.environ.get(CONFIG_VARIABLE)
            for file in () if handed else workflow.overwrite_configfiles:
                read_layer(Path(file))  # Snakemake's reader lets a repeated key discard the first.
            self.config = Config.model_validate_json(handed) if handed else load_config(overrides)
            named_url(self.config.ollama.host)
            self.on_box = publishes_on_box(self.config)
            self.shards = cluster.shard_rules(self.config)
            self._gpu_stages = (*self.shards, *cluster.GPU_RULES)
            self.library = Path(self.config.library)
            if workflow.is_main_process:
                migrate(self.config)
                self.library = guards.resolve_library(self.config)
                self.config = _with_sample_questions(self.config, self.library)
                self._announce()
        os.environ[CONFIG_VARIABLE] = self.config.model_dump_json()
        # In a command or a param these paths would make results stale when a folder moves.
        os.environ["SHELFTUNE_PYTHON"] = sys.executable
        os.environ["SHELFTUNE_LIBRARY"] = str(self.library.absolute())
        os.environ[OWNER_VARIABLE] = str(os.getpid())
        # Threads that spin while they wait make torch ten times slower beside any other work.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        return Fingerprints(self.config, self.library)

    def rules(self) -> list[Any]:
        """Ours so far, without those of a workflow that uses this one as a module."""
        return [rule for rule in self._workflow.rules if rule not in self._others]

    def keep_light_rules_local(self) -> None:
        """Under a cluster profile only the GPU rules leave, and only they are tried again."""
        for rule in self.rules():
            stage = stage_of(rule)
            self._stages[stage] = rule
            if stage not in self._gpu_stages:
                self._workflow.localrules(rule.name)
                rule.restart_times = 0

    def _stages_of(self, jobs: Iterable[Any]) -> set[str]:
        rules = {job.rule.name for job in jobs}
        return {stage for stage, rule in self._stages.items() if rule.name in rules}

    def fingerprint(self, name: str) -> Callable[[object], Fingerprint]:
        """A rule's param, worked out only if the rule is part of this run."""

        def evaluate(_wildcards: object) -> Fingerprint:
            with _plain_errors():
                return dict(getattr(self._fingerprints, name))

        return evaluate

    def rebuild_by_content(self) -> None:
        """From here on, our records say which of the rules that have a fingerprint are stale."""
        if not self._workflow.is_main_process:
            return
        notice = Notice(self.config, self._fingerprints)

        def context() -> Fingerprint:
            with _plain_errors():
                return self._fingerprints.data_code

        staleness = Staleness(self._workflow, self.rules(), context, notice.give, self._hand_over)
        staleness.attach()
        console.give_reasons(staleness.stale)
        # A workflow that uses this one as a module has targets of its own.
        if Path(self._workflow.main_snakefile).resolve() == (BUNDLE / "Snakefile").resolve():
            self._settle_targets()

    def _settle_targets(self) -> None:
        """Snakemake learns its targets only after it has read the Snakefile."""
        prepare_dag = self._workflow._prepare_dag

        def prepare_our_dag(*arguments: Any, **options: Any) -> None:
            with _plain_errors():
                targets.check_targets(self._workflow)
            targets.keep_review_page_fresh(self._workflow)
            prepare_dag(*arguments, **options)

        self._workflow._prepare_dag = prepare_our_dag

    def _hand_over(self, job: Any, fingerprint: Fingerprint, forced: bool) -> None:
        """What a GPU job must know besides its flags. Its environment follows it to a cluster."""
        if (stage := stage_of(job.rule)) in cluster.GPU_RULES:
            os.environ[RETRAIN_VARIABLE] = "1" if forced and stage == "train" else ""
            handed = [_flags(job.input), _flags(job.output), digest(fingerprint)]
            os.environ[FILES_VARIABLE] = json.dumps({job.rule.name: handed})

    def need(self, resource: str) -> Callable[..., int]:
        def evaluate(_wildcards: object, input: Any) -> int:
            with _plain_errors():
                return cluster.needs(input.base, self.config.train)[resource]

        return evaluate

    def gpu_rule_threads(self, _wildcards: object) -> int:
        """A login node's count of cores says nothing about what a job should ask for."""
        if self._workflow.local_exec or self.dry_run:
            return int(self._workflow.cores)
        return cluster.THREADS * self.config.train.gpus

    def shard_threads(self, _wildcards: object) -> int:
        """On one machine, shards run side by side only where each has a card."""
        if not (self._workflow.local_exec or self.dry_run):
            return cluster.THREADS
        at_once = len(self.shards) if self.config.train.gpus >= len(self.shards) else 1
        return max(1, int(self._workflow.cores) // at_once)

    def _announce(self) -> None:
        if self.library != Path(self.config.library).expanduser():
            say(f"There are no books in {self.config.library}/, so the sample library is used.")
        if self.dry_run:
            try:
                guards.check_base(self.config, self._fingerprints.base["base"])
            except UserError as error:
                say(f"A real run would stop. {error}")

    def start(self) -> None:
        """Called once there is work to do, before Snakemake deletes any stale result."""
        rules = self._stages_of(self._workflow.dag.needrun_jobs())
        with _plain_errors():
            self._lock = guards.lock_folder()
            claim_folder()
            self._prepare(rules)
            self._place(rules)
        for left_by_a_kill in Path("results").glob(".*.partial"):
            remove(left_by_a_kill)

    def _place(self, names: set[str]) -> None:
        """Get ready for the GPU rules, wherever they will run."""
        rules = [self._stages[name] for name in self._gpu_stages if name in names]
        if rules and self._workflow.local_exec:
            os.environ[TRAINS_HERE] = "1"
            if host := self.config.ssh.host:
                say(
                    f"`ssh.host` is {host}, but this run studies and trains here. To do that "
                    "there, use `shelftune run`, or add: --profile profiles/ssh"
                )
        elif rules and self._workflow.executor_plugin.name == "cluster-sync":
            ready.check_box(self.config)
        elif rules:
            if self._workflow.executor_plugin.name == "slurm":
                cluster.retry_preempted_jobs()
            cluster.relay(rules, self._started)

    def _prepare(self, rules: set[str]) -> None:
        """What would stop a late stage stops the build now."""
        from shelftune.evaluate.questions import read_questions

        uses_base = bool(rules & {"base", "base_gguf", "study", "train", *self.shards})
        if uses_base:
            guards.check_base(self.config, self._fingerprints.base["base"])
        if "evaluate" in rules and self.config.eval.questions:
            read_questions(Path(self.config.eval.questions).expanduser())
        if self.on_box and rules & {"trial", "publish"}:
            ready.check_box(self.config)
            ready.check_ollama_from_box(self.config)
        if rules & {"trial", "publish"}:
            served.check_ollama(self.config)
        if rules & {"train", cluster.TRIAL}:
            served.unload_own_models(self.config)
        if uses_base:
            guards.remember_base(self.config, self._fingerprints.base["base"])
        guards.remember_library(self.library)

    def succeed(self) -> None:
        jobs = self._workflow.dag.finished_jobs
        paths = [Path(path) for job in jobs for path in job.output]
        if made := sorted({path.parts[1] for path in paths if path.parts[0] == "results"}):
            say(f"\nMade in {Path('results').absolute()}:")
            say(textwrap.fill(", ".join(made), 96, initial_indent="  ", subsequent_indent="  "))
        if "report.html" in made:
            say("Open report.html there to see how well it worked.")
        marker = read_cached(served.MARKER)
        if marker and "publish" in self._stages_of(self._workflow.dag.jobs):
            say(f"\n{status(this_folder())} Talk to it with:")
            say("  shelftune chat")

    def fail(self) -> None:
        # A job on a cluster writes only to its log.
        plugin = self._workflow.executor_plugin.name
        heard = self._workflow.local_exec or plugin == "cluster-sync"
        say("\n" + "\n".join(self._failures.account(() if heard else self._gpu_stages)))
        if VERIFIED.exists():
            say(f"The last model that passed its checks is still in Ollama, and in {VERIFIED}/.")
