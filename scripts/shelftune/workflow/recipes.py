"""What makes each rule stale. A recipe is a rule's one param, which Snakemake compares."""

from functools import cached_property
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.digests import code_fingerprint, file_fingerprint
from shelftune.extract.library import library_fingerprint
from shelftune.models.identity import model_identity
from shelftune.ollama.address import named_url, without_password
from shelftune.study.recipe import RECIPE_VERSION as STUDY_VERSION
from shelftune.train.store import RECIPE_VERSION
from shelftune.workflow import served

Recipe = dict[str, Any]


class Recipes:
    """Each recipe repeats those before it.

    A failed rule loses its outputs, and Snakemake does not miss a file in the middle: later rules
    must be stale by themselves. The chain restarts after the dataset, whose bytes stand for all
    that led to it, and which every later rule takes as an input.
    """

    def __init__(self, config: Config, library: Path) -> None:
        self._config = config
        self._keys = config.model_dump(mode="json")
        self._library = library

    @cached_property
    def extract(self) -> Recipe:
        return {
            "books": library_fingerprint(self._library, self._config.extract),
            "extract": self._keys["extract"],
            "extract code": code_fingerprint("extract", "encoding.py", "config/languages.txt"),
        }

    @cached_property
    def select(self) -> Recipe:
        return self.extract | {
            "topic": self._keys["topic"],
            "select": self._config.select.model_dump(mode="json", exclude={"require_review"}),
            "curation": file_fingerprint(self._config.select.curation),
            "select code": code_fingerprint("select", "sentences.py"),
        }

    @cached_property
    def dataset(self) -> Recipe:
        own = {"dataset": self._keys["dataset"], "dataset code": code_fingerprint("dataset")}
        return self.select | own

    @cached_property
    def base(self) -> Recipe:
        base = self._config.base
        others = {key: getattr(base, key) for key in ("original", "gguf", "ollama")}
        named = {key: model_identity(name) for key, name in others.items() if name}
        return {"base": model_identity(base.model, base.revision)} | named

    @cached_property
    def teacher(self) -> Recipe:
        settings = self._config.study
        return {"teacher": model_identity(settings.teacher) if settings.enabled else None}

    @cached_property
    def base_gguf(self) -> Recipe:
        return self.base | {"export code": code_fingerprint("export", "models", "gguf")}

    @cached_property
    def study(self) -> Recipe:
        settings = self._config.study
        if not settings.enabled:
            return self.base | {"study": None}
        own = {"study": [settings.budget, settings.answers, STUDY_VERSION]}
        return self.base | self.teacher | own

    @cached_property
    def train(self) -> Recipe:
        return self.study | {
            "train": self._config.train.hyperparameters(),
            "recipe": RECIPE_VERSION,
        }

    @cached_property
    def lora(self) -> Recipe:
        return self.train | self.base_gguf

    @cached_property
    def merge(self) -> Recipe:
        return self.lora | {"export": self._keys["export"]}

    @cached_property
    def publish(self) -> Recipe:
        url = named_url(self._config.ollama.host)
        return self.merge | {
            "name": self._config.name,
            "system": self._config.system,
            "host": url and without_password(url),
            "require_tools": self._config.ollama.require_tools,
            "parameters": self._keys["ollama"]["parameters"],
            "generation": served.generation(self._config),
        }

    @cached_property
    def evaluate(self) -> Recipe:
        questions = file_fingerprint(self._config.eval.questions)
        return self.publish | {
            "questions": questions,
            "evaluate code": code_fingerprint("evaluate", "sentences.py"),
        }

    @cached_property
    def review_page(self) -> Recipe:
        return self.select | {"report code": code_fingerprint("report")}

    @cached_property
    def report(self) -> Recipe:
        return self.dataset | self.review_page | self.evaluate
