"""dataset.jsonl and the base model -> study.jsonl -> adapter/."""


rule base:
    output:
        record="results/base.json",
    log:
        "logs/base.log",
    params:
        recipe=build.recipe("base"),
    conda:
        "../envs/python.yaml"
    message:
        "base: check and fetch the base model"
    shell:
        "{PYTHON} -m shelftune.base"
        " --record {output.record:q} --log {log:q}"


rule study:
    input:
        dataset=rules.dataset.output.rows,
        base=rules.base.output.record,
        cleared=rules.review.output.cleared,
    output:
        rows="results/study.jsonl",
        questions="results/study.questions.jsonl",
        stats="results/study.stats.json",
    log:
        "logs/study.log",
    threads: workflow.cores
    params:
        recipe=build.recipe("study"),
    conda:
        "../envs/python.yaml"
    message:
        "study: write questions and restatements from the passages"
    shell:
        "{PYTHON} -m shelftune.study --dataset {input.dataset:q} --base {input.base:q}"
        " --rows {output.rows:q} --questions {output.questions:q} --stats {output.stats:q}"
        " --log {log:q}"


rule train:
    input:
        dataset=rules.dataset.output.rows,
        study=rules.study.output.rows,
        base=rules.base.output.record,
        cleared=rules.review.output.cleared,
    output:
        adapter=directory("results/adapter"),
    log:
        "logs/train.log",
    threads: workflow.cores
    params:
        recipe=build.recipe("train"),
    conda:
        "../envs/python.yaml"
    message:
        "train: train the adapter"
    shell:
        "{PYTHON} -m shelftune.train"
        " --dataset {input.dataset:q} --study {input.study:q} --base {input.base:q}"
        " --adapter {output.adapter:q} --log {log:q}"
