"""Which GPU the box has for training, asked without installing or sending anything."""

import json
import shlex
from pathlib import Path

from shelftune import driver
from shelftune.config.remote import Ssh
from shelftune.remote.job import own_environment
from shelftune.remote.link import Link


def usable_gpu_on_box(settings: Ssh) -> dict[str, str]:
    """As the Python that trains there sees it. Until that is set up, as the driver does."""
    link = Link(settings)
    if settings.python:
        choice = f"set -- {shlex.quote(settings.python)} -P"
    else:
        own = shlex.quote(str(link.absolute(settings.folder) / own_environment(settings)))
        choice = f"set -- python3 -IS; [ ! -e {own}/complete ] || set -- {own}/bin/python -P"
    source = shlex.quote(Path(driver.__file__).read_text("utf-8"))
    return dict(json.loads(link.run(f'{choice}\n"$@" -c {source} gpu')))
