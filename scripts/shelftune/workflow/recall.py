"""What runs like the planned one were measured to learn. docs/results.md has the methods."""

import math

import numpy as np

BASE_RECALL = 23
CURVE = {4: 38, 12: 58, 36: 70, 72: 79}
"""The percentage of outside questions that SmolLM3-3B got right, at each `study.ratio`."""
DOUBLING = "Recall rose about 8 points with each doubling of the training tokens"
SMALLER_BASE = (
    "A dense base of 3B to 4B, such as `smollm3-3b`, buys a higher ratio than a larger one in the "
    "same night"
)


def measured_recall(ratio: float, answers: str) -> str:
    """A sentence on what training at this ratio has added. `answers` is the kind of teacher."""
    if answers == "extractive":
        return (
            "With a teacher this small, models of 135M and 1.7B learned to answer 41 to 48% of "
            "outside questions on one article. With search they answer more."
        )
    known = min(max(ratio, min(CURVE)), max(CURVE))
    recall = np.interp(math.log(known), np.log(list(CURVE)), list(CURVE.values()))
    return (
        f"At a ratio of {known:.0f}, a prototype took SmolLM3-3B from {BASE_RECALL}% to about "
        f"{recall:.0f}% of outside questions on Wikipedia articles. {DOUBLING}."
    )
