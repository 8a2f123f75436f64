# The published model -> eval.json -> report.html. The selected passages -> review.html.

EVALUATE_MODULE = "remote.on_box evaluate" if build.on_box else "evaluate"


rule evaluate:
    input:
        dataset=rules.dataset.output.rows,
        study=rules.study.output.rows,
        held_out=rules.study.output.questions,
        base=BASE_GGUF,
        adapter=rules.train.output.adapter,
        record=rules.base.output.record,
        marker=rules.publish.output.marker,
        database=rules.index.output.database,
    output:
        scores="results/eval.json",
    log:
        "logs/evaluate.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        fingerprint=build.fingerprint("evaluate"),
    message:
        "evaluate: measure the tuned model against its base, as Ollama serves them"
    shell:
        f'"$SHELFTUNE_PYTHON" -P -m shelftune.{EVALUATE_MODULE}'
        " --dataset {input.dataset:q} --study {input.study:q} --held-out {input.held_out:q}"
        " --base {input.base:q} --adapter {input.adapter:q} --marker {input.marker:q}"
        " --record {input.record:q} --index {input.database:q} --output {output.scores:q}"
        " --log {log:q}"


rule report:
    input:
        dataset=rules.dataset.output.rows,
        dataset_stats=rules.dataset.output.stats,
        books=rules.extract.output.manifest,
        relevant=rules.select.output.manifest,
        study_stats=rules.study.output.stats,
        adapter=rules.train.output.adapter,
        gguf=MERGED_GGUF,
        checks=rules.publish.output.report,
        scores=rules.evaluate.output.scores,
    output:
        page="results/report.html",
    log:
        "logs/report.log",
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("report"),
    message:
        "report: put the evidence on one page"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.report'
        " --books {input.books:q} --relevant {input.relevant:q} --dataset {input.dataset:q}"
        " --dataset-stats {input.dataset_stats:q} --study-stats {input.study_stats:q}"
        " --adapter {input.adapter:q} --gguf {input.gguf:q} --checks {input.checks:q}"
        " --scores {input.scores:q} --logs logs --output {output.page:q} --log {log:q}"


rule review_page:
    input:
        books=rules.extract.output.manifest,
        relevant=rules.select.output.manifest,
    output:
        page="results/review.html",
    log:
        "logs/review_page.log",
    priority: 1  # Before a pause for review ends the build.
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("review_page"),
    message:
        "review_page: show which passages were kept and dropped"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.report.review'
        " --books {input.books:q} --relevant {input.relevant:q} --output {output.page:q}"
        " --log {log:q}"
