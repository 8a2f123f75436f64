from shelftune.evaluate.run import evaluate
from shelftune.runtime.stage import run_stage

if __name__ == "__main__":
    run_stage(evaluate)
