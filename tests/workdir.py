"""A working folder, driven through real Snakemake as a user drives it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from shelftune.folders import BUNDLE

SNAKEMAKE = Path(sys.executable).with_name("snakemake")
SHELFTUNE = SNAKEMAKE.with_name("shelftune")


def options_book(seed):
    return "\n\n".join(
        f"Lesson {n}: a trader of the {seed} school sells {n + 2} put options at a strike price of "
        f"{n * 7 + 30} and keeps the premium. If implied volatility falls by {n + 1} points before "
        f"expiration, the {seed} spread gains {n * 13} dollars from vega and {n + 4} from theta."
        for n in range(12)
    )


@dataclass
class Installed:
    """Another copy of shelftune: an earlier release, or one to edit as an upgrade would."""

    path: Path

    @classmethod
    def copied(cls, path):
        for name in ("scripts", "rules", "presets", "profiles", "envs", "examples"):
            shutil.copytree(BUNDLE / name, path / name)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(BUNDLE / name, path)
        return cls(path)

    def file(self, name):
        return self.path / "scripts/shelftune" / name

    def edit(self, name, old, new):
        text = self.file(name).read_text()
        assert old in text, f"{name} has no {old!r}"
        self.file(name).write_text(text.replace(old, new, 1))

    def append(self, name, text):
        self.file(name).write_text(self.file(name).read_text() + text)

    def on(self, work):
        """That working folder, as this copy builds it."""
        path = os.pathsep.join([str(self.path / "scripts"), os.environ["PYTHONPATH"]])
        environment = work.environment | {"PYTHONPATH": path}
        return replace(work, environment=environment, snakefile=self.path / "Snakefile")


@dataclass
class Outcome:
    code: int
    output: str

    @property
    def ran(self):
        """The stages that finished. Targets only gather files, and are left out."""
        rules = set(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", self.output))
        return rules - {"all", "adapter"}

    @property
    def planned(self):
        return set(re.findall(r"^Job \d+: (\w+):", self.output, re.MULTILINE))


@dataclass
class Workdir:
    path: Path
    environment: dict[str, str]
    cores: str = "1"
    snakefile: Path = BUNDLE / "Snakefile"
    program: Path = SHELFTUNE
    wrapper: tuple[str, ...] = ()

    @property
    def results(self):
        return self.path / "results"

    @property
    def books(self):
        return self.path / "eBooks"

    def read(self, name):
        return json.loads((self.results / name).read_text("utf-8"))

    def configure(self, **keys):
        """Change config.yaml. A section's keys are added to those that it has."""
        file = self.path / "config.yaml"
        config = yaml.safe_load(file.read_text()) if file.exists() else {}
        for key, value in keys.items():
            both = isinstance(value, dict) and isinstance(config.get(key), dict)
            config[key] = config[key] | value if both else value
        self.path.mkdir(exist_ok=True)
        file.write_text(yaml.safe_dump(config))

    def start(self, *arguments):
        command = [SNAKEMAKE, "-s", self.snakefile, "-c", self.cores, "-d", self.path]
        return subprocess.Popen(
            [*self.wrapper, *command, *arguments],
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell's background job, which the tests may be, is deaf to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments, succeeds=True):
        with self.start(*arguments) as process:
            outcome = Outcome(0, process.communicate()[0])
        outcome.code = process.returncode
        assert (outcome.code == 0) == succeeds, outcome.output
        assert "Traceback" not in outcome.output, outcome.output
        return outcome

    def kill_at(self, sign, *arguments, after=0):
        """Kill the build and its stages at a line that matches, `after` so many others that do.

        Returns that line, or nothing if the build ended well before it.
        """
        said = []
        with self.start(*arguments) as process:
            for line in process.stdout:
                said.append(line)
                if re.search(sign, line) and (after := after - 1) < 0:
                    os.killpg(process.pid, signal.SIGKILL)
                    return line
        assert process.returncode == 0, "".join(said)
        return ""

    def shelftune(self, *arguments, typed="", succeeds=True):
        done = subprocess.run(
            [self.program, *arguments],
            cwd=self.path,
            env=os.environ | self.environment,
            input=typed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (done.returncode == 0) == succeeds and "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def type(self, command):
        """Run a command that a build suggested, in a shell that stands where the build did."""
        done = subprocess.run(
            command, shell=True, env=os.environ | self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def copy(self, path):
        """As if the folder had been moved there, so that the copy owns the model too."""
        shutil.copytree(self.path, path, symlinks=True)
        if (record := path / ".shelftune/folder.json").exists():
            record.write_text(json.dumps(json.loads(record.read_text()) | {"path": str(path)}))
        return Workdir(path, dict(self.environment))
