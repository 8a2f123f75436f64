from shelftune.workflow.build import Build

build = Build(config)
PYTHON = build.python


include: "rules/data.smk"


for result in ["manifest.json", "relevant/manifest.json", "relevant/report.csv", "dataset.jsonl"]:

    rule:
        name:
            result
        input:
            f"results/{result}",
