"""How well a one-line description picks its own books out of a mixed library.

    python benchmarks/topic.py --subject "evolution by natural selection" books/biology \
        --subject "banking and the money market" books/banking --other books/novels

All the folders make one library, which is built once for each subject. The body text of the
subject's folder counts as on topic, and all other body text as off topic. That is harsh both
ways: books digress, and subjects overlap. The last line printed is JSON.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from shelftune.folders import BUNDLE
from shelftune.select.passage import read_passages, selections


def build(work: Path, topic: str) -> Path:
    """Run the workflow up to the select stage, and return that stage's manifest."""
    settings = work / "settings.json"
    settings.write_text(json.dumps({"library": "books", "topic": topic, "extract": {"ocr": False}}))
    command = [sys.executable, "-m", "snakemake", "results/relevant/manifest.json"]
    command += ["-s", str(BUNDLE / "Snakefile"), "-d", str(work), "--configfile", str(settings)]
    done = subprocess.run([*command, "--cores", "all"], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return work / "results" / "relevant" / "manifest.json"


def measure(manifest: Path, own_folder: str) -> dict[str, float]:
    """Shares of the body's characters."""
    chars: Counter[tuple[bool, str]] = Counter()
    for book in selections(manifest):
        for passage in read_passages(manifest, book):
            if passage.score is not None:
                chars[book.path.startswith(f"{own_folder}/"), passage.decision] += passage.chars
    on_topic = chars[True, "keep"] + chars[True, "drop"]
    off_topic = chars[False, "keep"] + chars[False, "drop"]
    if not (on_topic and off_topic):
        sys.exit("Each subject needs a readable book of its own, and one that is not.")
    return {
        "on_topic_kept": round(chars[True, "keep"] / on_topic, 3),
        "off_topic_dropped": round(chars[False, "drop"] / off_topic, 3),
        "on_topic_chars": on_topic,
        "off_topic_chars": off_topic,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--subject", nargs=2, action="append", required=True, metavar=("TOPIC", "FOLDER")
    )
    parser.add_argument("--other", action="append", default=[], help="books on none of them")
    parser.add_argument("--work", type=Path, help="keep the embeddings here for the next run")
    args = parser.parse_args()
    folders = [Path(name) for name in [folder for _, folder in args.subject] + args.other]
    for folder in folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.work or Path(scratch)).resolve() / "topic-benchmark"
        shutil.rmtree(work / "books", ignore_errors=True)
        for number, folder in enumerate(folders):
            shutil.copytree(folder, work / "books" / str(number))
        for number, (topic, _) in enumerate(args.subject):
            started = time.monotonic()
            found = measure(build(work, topic), str(number))
            results[topic] = found | {"seconds": round(time.monotonic() - started, 1)}
            print(
                f"{topic}: {found['on_topic_kept']:.1%} of its own text kept, "
                f"{found['off_topic_dropped']:.1%} of the rest dropped",
                flush=True,
            )
    print(json.dumps(results))


if __name__ == "__main__":
    main()
