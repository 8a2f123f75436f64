# In place of publish.smk, where Ollama is on the GPU box. The GGUFs stay there, and their sums
# stand for them here.


rule merge:
    input:
        base=rules.base.output.record,
        adapter=rules.train.output.adapter,
    output:
        gguf="results/merged.gguf",
    log:
        "logs/merge.log",
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("merge_on_box"),
    message:
        "merge: fetch the merged model from the box"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.remote.on_box merge'
        " --base {input.base:q} --adapter {input.adapter:q} --output {output.gguf:q} --log {log:q}"


rule publish:
    input:
        adapter=rules.train.output.adapter,
        base=rules.base.output.record,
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
        fingerprint=build.fingerprint("publish_on_box"),
    message:
        "publish: on the box, export, check the served model, and name it"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.remote.on_box publish'
        " --adapter {input.adapter:q} --base {input.base:q}"
        " --modelfile {output.modelfile:q} --report {output.report:q} --marker {output.marker:q}"
        " --base-sum {output.base_sum:q} --merged-sum {output.merged_sum:q}"
        " --generation {params.fingerprint[generation]} --log {log:q}"


BASE_GGUF = rules.publish.output.base_sum
MERGED_GGUF = rules.publish.output.merged_sum
