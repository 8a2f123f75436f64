"""The library -> one copy of each book -> the relevant passages -> dataset.jsonl.

Books are no rule's input: their times mean nothing, and a name may hold braces.
"""


rule extract:
    output:
        manifest="results/manifest.json",
        rejected="results/rejected.json",
        text=directory("results/text"),
        corpus="results/corpus.txt",
    log:
        "logs/extract.log",
    threads: workflow.cores
    params:
        recipe=lambda _: build.recipe("extract"),
    shell:
        "{PYTHON} -m shelftune.extract --library {build.library:q} --workers {threads}"
        " --manifest {output.manifest:q} --rejected {output.rejected:q} --text {output.text:q}"
        " --corpus {output.corpus:q} --log {log:q}"


rule select:
    input:
        books=rules.extract.output.manifest,
        text=rules.extract.output.text,
    output:
        manifest="results/relevant/manifest.json",
        text=directory("results/relevant/text"),
        report="results/relevant/report.csv",
        corpus="results/relevant/corpus.txt",
    log:
        "logs/select.log",
    threads: workflow.cores
    params:
        recipe=lambda _: build.recipe("select"),
    shell:
        "{PYTHON} -m shelftune.select --books {input.books:q} --workers {threads}"
        " --manifest {output.manifest:q} --text {output.text:q} --report {output.report:q}"
        " --corpus {output.corpus:q} --log {log:q}"


checkpoint dataset:
    input:
        relevant=rules.select.output.manifest,
        text=rules.select.output.text,
    output:
        rows="results/dataset.jsonl",
        stats="results/dataset.stats.json",
    log:
        "logs/dataset.log",
    params:
        recipe=lambda _: build.recipe("dataset"),
    shell:
        "{PYTHON} -m shelftune.dataset --relevant {input.relevant:q} --rows {output.rows:q}"
        " --stats {output.stats:q} --log {log:q}"
