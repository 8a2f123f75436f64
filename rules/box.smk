# In place of publish.smk, where Ollama is on the GPU box. The GGUFs stay there, and their sums
# stand for them here.


checkpoint merge:
    input:
        unpack(
            build.stage(
                "merge",
                fingerprint="merge_on_box",
                base=rules.base.output.record,
                adapter=rules.train.output.adapter,
            )
        ),
    output:
        gguf="results/merged.gguf",
    log:
        "logs/merge.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("merge"),
    message:
        "merge: fetch the merged model from the box\n{params.why}"
    shell:
        "{params.job} shelftune.workflow.remote --rule merge --log {log:q}"


checkpoint publish:
    input:
        unpack(
            build.stage(
                "publish",
                fingerprint="publish_on_box",
                adapter=rules.train.output.adapter,
                base=rules.base.output.record,
            )
        ),
    output:
        modelfile="results/Modelfile",
        report="results/verify.json",
        marker="results/ollama.created",
        base_sum="results/base.gguf.sha256",
        merged_sum="results/merged.gguf.sha256",
    log:
        "logs/publish.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("publish"),
    message:
        "publish: on the box, export, check the served model, and name it\n{params.why}"
    shell:
        "{params.job} shelftune.workflow.remote --rule publish --log {log:q}"


BASE_GGUF = rules.publish.output.base_sum
MERGED_GGUF = rules.publish.output.merged_sum
