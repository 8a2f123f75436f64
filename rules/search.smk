# The selected passages -> index.sqlite. It needs no base, GPU or Ollama, and waits for no review.


checkpoint index:
    input:
        unpack(
            build.stage(
                "index",
                relevant=rules.select.output.manifest,
                passages=rules.select.output.passages,
            )
        ),
    output:
        database="results/index.sqlite",
    log:
        "logs/index.log",
    priority: 1  # Before a pause ends the build.
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        **build.job("index"),
    message:
        "index: make the passages searchable\n{params.why}"
    shell:
        "{params.job} shelftune.search"
        " --relevant {input.relevant:q} --index {output.database:q} --log {log:q}"
