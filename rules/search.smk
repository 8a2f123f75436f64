# The selected passages -> index.sqlite. It needs no base, GPU or Ollama, and waits for no review.


rule index:
    input:
        relevant=rules.select.output.manifest,
        passages=rules.select.output.passages,
    output:
        database="results/index.sqlite",
    log:
        "logs/index.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        fingerprint=build.fingerprint("index"),
    message:
        "index: make the passages searchable"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.search'
        " --relevant {input.relevant:q} --index {output.database:q} --log {log:q}"
