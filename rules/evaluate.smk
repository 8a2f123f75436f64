# The published model -> eval.json -> report.html. The selected passages -> review.html.

EVALUATE_MODULE = "workflow.remote.on_box evaluate" if build.on_box else "evaluate"


checkpoint evaluate:
    input:
        unpack(
            build.stage(
                "evaluate",
                dataset=rules.dataset.output.rows,
                study=rules.study.output.rows,
                held_out=rules.study.output.questions,
                base=BASE_GGUF,
                adapter=rules.train.output.adapter,
                record=rules.base.output.record,
                marker=rules.publish.output.marker,
                database=rules.index.output.database,
            )
        ),
    output:
        scores="results/eval.json",
    log:
        "logs/evaluate.log",
    conda:
        "../envs/python.yaml"
    threads: workflow.cores
    params:
        **build.job("evaluate"),
    message:
        "evaluate: measure the tuned model against its base, as Ollama serves them\n{params.why}"
    shell:
        f"{{params.job}} shelftune.{EVALUATE_MODULE}"
        " --dataset {input.dataset:q} --study {input.study:q} --held-out {input.held_out:q}"
        " --base {input.base:q} --adapter {input.adapter:q} --marker {input.marker:q}"
        " --record {input.record:q} --index {input.database:q} --output {output.scores:q}"
        " --log {log:q}"


checkpoint report:
    input:
        unpack(
            build.stage(
                "report",
                dataset=rules.dataset.output.rows,
                dataset_stats=rules.dataset.output.stats,
                books=rules.extract.output.manifest,
                relevant=rules.select.output.manifest,
                study_stats=rules.study.output.stats,
                adapter=rules.train.output.adapter,
                gguf=MERGED_GGUF,
                checks=rules.publish.output.report,
                scores=rules.evaluate.output.scores,
            )
        ),
    output:
        page="results/report.html",
    log:
        "logs/report.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("report"),
    message:
        "report: put the evidence on one page\n{params.why}"
    shell:
        "{params.job} shelftune.report"
        " --books {input.books:q} --relevant {input.relevant:q} --dataset {input.dataset:q}"
        " --dataset-stats {input.dataset_stats:q} --study-stats {input.study_stats:q}"
        " --adapter {input.adapter:q} --gguf {input.gguf:q} --checks {input.checks:q}"
        " --scores {input.scores:q} --logs logs --output {output.page:q} --log {log:q}"


checkpoint review_page:
    input:
        unpack(
            build.stage(
                "review_page",
                books=rules.extract.output.manifest,
                relevant=rules.select.output.manifest,
            )
        ),
    output:
        page="results/review.html",
    log:
        "logs/review_page.log",
    priority: 1  # Before a pause for review ends the build.
    conda:
        "../envs/python.yaml"
    params:
        **build.job("review_page"),
    message:
        "review_page: show which passages were kept and dropped\n{params.why}"
    shell:
        "{params.job} shelftune.report.review"
        " --books {input.books:q} --relevant {input.relevant:q} --output {output.page:q}"
        " --log {log:q}"
