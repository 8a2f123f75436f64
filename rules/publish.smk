# merged.gguf and adapter/ -> a verified model in Ollama, its Modelfile and verify.json.


rule publish:
    input:
        gguf=rules.merge.output.gguf,
        adapter=rules.train.output.adapter,
        base=rules.base.output.record,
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
        fingerprint=build.fingerprint("publish"),
    message:
        "publish: upload to Ollama, check the served model, and name it"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.publish'
        " --gguf {input.gguf:q} --adapter {input.adapter:q} --base {input.base:q}"
        " --modelfile {output.modelfile:q} --report {output.report:q} --marker {output.marker:q}"
        " --generation {params.fingerprint[generation]} --log {log:q}"
