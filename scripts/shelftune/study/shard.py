"""One of the study_shard rules: the teacher's work on its share of the passages."""

import math
from dataclasses import replace
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.models.source import open_model
from shelftune.runtime.files import write_json
from shelftune.runtime.progress import counted, say
from shelftune.runtime.stage import run_stage
from shelftune.study.shelf import shelf_passages


def study_shard(
    config: Config,
    dataset: Path,
    base: Path,
    teacher: Path,
    shard: int,
    record: Path,
    books: Path = Path(),
) -> None:
    """The teacher's output goes to the study cache, where the study rule finds it."""
    import torch

    from shelftune.study.session import opened_budget

    if gpus := torch.cuda.device_count():
        torch.cuda.set_device((shard - 1) % gpus)
    found = shelf_passages(dataset, books)
    with opened_budget(config, dataset, open_model(base), teacher, found) as budget:
        own = list(budget.likely_passages(found))[shard - 1 :: config.study.shards]
        passages = sum(1 for _ in replace(budget, limit=math.inf).take(own))
    say(f"Shard {shard} of {config.study.shards} has studied {counted(passages, 'passage')}.")
    write_json(record, {"shard": shard, "passages": passages})


if __name__ == "__main__":
    run_stage(study_shard)
