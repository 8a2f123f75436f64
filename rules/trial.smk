# dataset.jsonl and the base -> trial.adapter/ -> trial.json, before the long work.

TRIAL_COMMAND = (
    "workflow.remote --rule trial"
    if build.on_box
    else "publish.trial --gguf {input.gguf:q} --base {input.base:q} --adapter {input.adapter:q}"
    " --output {output.record:q}"
)


checkpoint trial_train:
    input:
        unpack(
            build.stage(
                "trial_train",
                dataset=rules.dataset.output.rows,
                base=rules.base.output.record,
                teacher=rules.teacher.output.record,
                cleared=rules.review.output.cleared,
            )
        ),
    output:
        adapter=directory("results/trial.adapter"),
    log:
        "logs/trial_train.log",
    conda:
        "../envs/python.yaml"
    threads: build.resources.threads
    resources:
        gpu=int(build.config.train.device != "cpu"),
        mem_mb=build.resources.mem_mb,
        runtime=build.resources.runtime,
    params:
        **build.job("trial_train"),
    message:
        "trial_train: study and train a little, and measure both\n{params.why}"
    shell:
        "{params.job} shelftune.train.trial --dataset {input.dataset:q}"
        " --base {input.base:q} --teacher {input.teacher:q} --adapter {output.adapter:q}"
        " --log {log:q}"


checkpoint trial:
    input:
        unpack(
            build.stage(
                "trial",
                base=rules.base.output.record,
                adapter=rules.trial_train.output.adapter,
                gguf=[] if build.on_box else rules.base_gguf.output.gguf,
            )
        ),
    output:
        record="results/trial.json",
        passed=touch(TRIED),
    log:
        "logs/trial.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        **build.job("trial"),
    message:
        "trial: export what was trained, and check it in Ollama\n{params.why}"
    shell:
        f"{{params.job}} shelftune.{TRIAL_COMMAND} --log {{log:q}}"
