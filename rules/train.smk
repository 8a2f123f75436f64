"""dataset.jsonl and the base model -> adapter/."""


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


rule train:
    input:
        dataset=rules.dataset.output.rows,
        base=rules.base.output.record,
        cleared=ancient(rules.review.output.cleared),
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
        " --dataset {input.dataset:q} --base {input.base:q} --adapter {output.adapter:q}"
        " --log {log:q}"
