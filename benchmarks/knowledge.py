"""What a model knows of a library: the base, after raw text alone, after study, and with retrieval.

    python benchmarks/knowledge.py LIBRARY QUESTIONS.jsonl [--work DIR] [--topic TOPIC]

Builds the library twice with the default config, with and without study, in an Ollama store of its
own. The last line is JSON.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from shelftune.evaluate.results import MEASURES, Results
from shelftune.folders import BUNDLE
from shelftune.ollama.server import ollama_program, started_server

SHOWN = ("recall", "single_call", "general")


def build(folder: Path, name: str, config: dict[str, object]) -> Results:
    """Both builds use one folder, so the base is asked only once."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(json.dumps(config), "utf-8")
    environment = os.environ | {"OLLAMA_MODELS": str(folder / "ollama")}
    with started_server(ollama_program(), folder / "ollama.log", environment) as url:
        snakemake = Path(sys.executable).with_name("snakemake")
        command = [str(snakemake), "-s", str(BUNDLE / "Snakefile"), "-d", str(folder)]
        subprocess.run(command, env=os.environ | {"OLLAMA_HOST": url}, check=True)
    return Results.load(shutil.copyfile(folder / "results/eval.json", folder / f"{name}.json"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--work", type=Path, help="keep the builds here, and go on from them")
    parser.add_argument("--topic", help="by default, all body text is kept")
    arguments = parser.parse_args()
    config: dict[str, object] = {
        "library": str(arguments.library.resolve()),
        "topic": arguments.topic,
        "eval": {"questions": str(arguments.questions.resolve())},
    }
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        studied = build(work, "study", config).scores
        raw = build(work, "raw", config | {"study": {"enabled": False}}).scores
    table = {
        "base": {measure: studied[measure]["base"] for measure in SHOWN},
        "raw text only": {measure: raw[measure]["tuned"] for measure in SHOWN},
        "study": {measure: studied[measure]["tuned"] for measure in SHOWN},
        "base with retrieval": {"recall": studied["recall"]["retrieval"]},
        "study with retrieval": {"recall": studied["recall"]["tuned_search"]},
    }
    print("".join(f"{title:24}" for title in ["", *(MEASURES[measure] for measure in SHOWN)]))
    for name, scores in table.items():
        print("".join(f"{cell!s:24}" for cell in [name, *scores.values()]))
    print(
        json.dumps({n: {m: [s.right, s.total] for m, s in row.items()} for n, row in table.items()})
    )


if __name__ == "__main__":
    main()
