"""Whether the numbers of a statement are in its passage, or follow from those that are."""

import math
import re
from collections.abc import Iterator
from itertools import permutations

from shelftune.study.words import numbers

_FIGURE = r"\d+(?:[.,]\d+)*"
_AMOUNT = rf"[$€£]?{_FIGURE}%?(?: [a-z]{{2,}})?"
_EQUATION = re.compile(rf"({_AMOUNT}(?: ?[-+−×x*/÷] ?{_AMOUNT})+) ?= ?[$€£]?({_FIGURE})")
_TERM = re.compile(rf"([-+−×x*/÷]?) ?[$€£]?({_FIGURE})(%?)(?: [a-z]{{2,}})?")


def _value(figure: str) -> float:
    """A comma is a decimal point, unless three digits follow it."""
    whole, *rest = re.split("[.,]", re.sub(r",(?=\d{3}(?!\d))", "", figure))
    return float(f"{whole}.{rest[0]}" if len(rest) == 1 else "".join([whole, *rest]))


def values(text: str) -> set[float]:
    """The numbers in a text, in any script's digits or as small English words."""
    spelt = numbers(re.sub(_FIGURE, " ", text))
    return set(map(_value, [*re.findall(_FIGURE, text), *filter(str.isdecimal, spelt)]))


def _is_near(stated: float, exact: float) -> bool:
    """A result may be rounded to the places that it is stated with."""
    places = len(f"{stated:f}".rstrip("0").partition(".")[2])
    return abs(stated - abs(exact)) <= min(0.5 / 10**places, abs(exact) / 50) + 1e-9


def _evaluate(expression: str) -> float:
    terms: list[float] = []
    for sign, figure, percent in _TERM.findall(expression):
        value = _value(figure) / (100 if percent else 1)
        if sign in ("", "+", "-", "−"):
            terms.append(value if sign in ("", "+") else -value)
        else:
            terms[-1] *= value if sign in "×x*" else 1 / value if value else math.nan
    return sum(terms)


def _results(given: set[float], known: set[float]) -> Iterator[float]:
    """What one step makes of all the given numbers, perhaps with one more from the passage."""
    for extra in (None, *known - given):
        operands = [*given] if extra is None else [*given, extra]
        yield from (math.prod(operands), sum(operands))
        if len(operands) == 2:
            for first, second in permutations(operands):
                yield from (first - second, first * second / 100, first / (second or math.nan))


def fault_in_numbers(question: str, text: str, known: set[float]) -> str | None:
    """`known` has the passage's numbers. A worked example may bring its own in the question."""
    asked, said = values(question), values(text)
    worked = set[float]()
    for found in _EQUATION.finditer(text):
        if text[: found.start()].rstrip().endswith(tuple("-+−×*/÷^)")):
            continue  # It is only the end of a longer expression.
        result, exact = _value(found[2]), _evaluate(found[1])
        if not (_is_near(result, exact) or _is_near(result / 100, exact)):
            return "wrong arithmetic"
        if values(found[1]) <= known | asked | worked:
            worked.add(result)
    new = said - known - asked - worked
    if not new and asked <= known:
        return None
    if given := asked or said & known:
        # With a single number given, some number of the passage would fit by chance.
        results = list(_results(given, known if asked - known or len(asked) > 1 else set()))
        worked |= {n for n in said - given if any(_is_near(n, result) for result in results)}
    if worked and new <= worked:
        return None
    return "wrong arithmetic" if new and len(asked) > 1 else "number not in the passage"
