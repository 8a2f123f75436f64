"""The publish rule."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.ollama.placement import host_name, ollama_host
from shelftune.ollama.server import connect
from shelftune.publish.definition import TRIPLE_QUOTE
from shelftune.publish.owner import status, this_folder, write_marker
from shelftune.publish.release import keep_verified, release
from shelftune.publish.verify import checked, stop_if_failed
from shelftune.runtime.files import write_json, write_text
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage


def publish(
    config: Config,
    gguf: Path,
    base_gguf: Path,
    adapter: Path,
    base: Path,
    modelfile: Path,
    report: Path,
    marker: Path,
    generation: int = 0,
) -> None:
    with (
        connect(host := ollama_host(config)) as ollama,
        checked(ollama, config, gguf, base_gguf, adapter, base) as (definition, staging, checks),
    ):
        about = {"model": config.name, "ollama_version": ollama.version()}
        headline = f"The new model failed its checks, so {config.name} in Ollama is unchanged"
        findings = stop_if_failed(checks, about, report, headline)
        published = release(ollama, staging, config.name)
    if TRIPLE_QUOTE in config.system:
        say(f"A Modelfile cannot hold {TRIPLE_QUOTE}, so its copy of `system` has ''' instead.")
    write_text(modelfile, definition.modelfile(gguf.name))
    write_json(report, findings)
    keep_verified([gguf, adapter, modelfile, report])
    write_marker(marker, published | {"host": host_name(host), "generation": generation})
    say(status(this_folder()) if published["rolled_back"] else f"Published {config.name}.")


if __name__ == "__main__":
    run_stage(publish)
