"""Simulate how often `keeps_skills` fails a model that has really lost so many points.

    python benchmarks/keeps_skills.py

Training also changes answers at random. `churn` is the share of questions that the new model gains
that way. It loses as many again, plus its true loss.
"""

from random import Random

from shelftune.publish.cases import call_cases
from shelftune.publish.skills import FIRST_QUESTIONS, PairedScore
from shelftune.train.rehearsal.held_out import general_questions

RUNS = 10_000
LOSSES = (0, 5, 10, 15, 20, 30)


def failure_rate(skill: str, churn: float, points: int, runs: int = RUNS) -> float:
    count = len(general_questions() if skill == "general" else call_cases())
    random, lost = Random(0), churn + points / 100
    failures = 0
    for _ in range(runs):
        draws = [random.random() for _ in range(count)]
        new = [draw >= lost for draw in draws]
        other = [draw < 1 - churn for draw in draws]
        first = PairedScore.of(new[:FIRST_QUESTIONS], other[:FIRST_QUESTIONS])
        if skill != "general" or not first.is_clearly_within_aim:
            failures += PairedScore.of(new, other).is_worse
    return failures / runs


if __name__ == "__main__":
    print("| Skill | Churn |", " | ".join(map(str, LOSSES)), "|")
    for skill in ("general", "tools"):
        for churn in (0.01, 0.125):
            rates = (f"{failure_rate(skill, churn, points):.1%}" for points in LOSSES)
            print(f"| {skill} | {churn:.1%} |", " | ".join(rates), "|")
