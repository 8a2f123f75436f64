"""The packages that a GPU box has."""

from contextlib import suppress
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from shelftune.folders import BUNDLE


def worker_packages():
    """Those in envs/worker.txt, and all that they require, by name."""
    lines = (BUNDLE / "envs/worker.txt").read_text().splitlines()
    waiting, found, seen = [Requirement(line) for line in lines if line[0].isalpha()], {}, set()
    while waiting:
        wanted = waiting.pop()
        name, extras = canonicalize_name(wanted.name), ("", *sorted(wanted.extras))
        if (name, extras) in seen:
            continue
        seen.add((name, extras))
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.distribution(name)
            for needed in map(Requirement, found[name].requires or ()):
                if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in extras):
                    waiting.append(needed)
    return found
