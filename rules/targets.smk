# Each result under its bare name: `snakemake merged.gguf`.

RESULTS = sorted(path for stage in build.rules() for path in stage.output if "results/" in path)


for result in RESULTS:

    rule:
        name:
            result.removeprefix("results/")
        input:
            str(result),
