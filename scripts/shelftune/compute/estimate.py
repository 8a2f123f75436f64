"""The one estimate of how long study and training take, and the guard against days on a CPU.

Until a trial has run, the rates come from a rough formula. Afterwards they are the trial's.
"""

import platform
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from shelftune.compute.hardware.gpus import GpuSpec, find_gpu
from shelftune.compute.hardware.memory import as_stored, plan_memory
from shelftune.compute.hardware.size import Size
from shelftune.compute.hardware.workload import Workload
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.models.checkpoint import Checkpoint
from shelftune.ollama.address import without_password
from shelftune.runtime.files import read_cached, write_json
from shelftune.runtime.progress import duration

if TYPE_CHECKING:
    from shelftune.compute.device import Device

CPU_LIMIT_SECONDS = 6000
TRIAL_RATES = STORE / "trial-rates.json"
"""The trial leaves its figures here too, because an SSH box has no results/."""
MEASURED_FLOPS = STORE / "flops.json"

EFFICIENCY = {"float32": 0.5, "half": 0.3}
"""The share of a bare matrix product's speed, or of a GPU's bandwidth, that a model reaches."""
FLOPS_PER_BYTE = 100
"""A typical ratio of arithmetic to bandwidth, for a GPU that is not in gpus.yaml."""
MXFP4_SLOWDOWN = 2.3
"""Our kernel took 1.7 to 2.9 times as long as cuBLAS on the same product."""
LAYER_SECONDS = 0.0015
"""However fast the GPU is, a step's many small kernels take this long for each layer."""
BATCH_ROW_TOKENS = 100
START_SECONDS = 15
"""A stage takes about this long to import torch and load even the smallest model."""


class Estimate(NamedTuple):
    """In seconds."""

    study: float
    training: float


@dataclass(frozen=True)
class Rates:
    """Seconds for one token of each count in a Workload."""

    read: float
    generated: float
    trained: float
    scored: float
    answered: float
    studied: float = 0
    measured: bool = False

    def estimate(self, work: Workload, start: float = START_SECONDS) -> Estimate:
        study = work.read * self.read + work.generated * self.generated
        study += work.studied * self.studied
        training = work.trained * self.trained + work.scored * self.scored
        training += work.answered * self.answered
        return Estimate(study and start + study, start + training)

    @property
    def basis(self) -> str:
        if self.measured:
            return "The estimate uses the rates that the trial measured."
        return "The estimate is rough. A trial (`trial.enabled`) measures the real rates."


def _flops(device: "Device") -> float:
    """The folder keeps one figure, so that `plan` and every stage agree.

    A much faster measurement replaces it, since the machine was busy the first time.
    """
    known, key = read_cached(MEASURED_FLOPS) or {}, f"{platform.node()}: {device}"
    if (measured := device.flops()) > 1.25 * known.get(key, 0):
        write_json(MEASURED_FLOPS, known := known | {key: measured})
    return float(known[key])


def _gpu_spec(device: "Device") -> GpuSpec:
    """Many GPUs come in two sizes, so the driver's figure for memory overrules the table's."""
    name, memory = device.gpu.get_device_name(), device.gpu.mem_get_info()[1]
    if known := find_gpu(name):
        return replace(known, memory=memory)
    flops = _flops(device)
    return GpuSpec(name, memory, flops / FLOPS_PER_BYTE, flops)


def _passes(settings: Train, checkpointing: float) -> float:
    """What a trained token costs in forward passes, each of two operations an active weight."""
    return 2 + checkpointing + (settings.method == "full")


def _cpu_formula(flops: float, model: Checkpoint, settings: Train) -> Rates:
    forward = 2 * Size.of(model).active_parameters / flops
    trained = _passes(settings, settings.recompute is True) * forward
    return Rates(forward, 2 * forward, trained, forward, 2 * forward)


def _gpu_formula(gpu: GpuSpec, model: Checkpoint, settings: Train) -> Rates:
    size, memory = Size.of(model), plan_memory(model, settings, gpu.memory)
    forward = 2 * size.active_parameters / (gpu.flops * EFFICIENCY["half"])
    if size.packed_experts:  # cuBLAS alone comes near the published speed.
        forward += (MXFP4_SLOWDOWN - 1) * 2 * size.active_experts / gpu.flops
    least = size.layers * LAYER_SECONDS
    # A decoding step reads the weights and every row's KV cache.
    reading = memory.study_bytes / (gpu.bytes_per_second * EFFICIENCY["half"])
    generated = max(forward + reading / memory.study_rows, least / memory.study_rows)
    step_tokens = settings.batch_size * BATCH_ROW_TOKENS
    trained = max(_passes(settings, memory.checkpointing) * forward, least / step_tokens)
    return Rates(forward, generated, trained, forward, generated)


def _ran_on(device: str, machine: "Device | GpuSpec") -> bool:
    if isinstance(machine, GpuSpec):
        return find_gpu(device) == machine
    return device == (machine.gpu.get_device_name() if machine.gpu else machine.kind)


def _with_trial(rates: Rates, trial: dict[str, Any], teacher: str) -> Rates:
    is_of_teacher = trial["study"].get("teacher", teacher) == teacher
    if is_of_teacher and (speed := trial["study"]["tokens_per_second"]):
        rates = replace(rates, read=0, generated=0, studied=1 / speed)
    if speed := trial["train"]["tokens_per_second"]:  # This rate includes the KL passes.
        rates = replace(rates, trained=1 / speed, scored=0, measured=True)
    return rates


def rates_on(
    machine: "Device | GpuSpec",
    settings: Train,
    base: Checkpoint,
    teacher: Checkpoint,
    *,
    teacher_name: str = "base",
    any_trial: bool = False,
) -> Rates:
    """`machine` is the local device, or the published figures of a GPU that is elsewhere.

    A trial counts if it ran on this base and machine, and for study with this `study.teacher`.
    With `any_trial`, the machine is a guess.
    """
    gpus = settings.gpus
    if isinstance(machine, GpuSpec):
        formula = partial(_gpu_formula, machine)
    elif machine.gpu:
        formula = partial(_gpu_formula, _gpu_spec(machine))
    else:
        efficiency = EFFICIENCY["float32" if machine.dtype.itemsize == 4 else "half"]
        formula, gpus = partial(_cpu_formula, _flops(machine) * efficiency), 1
    rates = formula(base, settings)
    if teacher is not base:
        teaching = formula(teacher, as_stored(teacher))
        rates = replace(rates, read=teaching.read, generated=teaching.generated)
    trial = read_cached(Path("results/trial.json")) or read_cached(TRIAL_RATES)
    is_of_base = trial and trial["base"]["model"] == base.name
    if trial and is_of_base and (any_trial or _ran_on(trial["device"], machine)):
        rates = _with_trial(rates, trial, without_password(teacher_name))
    return replace(rates, trained=rates.trained / gpus, scored=rates.scored / gpus)


def guard_cpu(seconds: float, device: "Device", wanted: str) -> None:
    if wanted == "auto" and device.kind == "cpu" and seconds > CPU_LIMIT_SECONDS:
        raise UserError(
            f"No GPU was found, and this would take about {duration(seconds)} on the CPU. Choose:\n"
            "  - use a GPU: run on a machine with one, with the right torch (docs/install.md);\n"
            "  - do less: a smaller base, or lower `study.budget` or `train.max_steps`;\n"
            "  - go ahead on the CPU: set `train.device: cpu`."
        )
