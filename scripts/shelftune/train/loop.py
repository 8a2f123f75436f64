"""The training loop."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from shelftune.compute.cpu_workers import in_workers
from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.compute.recovery import until_it_fits
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.runtime.progress import progress, say
from shelftune.train import distributed
from shelftune.train.batch_plan import BatchPlan
from shelftune.train.checkpoints import save_checkpoint
from shelftune.train.examples import Example
from shelftune.train.loss import add_gradients, added_up, gradients, summed_loss
from shelftune.train.optimizing import make_optimizer, rate_share, set_rate
from shelftune.train.packs import Pack, shares
from shelftune.train.schedule import Schedule

VALIDATIONS = 8

LogScalar = Callable[[str, float, int], None]
"""Takes a metric's name, its value and the step."""


def _labels(examples: Sequence[Example]) -> int:
    return sum(int(example.trained.sum()) for example in examples)


class Run:
    """A model under training, with all that a checkpoint must hold."""

    def __init__(
        self, model: Model, settings: Train, device: Device, batch_plan: BatchPlan
    ) -> None:
        self.model, self.settings = model, settings
        self.device, self.batch_plan = device, batch_plan
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        output_factors = [weight for name, weight in model.named_parameters() if "lora_B" in name]
        self.optimizer = make_optimizer(self.weights, settings, output_factors)
        self.scaler = torch.GradScaler(device.place, enabled=device.dtype == torch.float16)
        self.losses: list[float] = []
        self.validation: dict[int, float] = {}
        self._best: list[torch.Tensor] = []
        self.seconds = 0.0

    def state(self) -> dict[str, Any]:
        return {
            "weights": [weight.detach() for weight in self.weights],
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "fit": self.batch_plan.as_json(),
            "losses": self.losses,
            "validation": self.validation,
            "best": self._best,
            "seconds": self.seconds,
        }

    def _load(self, weights: Sequence[torch.Tensor]) -> None:
        for weight, values in zip(self.weights, weights, strict=True):
            weight.data.copy_(values)

    def restore(self, state: dict[str, Any]) -> None:
        self._load(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.losses, self.seconds = state["losses"], state["seconds"]
        self.validation, self._best = state["validation"], state["best"]

    def _shrink(self, examples: Sequence[Example]) -> bool:
        """After running out of memory, drop the gradients and switch to a smaller batch plan."""
        self.optimizer.zero_grad()
        smaller = self.batch_plan.smaller(examples, self.settings)
        if smaller is None:
            return False
        if smaller.gradient_checkpointing != self.batch_plan.gradient_checkpointing:
            self.model.activation_checkpointing_enable({"use_reentrant": False})
            change = "gradient checkpointing"
        else:
            change = f"micro-batches of {smaller.micro_batch_tokens:,} tokens"
        say(f"The GPU ran out of memory. Continuing with {change}.")
        self.batch_plan = smaller
        return True

    def _in_micro_batches(
        self, work: Callable[[Sequence[Pack]], float], examples: Sequence[Example]
    ) -> float:
        return until_it_fits(
            lambda: work(self.batch_plan.cut(examples, self.settings)),
            partial(self._shrink, examples),
        )

    def accumulate(self, step: Sequence[Example]) -> float:
        """Set the gradients of the step's mean loss per token, whatever its micro-batches."""
        scale = self.scaler.scale(torch.full((), 1 / _labels(step), device=self.device.place))
        own = shares(step, distributed.size())[distributed.rank()]
        add = self._add if self.batch_plan.cpu_workers == 1 else self._add_in_workers
        total = self._in_micro_batches(partial(add, scale), own)
        return distributed.summed(total, self.weights) / _labels(step)

    def _add(self, scale: torch.Tensor, micro_batches: Sequence[Pack]) -> float:
        return added_up([add_gradients(self.model, self.device, scale, p) for p in micro_batches])

    def _add_in_workers(self, scale: torch.Tensor, micro_batches: Sequence[Pack]) -> float:
        work = partial(gradients, self.model, self.weights, self.device, scale)
        total = 0.0
        for loss, grads in in_workers(work, micro_batches, self.batch_plan.cpu_workers):
            total += loss.item()
            for weight, grad in zip(self.weights, grads, strict=True):
                weight.grad = grad.contiguous() if weight.grad is None else weight.grad.add_(grad)
            del grads
        return total

    def take(self, step: Sequence[Example], share: float) -> None:
        started = time.monotonic()
        # Seed each step, so that a checkpoint need not hold dropout's random state.
        torch.manual_seed(self.settings.seed * 1_000_003 + len(self.losses))
        set_rate(self.optimizer, self.settings.learning_rate * share)
        loss = self.accumulate(step)
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.weights, self.settings.max_grad_norm or math.inf)
        # In float16 an overflowing gradient is routine: the scaler skips the step and adapts.
        if not math.isfinite(loss) or not (self.scaler.is_enabled() or norm.isfinite()):
            raise UserError(
                f"The loss or its gradient is not finite at step {len(self.losses) + 1}. "
                "Lower `train.learning_rate`, or set `train.precision: float32`."
            )
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.losses.append(loss)
        self.seconds += time.monotonic() - started

    def _score(self, micro_batches: Sequence[Pack]) -> float:
        work = partial(summed_loss, self.model, self.device)
        return sum(in_workers(work, micro_batches, self.batch_plan.cpu_workers))

    def _validate(self, held_out: Schedule) -> float:
        self.model.eval()
        total, labels = 0.0, 0
        for step in map(held_out.step, range(len(held_out))):
            total += self._in_micro_batches(self._score, step)
            labels += _labels(step)
        self.model.train()
        if total / labels < min(self.validation.values(), default=math.inf):
            self._best = [weight.detach().to("cpu", copy=True) for weight in self.weights]
        self.validation[len(self.losses)] = total / labels
        return total / labels

    def train(
        self, schedule: Schedule, held_out: Schedule, checkpoints: Path, log_scalar: LogScalar
    ) -> None:
        """Run the remaining steps. With validation rows, end on the best weights."""
        settings, steps = self.settings, len(schedule)
        saved = time.monotonic()
        total, done = schedule.tokens(), schedule.part(0, len(self.losses)).tokens()
        self.model.train()
        with progress("Training", total, "tokens", done=done, every=settings.log_seconds) as task:
            for taken in range(len(self.losses) + 1, steps + 1):
                step, share = schedule.step(taken - 1), rate_share(taken - 1, steps, settings)
                self.take(step, share)
                log_scalar("loss", self.losses[-1], taken)
                log_scalar("learning_rate", settings.learning_rate * share, taken)
                if held_out and taken * VALIDATIONS // steps > (taken - 1) * VALIDATIONS // steps:
                    log_scalar("validation_loss", self._validate(held_out), taken)
                recent = self.losses[-10:]
                task.advance(schedule.part(taken - 1, taken).tokens())
                task.note = f"step {taken}/{steps}, loss {sum(recent) / len(recent):.2f}"
                if (
                    time.monotonic() - saved >= settings.checkpoint_seconds
                    and not distributed.rank()
                ):
                    save_checkpoint(checkpoints, taken, self.state(), settings.keep_checkpoints)
                    saved = time.monotonic()
                if settings.log_steps and taken % settings.log_steps == 0:
                    say(task.line())
        self.model.eval()
        if self._best:
            self._load(self._best)
            best = min(self.validation, key=self.validation.__getitem__)
            say(f"Keeping step {best}, with the best validation loss: {self.validation[best]:.2f}.")
