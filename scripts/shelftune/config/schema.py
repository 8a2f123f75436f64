"""The whole config, with its defaults."""

import re

from pydantic import field_validator

from shelftune.config.extract import Extract
from shelftune.config.model import Base, Eval, Export, Ollama, Search, Ssh, Train, TrialSettings
from shelftune.config.section import Section
from shelftune.config.select import Dataset, Select, Topic
from shelftune.config.study import Study

DEFAULT_LIBRARY = "eBooks"

# Ollama's rule for [namespace/]model[:tag], with room left in the tag for our suffixes.
MODEL_NAME = re.compile(r"(\w[\w-]{0,79}/)?\w[\w.-]{0,79}(:\w[\w.-]{0,59})?", re.ASCII)


def is_cloud_name(model: str) -> bool:
    """Ollama's rule: what follows the last colon is `cloud` or ends in `-cloud`, in any case."""
    _, colon, tag = model.rpartition(":")
    tag = tag.strip().lower()
    return bool(colon) and (tag == "cloud" or (tag.endswith("-cloud") and "/" not in tag))


class Config(Section):
    name: str = "trained-options-model"
    preset: str = "small"
    library: str = DEFAULT_LIBRARY
    topic: Topic = "options-trading"
    system: str = (
        "You are a careful options-trading assistant. Answer from what you have studied, "
        "and say so when you are unsure."
    )
    replace_base: bool = False
    retrain: bool = False
    base: Base = Base()
    extract: Extract = Extract()
    select: Select = Select()
    dataset: Dataset = Dataset()
    search: Search = Search()
    study: Study = Study()
    train: Train = Train()
    trial: TrialSettings = TrialSettings()
    export: Export = Export()
    ollama: Ollama = Ollama()
    eval: Eval = Eval()
    ssh: Ssh = Ssh()

    @field_validator("name")
    @classmethod
    def _ollama_accepts(cls, name: str) -> str:
        if not MODEL_NAME.fullmatch(name):
            raise ValueError("use letters, digits, '-', '_' and '.', as in my-model or my-model:v2")
        if is_cloud_name(name):
            raise ValueError("Ollama would take it for a model in its cloud; choose another tag")
        return name
