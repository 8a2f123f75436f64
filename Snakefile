# Books in, a verified Ollama model out. docs/workflow.md says what rebuilds when.

from snakemake.utils import min_version

from shelftune.workflow.build import Build

min_version("9.20")

build = Build(workflow, config, rules, checkpoints)


include: "rules/data.smk"
include: "rules/search.smk"
include: "rules/train.smk"
include: "rules/export.smk"
include: "rules/trial.smk"
include: "rules/box.smk" if build.on_box else "rules/publish.smk"
include: "rules/evaluate.smk"
include: "rules/targets.smk"


rule all:
    default_target: True
    input:
        build.everything,


build.keep_light_rules_local()


onstart:
    build.start()


onsuccess:
    build.succeed()


onerror:
    build.fail()
