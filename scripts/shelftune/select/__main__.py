from shelftune.select.run import select
from shelftune.stage import run_stage

if __name__ == "__main__":
    run_stage(select)
