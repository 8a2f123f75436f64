"""The library -> one copy of each book -> the relevant passages -> dataset.jsonl.

Books are no rule's input: their times mean nothing, and a name may hold braces.
"""

LIBRARY = build.library.absolute()
MAYBE = (
    ". Training and all after it are only a maybe: they are skipped if the dataset comes out"
    " the same. `snakemake dataset.jsonl` settles it."
)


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
        recipe=build.recipe("extract"),
    conda:
        "../envs/python.yaml"
    message:
        "extract: read the books, and keep one copy of each"
    shell:
        "{PYTHON} -m shelftune.extract --library {LIBRARY:q} --workers {threads}"
        " --manifest {output.manifest:q} --rejected {output.rejected:q} --text {output.text:q}"
        " --corpus {output.corpus:q} --log {log:q}"


rule select:
    input:
        books=rules.extract.output.manifest,
        text=rules.extract.output.text,
    output:
        manifest="results/relevant/manifest.json",
        text=directory("results/relevant/text"),
        passages=directory("results/relevant/passages"),
        report="results/relevant/report.csv",
        corpus="results/relevant/corpus.txt",
    log:
        "logs/select.log",
    threads: workflow.cores
    params:
        recipe=build.recipe("select"),
    conda:
        "../envs/python.yaml"
    message:
        "select: drop front matter, back matter and what is off the topic"
    shell:
        "{PYTHON} -m shelftune.select --books {input.books:q} --workers {threads}"
        " --manifest {output.manifest:q} --text {output.text:q} --report {output.report:q}"
        " --corpus {output.corpus:q} --log {log:q}"


checkpoint dataset:
    input:
        relevant=rules.select.output.manifest,
        text=rules.select.output.text,
        passages=rules.select.output.passages,
    output:
        rows="results/dataset.jsonl",
        stats="results/dataset.stats.json",
    log:
        "logs/dataset.log",
    params:
        recipe=build.recipe("dataset"),
    conda:
        "../envs/python.yaml"
    message:
        "dataset: cut the passages into rows" + (MAYBE if build.dry_run else "")
    shell:
        "{PYTHON} -m shelftune.dataset --relevant {input.relevant:q} --rows {output.rows:q}"
        " --stats {output.stats:q} --log {log:q}"


rule review:
    input:
        rows=rules.dataset.output.rows,
    output:
        cleared=touch(".shelftune/cleared"),
    log:
        "logs/review.log",
    params:
        pending=lambda _: build.review_pending(rules.dataset.output.rows),
    conda:
        "../envs/python.yaml"
    message:
        "review: go on, unless the dataset awaits your approval"
    shell:
        "{PYTHON} -m shelftune.workflow.review --rows {input.rows:q} --log {log:q}"


rule approve:
    input:
        rows=rules.dataset.output.rows,
    log:
        "logs/approve.log",
    conda:
        "../envs/python.yaml"
    message:
        "approve: accept this dataset for training"
    shell:
        "{PYTHON} -m shelftune.dataset.review --rows {input.rows:q} --log {log:q}"
