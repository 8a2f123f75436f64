from shelftune.dataset.run import dataset
from shelftune.runtime.stage import run_stage

if __name__ == "__main__":
    run_stage(dataset)
