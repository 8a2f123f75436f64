# The library -> one copy of each book -> the relevant passages -> dataset.jsonl.
#
# Books are no rule's input: their times mean nothing, and a name may hold braces.

MAYBE = (
    ". Training and all after it are only a maybe: they are skipped if the dataset comes out"
    " the same. `shelftune run dataset.jsonl` settles it."
)


rule extract:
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
        fingerprint=build.fingerprint("extract"),
    message:
        "extract: read the books, and keep one copy of each"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.extract --library "$SHELFTUNE_LIBRARY" --workers {threads}'
        " --manifest {output.manifest:q} --rejected {output.rejected:q} --text {output.text:q}"
        " --corpus {output.corpus:q} --fingerprint {params.fingerprint[books]} --log {log:q}"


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
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        fingerprint=build.fingerprint("select"),
    message:
        "select: drop front matter, back matter and what is off the topic"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.select --books {input.books:q} --workers {threads}'
        " --manifest {output.manifest:q} --text {output.text:q} --report {output.report:q}"
        " --corpus {output.corpus:q} --log {log:q}"


checkpoint dataset:
    input:
        relevant=rules.select.output.manifest,
        text=rules.select.output.text,
        passages=rules.select.output.passages,
    output:
        rows="results/dataset.jsonl",
        books="results/dataset.books.jsonl",
        stats="results/dataset.stats.json",
    log:
        "logs/dataset.log",
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("dataset"),
    message:
        "dataset: cut the passages into rows" + (MAYBE if build.dry_run else "")
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.dataset --relevant {input.relevant:q} --rows {output.rows:q}'
        " --stats {output.stats:q} --log {log:q}"


rule review:
    input:
        rows=rules.dataset.output.rows,
    output:
        cleared=touch(".shelftune/cleared"),
    log:
        "logs/review.log",
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("review"),
    message:
        "review: go on, unless the dataset awaits your approval"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.workflow.review --rows {input.rows:q} --log {log:q}'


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
        '"$SHELFTUNE_PYTHON" -P -m shelftune.dataset.review --rows {input.rows:q} --log {log:q}'
