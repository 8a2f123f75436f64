# What was trained -> merged.gguf -> a verified model in Ollama, its Modelfile and verify.json.

IS_FULL = build.config.train.method == "full"
TRAINED = rules.train.output.adapter if IS_FULL else rules.patch_lora.output.gguf


checkpoint merge:
    input:
        unpack(build.stage("merge", base=rules.base_gguf.output.gguf, trained=TRAINED)),
    output:
        gguf="results/merged.gguf",
    log:
        "logs/merge.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        **build.job("merge"),
    message:
        "merge: merge what was trained into the base\n{params.why}"
    shell:
        "{params.job} shelftune.export.merge"
        " --base {input.base:q} --update {input.trained:q} --output {output.gguf:q} --log {log:q}"


checkpoint publish:
    input:
        unpack(
            build.stage(
                "publish",
                gguf=rules.merge.output.gguf,
                base_gguf=rules.base_gguf.output.gguf,
                adapter=rules.train.output.adapter,
                base=rules.base.output.record,
            )
        ),
    output:
        modelfile="results/Modelfile",
        report="results/verify.json",
        marker="results/ollama.created",
    log:
        "logs/publish.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        **build.job("publish"),
    message:
        "publish: upload to Ollama, check the served model, and name it\n{params.why}"
    shell:
        "{params.job} shelftune.publish"
        " --gguf {input.gguf:q} --adapter {input.adapter:q} --base {input.base:q}"
        " --modelfile {output.modelfile:q} --report {output.report:q} --marker {output.marker:q}"
        " --base-gguf {input.base_gguf:q} --log {log:q}"


BASE_GGUF = rules.base_gguf.output.gguf
MERGED_GGUF = rules.merge.output.gguf
