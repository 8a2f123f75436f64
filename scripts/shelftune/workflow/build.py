"""One run of the Snakefile: its resolved config, and what happens at its start and end."""

import os
import shlex
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from shelftune.config.layers import load_config
from shelftune.config.model import Eval
from shelftune.config.schema import Config
from shelftune.dataset.review import check_approved
from shelftune.errors import UserError
from shelftune.files import read_cached
from shelftune.folders import STORE
from shelftune.ollama.address import named_url
from shelftune.progress import say
from shelftune.stage import CONFIG_VARIABLE, ERROR_PREFIX
from shelftune.workflow import guards, served
from shelftune.workflow.recipes import Recipe, Recipes

LOGS = Path("logs")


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
    questions = Eval(questions=str(guards.SAMPLE.with_name("questions.jsonl")))
    return config.model_copy(update={"eval": questions})


class Build:
    def __init__(self, workflow: Any, overrides: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._started = time.time()
        self._called_from = Path(workflow.workdir_init)
        self.dry_run = bool(workflow.output_settings.dryrun)
        with _plain_errors():
            self.config = load_config(overrides)
            named_url(self.config.ollama.host)
            # A cluster job parses the Snakefile again, perhaps far from the books and from Ollama.
            self.library = Path(self.config.library)
            if workflow.is_main_process:
                self.library = guards.resolve_library(self.config)
                self.config = _with_sample_questions(self.config, self.library)
                self._announce()
        os.environ[CONFIG_VARIABLE] = self.config.model_dump_json()
        # In a command or a param these paths would make results stale when a folder moves.
        os.environ["SHELFTUNE_PYTHON"] = sys.executable
        os.environ["SHELFTUNE_LIBRARY"] = str(self.library.absolute())
        # Threads that spin while they wait make torch ten times slower beside any other work.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    @cached_property
    def _recipes(self) -> Recipes:
        return Recipes(self.config, self.library)

    def recipe(self, name: str) -> Callable[[object], Recipe]:
        """A rule's param, worked out only if the rule is part of this run."""

        def evaluate(_wildcards: object) -> Recipe:
            with _plain_errors():
                return dict(getattr(self._recipes, name))

        return evaluate

    def review_pending(self, rows: str) -> bool:
        """Always false when the review rule succeeds, so approving makes nothing stale."""
        try:
            if self.config.select.require_review and Path(rows).exists():
                check_approved(Path(rows))
        except UserError:
            return True
        return False

    def _announce(self) -> None:
        if self.library != Path(self.config.library).expanduser():
            say(f"There are no books in {self.config.library}/, so the sample library is used.")
        if self.dry_run:
            try:
                guards.check_base(self.config, self._recipes.base["base"])
            except UserError as error:
                say(f"A real run would stop. {error}")

    def start(self) -> None:
        """Called once there is work to do, before Snakemake deletes any stale result."""
        from filelock import FileLock, Timeout

        rules = {job.rule.name for job in self._workflow.dag.needrun_jobs()}
        STORE.mkdir(exist_ok=True)
        self._lock = FileLock(STORE / "build.lock", thread_local=False)
        with _plain_errors():
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                raise UserError("Another build is running in this folder. Let it end.") from None
            self._prepare(rules)

    def _prepare(self, rules: set[str]) -> None:
        """What would stop a late stage stops the build now."""
        from shelftune.evaluate.questions import read_questions

        uses_base = bool(rules & {"base", "base_gguf", "study", "train"})
        if uses_base:
            guards.check_base(self.config, self._recipes.base["base"])
        if "evaluate" in rules and self.config.eval.questions:
            read_questions(Path(self.config.eval.questions).expanduser())
        if "publish" in rules:
            served.check_running_server(self.config)
        if "train" in rules:
            served.unload_own_models(self.config)
        if uses_base:
            guards.remember_base(self.config, self._recipes.base["base"])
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
        if marker and any(job.rule.name == "publish" for job in self._workflow.dag.jobs):
            say(f"\n{marker['model']} is in Ollama and passed its checks. Talk to it with:")
            say(f"  {self._chat_command()}")

    def _chat_command(self) -> str:
        own = Path(sys.executable).with_name("shelftune")
        if shutil.which("shelftune") == str(own):
            own = Path("shelftune")
        elif own.is_relative_to(self._called_from):
            own = own.relative_to(self._called_from)
        folder = [] if Path.cwd() == self._called_from.resolve() else ["-d", str(Path.cwd())]
        return shlex.join([str(own), "chat", *folder])

    def fail(self) -> None:
        """Say the stage's error again, since Snakemake's own report has scrolled it away."""
        for log in sorted(LOGS.glob("*.log")):
            if log.stat().st_mtime >= self._started:
                _, found, error = log.read_text("utf-8", "replace").rpartition(f" {ERROR_PREFIX}")
                if found and log.stem in {rule.name for rule in self._workflow.rules}:
                    say(f"\nThe {log.stem} stage stopped. {error.strip()}")
