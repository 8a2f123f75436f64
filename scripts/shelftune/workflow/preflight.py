"""The checks before a build's first job. What would stop a late stage stops the build now."""

from collections.abc import Set
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.evaluate.questions import read_questions
from shelftune.ollama.placement import publishes_on_box
from shelftune.runtime.programs import quantizer
from shelftune.workflow import guards, served
from shelftune.workflow.remote import ready


def check_stages(config: Config, stages: Set[str], base_identity: str) -> None:
    """`stages` are those that the build may run."""
    uses_base = bool(stages & {"base", "base_gguf", "trial_train", "study", "train"})
    on_box = publishes_on_box(config)
    if uses_base:
        guards.check_base(config, base_identity)
    if "evaluate" in stages and config.eval.questions:
        read_questions(Path(config.eval.questions).expanduser())
    if stages & {"trial", "publish"}:
        if on_box:
            ready.check_box(config)
            ready.check_ollama_from_box(config)
        served.check_ollama(config)
    if stages & {"trial", "merge"} and config.export.needs_llama_cpp and not on_box:
        quantizer()
    if stages & {"trial_train", "train"}:
        served.unload_own_models(config)
    if uses_base:
        guards.remember_base(config, base_identity)
