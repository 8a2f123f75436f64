"""The base and adapter/ -> base.gguf, lora.gguf, lora.patched.gguf -> merged.gguf.

A rule after the dataset takes it as an input, read or not. That is what makes Snakemake look at
the rule again, and drop it, when the dataset comes out the same.
"""


rule base_gguf:
    input:
        base=rules.base.output.record,
    output:
        gguf="results/base.gguf",
    log:
        "logs/base_gguf.log",
    params:
        recipe=build.recipe("base_gguf"),
    conda:
        "../envs/python.yaml"
    message:
        "base_gguf: convert the base"
    shell:
        "{PYTHON} -m shelftune.export.base_gguf"
        " --base {input.base:q} --output {output.gguf:q} --log {log:q}"


rule lora_gguf:
    input:
        dataset=rules.dataset.output.rows,
        base=rules.base.output.record,
        adapter=rules.train.output.adapter,
    output:
        gguf="results/lora.gguf",
    log:
        "logs/lora_gguf.log",
    params:
        recipe=build.recipe("lora"),
    conda:
        "../envs/python.yaml"
    message:
        "lora_gguf: convert the adapter"
    shell:
        "{PYTHON} -m shelftune.export.lora_gguf"
        " --base {input.base:q} --adapter {input.adapter:q} --output {output.gguf:q}"
        " --log {log:q}"


rule patch_lora:
    input:
        dataset=rules.dataset.output.rows,
        base=rules.base_gguf.output.gguf,
        lora=rules.lora_gguf.output.gguf,
    output:
        gguf="results/lora.patched.gguf",
    log:
        "logs/patch_lora.log",
    params:
        recipe=build.recipe("lora"),
    conda:
        "../envs/python.yaml"
    message:
        "patch_lora: match the adapter to base.gguf"
    shell:
        "{PYTHON} -m shelftune.export.patch_lora"
        " --base {input.base:q} --lora {input.lora:q} --output {output.gguf:q} --log {log:q}"


rule merge:
    input:
        dataset=rules.dataset.output.rows,
        base=rules.base_gguf.output.gguf,
        lora=rules.patch_lora.output.gguf,
    output:
        gguf="results/merged.gguf",
    log:
        "logs/merge.log",
    threads: workflow.cores
    params:
        recipe=build.recipe("merge"),
    conda:
        "../envs/python.yaml"
    message:
        "merge: merge the adapter into the base"
    shell:
        "{PYTHON} -m shelftune.export.merge"
        " --base {input.base:q} --lora {input.lora:q} --output {output.gguf:q} --log {log:q}"
