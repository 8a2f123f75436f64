"""The published model and base.gguf -> eval.json -> report.html. The data stages -> review.html."""


rule evaluate:
    input:
        dataset=rules.dataset.output.rows,
        study=rules.study.output.rows,
        held_out=rules.study.output.questions,
        base=rules.base_gguf.output.gguf,
        adapter=rules.train.output.adapter,
        marker=rules.publish.output.marker,
    output:
        scores="results/eval.json",
    log:
        "logs/evaluate.log",
    threads: workflow.cores
    params:
        recipe=build.recipe("evaluate"),
    conda:
        "../envs/python.yaml"
    message:
        "evaluate: measure the tuned model against its base, as Ollama serves them"
    shell:
        "{PYTHON} -m shelftune.evaluate"
        " --dataset {input.dataset:q} --study {input.study:q} --held-out {input.held_out:q}"
        " --base {input.base:q} --adapter {input.adapter:q} --marker {input.marker:q}"
        " --output {output.scores:q} --log {log:q}"
