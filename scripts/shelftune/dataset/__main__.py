from shelftune.dataset.run import dataset
from shelftune.stage import run_stage

if __name__ == "__main__":
    run_stage(dataset)
