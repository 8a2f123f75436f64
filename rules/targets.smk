# Each result under its bare name: `snakemake merged.gguf`.

for result in build.results():

    rule:
        name:
            result.removeprefix("results/")
        input:
            str(result),
