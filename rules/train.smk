# dataset.jsonl and the base model -> study.jsonl -> adapter/.

TRIED = ".shelftune/tried"
AFTER_TRIAL = [TRIED] if build.config.trial.enabled else []
BASE_MODULE = (
    "workflow.remote.on_box base"
    if build.config.ssh.host and build.config.base.ollama
    else "compute.base"
)


checkpoint base:
    input:
        unpack(build.stage("base")),
    output:
        record="results/base.json",
    log:
        "logs/base.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("base"),
    message:
        "base: check and fetch the base model\n{params.why}"
    shell:
        f"{{params.job}} shelftune.{BASE_MODULE}" " --record {output.record:q} --log {log:q}"


checkpoint teacher:
    input:
        unpack(build.stage("teacher")),
    output:
        record="results/teacher.json",
    log:
        "logs/teacher.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("teacher"),
    message:
        "teacher: fetch the model that writes the study questions\n{params.why}"
    shell:
        "{params.job} shelftune.study.fetch --record {output.record:q} --log {log:q}"


STUDY_FILES = {
    "books": rules.dataset.output.books,
    "dataset": rules.dataset.output.rows,
    "base": rules.base.output.record,
    "teacher": rules.teacher.output.record,
    "cleared": rules.review.output.cleared,
}

SHARDS = [f".shelftune/{name}.json" for name in build.shards]

for name, number in build.shards.items():

    checkpoint:
        name:
            name
        input:
            unpack(build.stage(name, "study_shard", AFTER_TRIAL, **STUDY_FILES)),
        output:
            record=f".shelftune/{name}.json",
        log:
            f"logs/{name}.log",
        conda:
            "../envs/python.yaml"
        threads: build.resources.shard_threads
        resources:
            gpu=int(build.config.train.device != "cpu"),
            mem_mb=build.resources.mem_mb,
            runtime=build.resources.runtime,
        params:
            **build.job(name),
            number=number,
        message:
            f"{name}: write questions on a share of the passages\n{{params.why}}"
        shell:
            "{params.job} shelftune.study.shard"
            " --dataset {input.dataset:q} --base {input.base:q} --teacher {input.teacher:q}"
            " --books={input.books:q} --shard {params.number} --record {output.record:q}"
            " --log {log:q}"


checkpoint study:
    input:
        unpack(build.stage("study", after=AFTER_TRIAL + SHARDS, **STUDY_FILES)),
    output:
        rows="results/study.jsonl",
        questions="results/study.questions.jsonl",
        stats="results/study.stats.json",
    log:
        "logs/study.log",
    conda:
        "../envs/python.yaml"
    threads: build.resources.threads
    resources:
        gpu=int(build.config.train.device != "cpu"),
        mem_mb=build.resources.mem_mb,
        runtime=build.resources.runtime,
    params:
        **build.job("study"),
    message:
        "study: generate questions and answers from the passages\n{params.why}"
    shell:
        "{params.job} shelftune.study"
        " --dataset {input.dataset:q} --base {input.base:q} --teacher {input.teacher:q}"
        " --books={input.books:q} --rows {output.rows:q} --questions {output.questions:q}"
        " --stats {output.stats:q} --log {log:q}"


checkpoint train:
    input:
        unpack(
            build.stage(
                "train",
                after=AFTER_TRIAL,
                dataset=rules.dataset.output.rows,
                study=rules.study.output.rows,
                base=rules.base.output.record,
                cleared=rules.review.output.cleared,
            )
        ),
    output:
        adapter=directory("results/adapter"),
    log:
        "logs/train.log",
    conda:
        "../envs/python.yaml"
    threads: build.resources.threads
    resources:
        gpu=build.config.train.gpus * (build.config.train.device != "cpu"),
        mem_mb=build.resources.mem_mb,
        runtime=build.resources.runtime,
    params:
        **build.job("train"),
    message:
        "train: train the adapter\n{params.why}"
    shell:
        "{params.job} shelftune.train"
        " --dataset {input.dataset:q} --study {input.study:q} --base {input.base:q}"
        " --adapter {output.adapter:q} --log {log:q}"
