"""Whether each GPU preset fits its card, and its hours on 10 million characters. SIMULATED.

    python benchmarks/card.py [--card NAME] [--characters N]

It needs no GPU, no weights and no network. The last line of output is JSON.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from shelftune.config.layers import load_config
from shelftune.config.schema import Config
from shelftune.folders import BUNDLE
from shelftune.hardware import forecast as model
from shelftune.hardware.bases import published_base
from shelftune.hardware.cards import Card, cards
from shelftune.hardware.forecast import Forecast, Lengths, forecast, study_rates, training_rates
from shelftune.hardware.pace import Pace
from shelftune.hardware.size import GIB, GPU_OVERHEAD, Size
from shelftune.hardware.work import Passes
from shelftune.hardware.workload import CHARS_PER_TOKEN, Shelf, Workload, writes_own_answers
from shelftune.models.checkpoint import Checkpoint

ASSUMPTIONS = f"""SIMULATED: no figure here was measured on a card. It is assumed that
- a token is {CHARS_PER_TOKEN} characters, and that lengths in tokens are {Lengths()};
- launches and bytes moved are as counted on the simulated GPU (tests/gpu/test_forecast.py);
- torch's kernels reach {model.LIBRARY_SHARE:.0%} of the card's published rates, and the MXFP4 \
kernel {model.FUSED_SHARE:.0%};
- the host takes {model.LAUNCH_SECONDS * 1e6:.0f} microseconds for a launch, and experts are \
chosen evenly;
- the driver takes {GPU_OVERHEAD / GIB:.1f} GiB, and nothing else uses the card.
"""

# gpt-oss-20b as the first release ran it: 2 million tokens of study at 1,645 a sentence, each with
# 9 questions and about 8 answers, 48 at a time. Each of its 15 rows shared a frame of 68 tokens.
OLD_SENTENCES = 2_000_000 / 1645
OLD_PROMPTS = [(9, Lengths(150, 50, 21)), (8, Lengths(100, 250, 48))]
OLD_ROWS = 48


def hours(planned: Forecast, work: Workload) -> tuple[float, float]:
    """Of study, and of training, which begins with the base's answers for rehearsal."""
    pace = Pace.on_card(planned, planned)
    return pace.study_seconds(work) / 3600, pace.training_seconds(work) / 3600


def first_release(base: Checkpoint, config: Config, card: Card, shelf: Shelf) -> dict[str, Any]:
    """The same method on the old code paths, as a check that it flatters nothing."""
    size, settings = Size.of(base), config.train
    passes = Passes(size, "mxfp4", fused=False)
    study = held = 0.0
    for each, lengths in OLD_PROMPTS:
        read, written = study_rates(passes, card, lengths, OLD_ROWS, lengths.query)
        study += OLD_SENTENCES * each * (read * lengths.query + written * lengths.reply)
        length = lengths.preamble + lengths.query
        held = max(held, size.generation_bytes(OLD_ROWS, length, lengths.query, 2))
    tokens = shelf.text + 2 * OLD_SENTENCES * (1645 - 15 * 68)
    rows = shelf.text / settings.max_length + 2 * 15 * OLD_SENTENCES
    lengths = Lengths(row=tokens / rows)
    trained, _ = training_rates(passes, card, lengths, settings, settings.max_length, True)
    return {
        "study_fits": size.weight_bytes("mxfp4", 2) + held + GPU_OVERHEAD <= card.memory,
        "study_hours": round(study / 3600, 1),
        "training_hours": round(tokens * trained / 3600, 1),
    }


def assess(base: Checkpoint, config: Config, card: Card, shelf: Shelf) -> dict[str, Any]:
    size, planned = Size.of(base), forecast(base, config.train, card)
    own = writes_own_answers(size.tables + size.linear + size.experts, config.study.answers)
    limit = shelf.limit(config.study, config.train, own, lambda w: 3600 * sum(hours(planned, w)))
    work = shelf.workload(config.study, config.train, own, limit)
    study, training = hours(planned, work)
    halved = replace(card, bytes_per_second=card.bytes_per_second / 2, flops=card.flops / 2)
    found = {
        "fits": planned.fits,
        "coverage": round(work.coverage, 3),
        "hours": round(study + training, 1),
        "simulated": True,
        "card": card.name,
        "study_hours": round(study, 1),
        "training_hours": round(training, 1),
        "hours_at_half_the_rates": round(sum(hours(forecast(base, config.train, halved), work)), 1),
        "study_gib": round(planned.study_bytes / GIB, 1),
        "training_gib": round(planned.training_bytes / GIB, 1),
        "card_gib": round(card.memory / GIB, 1),
        "study_rows": planned.study_rows,
        "written_tokens": round(work.written),
        "trained_tokens": round(work.trained),
    }
    if size.experts:
        unfused = forecast(base, config.train, card, fused=False)
        found["hours_without_the_kernel"] = round(sum(hours(unfused, work)), 1)
        found["first_release"] = first_release(base, config, card, shelf)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--card", choices=cards(), help="in place of each preset's own")
    parser.add_argument("--characters", type=float, default=10e6)
    arguments = parser.parse_args()
    shelf, results = Shelf(arguments.characters / CHARS_PER_TOKEN), {}
    print(ASSUMPTIONS)
    for preset in sorted(path.stem for path in (BUNDLE / "presets").glob("*.yaml")):
        config = load_config({"preset": preset})
        if config.train.device in ("auto", "cpu"):
            continue
        with tempfile.TemporaryDirectory() as folder:
            published = published_base(config.base.model, Path(folder))
            if not published:
                raise SystemExit(f"hardware/bases.yaml lacks {config.base.model}. Add it there.")
            base, card = published
            results[preset] = assess(base, config, cards().get(arguments.card, card), shelf)
        print(preset, *(f"  {key:26}{value}" for key, value in results[preset].items()), sep="\n")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
