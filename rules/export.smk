# The base and adapter/ -> base.gguf, lora.gguf, lora.patched.gguf.


checkpoint base_gguf:
    input:
        unpack(build.stage("base_gguf", base=rules.base.output.record)),
    output:
        gguf="results/base.gguf",
    log:
        "logs/base_gguf.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("base_gguf"),
    message:
        "base_gguf: convert the base\n{params.why}"
    shell:
        "{params.job} shelftune.export.base_gguf"
        " --base {input.base:q} --output {output.gguf:q} --log {log:q}"


checkpoint lora_gguf:
    input:
        unpack(
            build.stage(
                "lora_gguf",
                fingerprint="lora",
                base=rules.base.output.record,
                adapter=rules.train.output.adapter,
            )
        ),
    output:
        gguf="results/lora.gguf",
    log:
        "logs/lora_gguf.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("lora_gguf"),
    message:
        "lora_gguf: convert the adapter\n{params.why}"
    shell:
        "{params.job} shelftune.export.lora_gguf"
        " --base {input.base:q} --adapter {input.adapter:q} --output {output.gguf:q}"
        " --log {log:q}"


checkpoint patch_lora:
    input:
        unpack(
            build.stage(
                "patch_lora",
                fingerprint="lora",
                base=rules.base_gguf.output.gguf,
                lora=rules.lora_gguf.output.gguf,
            )
        ),
    output:
        gguf="results/lora.patched.gguf",
    log:
        "logs/patch_lora.log",
    conda:
        "../envs/python.yaml"
    params:
        **build.job("patch_lora"),
    message:
        "patch_lora: match the adapter to base.gguf\n{params.why}"
    shell:
        "{params.job} shelftune.export.patch_lora"
        " --base {input.base:q} --lora {input.lora:q} --output {output.gguf:q} --log {log:q}"
