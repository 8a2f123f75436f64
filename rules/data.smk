# The library -> one copy of each book -> the relevant passages -> dataset.jsonl.
#
# Books are no rule's input: their times mean nothing, and a name may hold braces.


checkpoint extract:
    input:
        unpack(build.stage("extract")),
    output:
        manifest="results/manifest.json",
        rejected="results/rejected.json",
        text=directory("results/text"),
        corpus="results/corpus.txt",
    log:
        "logs/extract.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        **build.job("extract"),
    message:
        "extract: read the books, and keep one copy of each\n{params.why}"
    shell:
        "{params.job} shelftune.extract --workers {threads}"
        " --manifest {output.manifest:q} --rejected {output.rejected:q} --text {output.text:q}"
        " --corpus {output.corpus:q} --log {log:q}"


checkpoint select:
    input:
        unpack(
            build.stage(
                "select", books=rules.extract.output.manifest, text=rules.extract.output.text
            )
        ),
    output:
        manifest="results/relevant/manifest.json",
        text=directory("results/relevant/text"),
        passages=directory("results/relevant/passages"),
        report="results/relevant/report.csv",
        corpus="results/relevant/corpus.txt",
    log:
        "logs/select.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        **build.job("select"),
    message:
        "select: drop front matter, back matter and what is off the topic\n{params.why}"
    shell:
        "{params.job} shelftune.select --books {input.books:q}"
        " --manifest {output.manifest:q} --text {output.text:q} --report {output.report:q}"
        " --corpus {output.corpus:q} --log {log:q}"


checkpoint dataset:
    input:
        unpack(
            build.stage(
                "dataset",
                relevant=rules.select.output.manifest,
                text=rules.select.output.text,
                passages=rules.select.output.passages,
            )
        ),
    output:
        rows="results/dataset.jsonl",
        books="results/dataset.books.jsonl",
        stats="results/dataset.stats.json",
    log:
        "logs/dataset.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("dataset"),
    message:
        "dataset: cut the passages into rows\n{params.why}"
    shell:
        "{params.job} shelftune.dataset --relevant {input.relevant:q} --rows {output.rows:q}"
        " --stats {output.stats:q} --log {log:q}"


checkpoint review:
    input:
        unpack(build.stage("review", dataset=rules.dataset.output.rows)),
    output:
        cleared=".shelftune/cleared",
    log:
        "logs/review.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("review"),
    message:
        "review: go on, unless the dataset awaits your approval\n{params.why}"
    shell:
        "{params.job} shelftune.workflow.review --rows {input.dataset:q} --cleared {output.cleared:q}"
        " --log {log:q}"


rule approve:
    input:
        rows=rules.dataset.output.rows,
    log:
        "logs/approve.log",
    conda:
        "../envs/python.yaml"
    params:
        python=build.python,
    message:
        "approve: accept this dataset for training"
    shell:
        "{params.python} shelftune.dataset.review --rows {input.rows:q} --log {log:q}"
