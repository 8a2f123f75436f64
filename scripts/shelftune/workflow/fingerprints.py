"""What makes each rule stale, besides the content of its inputs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.config.study import DEFAULT_METHODS
from shelftune.dataset.review import check_approved
from shelftune.errors import UserError
from shelftune.extract.shelf.library import library_fingerprint
from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.format import ChatFormat
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.source import model_identity
from shelftune.ollama.placement import host_name, ollama_host
from shelftune.publish.owner import this_folder
from shelftune.runtime.digests import file_fingerprint, parsed_fingerprint, stage_code
from shelftune.runtime.files import digest, read_cached, read_json
from shelftune.study.recipe import DATA_FILES, WRITTEN_FILES
from shelftune.study.recipe import RECIPE_VERSION as STUDY_VERSION
from shelftune.study.teachers.name import parse_teacher
from shelftune.train.store import (
    CHAT_FORMAT,
    RECIPE_VERSION,
    find_run,
    trained_format,
    training_data,
)
from shelftune.workflow import served
from shelftune.workflow.reasons import dotted_keys
from shelftune.workflow.records import UNKNOWN, Fingerprint

STUDY_PACE = ("study.shards", "study.slots")
"""These keys only change how fast the teacher works, so its earlier rows stay valid."""
BASE_RECORD = Path("results/base.json")
TEACHER_RECORD = Path("results/teacher.json")
DATASET = Path("results/dataset.jsonl")
SERVED_FORMAT = "chat format as served"


def served_format(chat: ChatFormat) -> str:
    return digest(chat.go, chat.stops)


def fetched_base(path: Path = BASE_RECORD) -> Checkpoint | None:
    """The model that the base or teacher rule has fetched, if its files are still there."""
    if not (record := read_cached(path)):
        return None
    base = Checkpoint(record["model"], Path(record["folder"]), record["identity"])
    try:
        return base if base.config else None
    except UserError:  # The stage that reads it says what is wrong.
        return None


def _code(stage: str) -> Fingerprint:
    """Study and train have no such entry: their code counts when RECIPE_VERSION is raised."""
    return {f"{stage} code": stage_code(stage)}


class Fingerprints:
    """A property for each rule. It is cached, unless it depends on an earlier rule's result."""

    def __init__(self, config: Config, library: Path) -> None:
        self._config = config
        self._library = library
        self._formats: dict[str, ChatFormat] = {}

    def _keys(self, *names: str, but: tuple[str, ...] = ()) -> Fingerprint:
        """These config keys, and all those of these sections."""
        return {
            key: value
            for key, value in dotted_keys(self._config).items()
            if (key in names or key.partition(".")[0] in names) and key not in but
        }

    def _chat(self) -> ChatFormat | None:
        """The base's chat format, or None until the base has been fetched."""
        if not ((base := fetched_base()) and (base.folder / "tokenizer.json").exists()):
            return None
        if base.identity not in self._formats:
            with suppress(UserError):
                self._formats[base.identity] = format_for(base)
        return self._formats.get(base.identity)

    def _trained_format(self) -> Fingerprint:
        chat = self._chat()
        return {CHAT_FORMAT: trained_format(chat) if chat else UNKNOWN}

    def has_stored_adapter(self, rows: Sequence[str]) -> bool:
        """Whether this folder's store has the adapter that training on these files would give."""
        if not (chat := self._chat()):
            return False
        identity = read_json(BASE_RECORD)["identity"]
        return find_run(list(map(Path, rows)), identity, self._config.train, chat).is_finished()

    def sources(self) -> dict[str, str]:
        """The user's files that entries of a fingerprint stand for. extract watches the books."""
        names = {"curation": self._config.select.curation, "questions": self._config.eval.questions}
        return {entry: str(Path(name).expanduser()) for entry, name in names.items() if name}

    @cached_property
    def extract(self) -> Fingerprint:
        books = library_fingerprint(self._library, self._config.extract)
        return {"books": books} | self._keys("extract") | _code("extract")

    @cached_property
    def _selection(self) -> Fingerprint:
        curation = {"curation": file_fingerprint(self._config.select.curation)}
        return self._keys("topic", "select", but=("select.require_review",)) | curation

    @cached_property
    def select(self) -> Fingerprint:
        keys = self._keys("dataset.drop_junk", "dataset.drop_repeats")
        return self._selection | keys | _code("select")

    @cached_property
    def dataset(self) -> Fingerprint:
        return self._selection | self._keys("dataset") | _code("dataset")

    @cached_property
    def _search(self) -> Fingerprint:
        return self._keys("search")

    @cached_property
    def index(self) -> Fingerprint:
        return self._search | _code("search")

    @property
    def review(self) -> Fingerprint:
        """Never pending when the review rule succeeds, so approving makes nothing stale."""
        try:
            if self._config.select.require_review and DATASET.exists():
                check_approved(DATASET)
        except UserError:
            return {"pending": True}
        return {"pending": False}

    @cached_property
    def base(self) -> Fingerprint:
        base = self._config.base
        others = {key: getattr(base, key) for key in ("original", "gguf", "ollama")}
        named = {key: model_identity(name) for key, name in others.items() if name}
        return {"base": model_identity(base.model, base.revision)} | named

    @cached_property
    def teacher(self) -> Fingerprint:
        settings = self._config.study
        return {"teacher": model_identity(settings.teacher) if settings.enabled else None}

    def _answers(self) -> str | None:
        """The kind of teacher, or None until it has been fetched. A server's counts as large."""
        settings = self._config.study
        name = parse_teacher(settings.teacher)
        if settings.answers != "auto" or name.is_served:
            return settings.answers_of(None)
        teacher = fetched_base(BASE_RECORD if name.kind == "base" else TEACHER_RECORD)
        with suppress(UserError, OSError):
            return settings.answers_of(teacher.parameters) if teacher else None
        return None

    @cached_property
    def _study_data(self) -> Fingerprint:
        return {name: parsed_fingerprint(name) for name in (*DATA_FILES, *WRITTEN_FILES)}

    @property
    def _study(self) -> Fingerprint:
        """The recipe for written answers is no part of it where the teacher is extractive."""
        keys = self._keys("study", but=("study.teacher", *STUDY_PACE)) | self._study_data
        if (answers := self._answers()) != "written":
            keys |= dict.fromkeys(WRITTEN_FILES, None if answers else UNKNOWN)
            if keys["study.methods"] == "auto":
                del keys["study.methods"]
                keys |= {"study.methods": DEFAULT_METHODS[answers]} if answers else {}
        return keys | self.teacher | {"study version": STUDY_VERSION}

    @property
    def study(self) -> Fingerprint:
        if not self._config.study.enabled:
            return self._keys("study.enabled")
        return self._study | self._trained_format()

    @property
    def study_shard(self) -> Fingerprint:
        return self.study | self._keys("study.shards")

    @cached_property
    def _train(self) -> Fingerprint:
        keys = self._keys(*(f"train.{key}" for key in self._config.train.hyperparameters()))
        return keys | {"train version": RECIPE_VERSION} | training_data(self._config.train)

    @property
    def train(self) -> Fingerprint:
        chat = self._chat()
        as_served = {SERVED_FORMAT: served_format(chat) if chat else UNKNOWN}
        return self._train | self._trained_format() | as_served

    @property
    def trial_train(self) -> Fingerprint:
        study = self._study if self._config.study.enabled else self._keys("study.enabled")
        return study | self._train | self._keys("trial.steps")

    @cached_property
    def trial(self) -> Fingerprint:
        """The export's code is left out, because a change to it starts no long work."""
        return self._keys("export", "ollama.require_tools")

    @cached_property
    def lora(self) -> Fingerprint:
        return _code("export")

    @property
    def base_gguf(self) -> Fingerprint:
        return self.base | self.lora | self._trained_format()

    @cached_property
    def merge(self) -> Fingerprint:
        return self.lora | self._keys("export")

    @property
    def merge_on_box(self) -> Fingerprint:
        return self.base_gguf | self.merge

    @cached_property
    def _serving(self) -> Fingerprint:
        keys = self._keys("name", "system", "export", "ollama.require_tools", "ollama.parameters")
        return keys | {"host": host_name(ollama_host(self._config))}

    @cached_property
    def publish(self) -> Fingerprint:
        return self._serving | {"generation": served.generation(self._config)} | _code("publish")

    @property
    def publish_on_box(self) -> Fingerprint:
        return self.merge_on_box | self.publish

    @cached_property
    def evaluate(self) -> Fingerprint:
        questions = {"questions": file_fingerprint(self._config.eval.questions)}
        keys = self._keys("eval", but=("eval.questions",))
        return self._serving | self._search | keys | questions | _code("evaluate")

    @cached_property
    def review_page(self) -> Fingerprint:
        return self._selection | _code("report")

    @cached_property
    def report(self) -> Fingerprint:
        """The report shows the config, so a key counts even if it changed no other result."""
        trained = (f"train.{key}" for key in self._config.train.hyperparameters())
        keys = self._keys(
            "extract", "dataset", "study", *trained, but=("study.teacher", *STUDY_PACE)
        )
        keys |= {"rollback": this_folder().rolled_back or None}
        return self.review_page | keys | self.teacher | self._serving | self._search
