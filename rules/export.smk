# The base and adapter/ -> base.gguf, lora.gguf, lora.patched.gguf.


rule base_gguf:
    input:
        base=rules.base.output.record,
    output:
        gguf="results/base.gguf",
    log:
        "logs/base_gguf.log",
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("base_gguf"),
    message:
        "base_gguf: convert the base"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.export.base_gguf'
        " --base {input.base:q} --output {output.gguf:q} --log {log:q}"


rule lora_gguf:
    input:
        base=rules.base.output.record,
        adapter=rules.train.output.adapter,
    output:
        gguf="results/lora.gguf",
    log:
        "logs/lora_gguf.log",
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("lora"),
    message:
        "lora_gguf: convert the adapter"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.export.lora_gguf'
        " --base {input.base:q} --adapter {input.adapter:q} --output {output.gguf:q}"
        " --log {log:q}"


rule patch_lora:
    input:
        base=rules.base_gguf.output.gguf,
        lora=rules.lora_gguf.output.gguf,
    output:
        gguf="results/lora.patched.gguf",
    log:
        "logs/patch_lora.log",
    conda:
        "../envs/python.yaml"
    params:
        fingerprint=build.fingerprint("lora"),
    message:
        "patch_lora: match the adapter to base.gguf"
    shell:
        '"$SHELFTUNE_PYTHON" -P -m shelftune.export.patch_lora'
        " --base {input.base:q} --lora {input.lora:q} --output {output.gguf:q} --log {log:q}"
