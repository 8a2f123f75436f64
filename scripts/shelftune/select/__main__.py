from shelftune.runtime.stage import run_stage
from shelftune.select.run import select

if __name__ == "__main__":
    run_stage(select)
