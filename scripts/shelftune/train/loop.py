"""The training loop, with its optimizer."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from tensorboardX import SummaryWriter

from shelftune.compute.cpu_workers import in_workers
from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.compute.recovery import until_it_fits
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.models.families import has_family
from shelftune.runtime.progress import progress, say
from shelftune.train import distributed
from shelftune.train.batch_plan import BatchPlan, pack_sizes
from shelftune.train.checkpoints import save_checkpoint
from shelftune.train.examples import Example
from shelftune.train.gpu_step import Step
from shelftune.train.loss import summed_loss, through_head
from shelftune.train.methods import checkpoint_layers
from shelftune.train.packs import Pack, computed_tokens, shares
from shelftune.train.schedule import Schedule

VALIDATIONS = 8
STEPS_AT_A_READ = 8
"""Reading a loss waits for the GPU. Between reads, the host prepares a step while another runs."""
SIZING_STEPS = 100
"""The sizes that packs are padded to are fitted to this many steps."""
TENSORBOARD = Path("logs/tensorboard")


def rate_share(step: int, steps: int, settings: Train) -> float:
    """Linear warmup, then the scheduler's decay. Unlike in transformers, no step has rate 0."""
    # Noise grows with the square root of the number of steps, so a long run gets a lower rate.
    peak = math.sqrt(min(1, (settings.full_rate_steps or steps) / steps))
    warmup = max(1, math.ceil(settings.warmup * steps))
    if step < warmup:
        return peak * (step + 1) / warmup
    left = (steps - step) / (steps - warmup + 1)
    decays = {"linear": left, "cosine": (1 - math.cos(math.pi * left)) / 2, "constant": 1.0}
    return peak * decays[settings.scheduler]


def make_optimizer(model: Model, settings: Train) -> Any:
    """Norms and biases are not decayed. LoRA+ slows the factors A."""
    ratio, decay = settings.loraplus_ratio, settings.weight_decay
    weights = {w: name for name, w in model.named_parameters() if w.requires_grad}
    # Checkpoints store the groups, so without LoRA+ both factors must stay in one.
    apart = {w: name for w, name in weights.items() if "lora_B" in name and ratio != 1}
    matrices = [w for w in weights if w.ndim > 1 and w not in apart]
    groups = [
        {"params": matrices, "weight_decay": decay, "lr_ratio": 1 / ratio if apart else 1},
        {"params": [w for w in weights if w.ndim == 1], "weight_decay": 0.0},
        {"params": list(apart), "weight_decay": decay / ratio},
    ]
    groups = [group for group in groups if group["params"]]
    betas = (settings.adam_beta1, 0.999)
    if settings.optimizer == "adamw_8bit":
        from bitsandbytes.optim.adamw import AdamW8bit

        return AdamW8bit(groups, betas=betas)
    return torch.optim.AdamW(groups, betas=betas, fused=True)


def _labels(examples: Sequence[Example]) -> int:
    return sum(int(example.trained.sum()) for example in examples)


def _own_share(step: Sequence[Example]) -> list[Example]:
    return shares(step, distributed.size())[distributed.rank()]


class Run:
    """A model under training, with all that a checkpoint must hold."""

    def __init__(
        self, model: Model, settings: Train, device: Device, batch_plan: BatchPlan
    ) -> None:
        self.model, self.settings = model, settings
        self.device, self.batch_plan = device, batch_plan
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimizer = make_optimizer(model, settings)
        self.scaler = torch.GradScaler(device.place, enabled=device.dtype == torch.float16)
        self.step = Step(model, device, self.weights)
        self.losses: list[float] = []
        self._unread: list[torch.Tensor] = []
        self.validation: dict[int, float] = {}
        self._best: list[torch.Tensor] = []
        self.seconds = self._started = 0.0

    def state(self) -> dict[str, Any]:
        self.read_losses()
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

    def _make_moments(self) -> None:
        """Take a step that changes nothing, so that the optimizer allocates its state.

        CUDA graphs keep their memory, and a lack of it in the optimizer could not be retried.
        """
        for weight in self.weights:
            weight.grad = torch.zeros_like(weight)
        for group in self.optimizer.param_groups:
            group["lr"] = 0.0
        self.optimizer.step()
        self.optimizer.zero_grad()
        for state in self.optimizer.state.values():
            state["step"] *= 0

    def accelerated(self, steps: Iterable[Sequence[Example]]) -> AbstractContextManager[None]:
        """Prepare a GPU's fast step for a run that begins with these steps."""
        if not (self.device.gpu and has_family(self.model.config.to_dict())):
            return nullcontext()
        if not self.optimizer.state:
            self._make_moments()
        plan, own = self.batch_plan, map(_own_share, islice(steps, SIZING_STEPS))
        lengths = [len(pack.ids) for step in own for pack in plan.cut(step, self.settings)]
        sizes = pack_sizes(lengths, self.settings.max_length)
        self.batch_plan = replace(plan, micro_batch_tokens=min(plan.micro_batch_tokens, sizes[-1]))
        return self.step.accelerated(sizes)

    def _shrink(self, examples: Sequence[Example]) -> bool:
        """After running out of memory, drop the gradients and find a way to need less."""
        self.step.drop_gradients()
        plan, smaller = self.batch_plan, self.batch_plan.smaller(examples, self.settings)
        if self.step.save_memory():
            change = "no CUDA graphs and less padding"
        elif smaller is None:
            return False
        elif smaller.micro_batch_tokens == plan.micro_batch_tokens:
            checkpoint_layers(self.model, smaller)
            self.batch_plan, change = smaller, "more gradient checkpointing"
        else:
            self.batch_plan = smaller
            change = f"micro-batches of {smaller.micro_batch_tokens:,} tokens"
        say(f"The GPU ran out of memory. Continuing with {change}.")
        return True

    def _in_micro_batches(
        self, work: Callable[[Sequence[Pack]], torch.Tensor], examples: Sequence[Example]
    ) -> torch.Tensor:
        return until_it_fits(
            lambda: work(self.batch_plan.cut(examples, self.settings)),
            partial(self._shrink, examples),
        )

    def accumulate(self, step: Sequence[Example]) -> torch.Tensor:
        """Set the gradients of the step's mean loss per token, whatever its micro-batches."""
        scale = self.scaler.scale(torch.full((), 1 / _labels(step), device=self.device.place))
        total = self._in_micro_batches(partial(self._add_gradients, scale), _own_share(step))
        return distributed.summed(total, self.weights) / _labels(step)

    def _backward(self, scale: torch.Tensor, pack: Pack) -> tuple[torch.Tensor, Sequence[Any]]:
        """The summed loss, and from a CPU worker the gradients, as it must not write to weights."""
        hidden, backward = self.step.forward(pack)
        loss, grad = through_head(self.model, self.device, pack, hidden, scale)
        if self.batch_plan.cpu_workers > 1:
            return loss, torch.autograd.grad(hidden, self.weights, grad)
        backward(grad)  # This accumulates in place, with no second copy.
        return loss, ()

    def _add_gradients(self, scale: torch.Tensor, micro_batches: Sequence[Pack]) -> torch.Tensor:
        work, total = partial(self._backward, scale), torch.zeros_like(scale)
        for loss, grads in in_workers(work, micro_batches, self.batch_plan.cpu_workers):
            total += loss
            for weight, grad in zip(self.weights, grads, strict=False):
                weight.grad = grad.contiguous() if weight.grad is None else weight.grad.add_(grad)
            del grads
        return total

    def take(self, step: Sequence[Example], share: float) -> None:
        """Take a step. A GPU may still be at work on it until `read_losses` is called."""
        self._started = self._started if self._unread else time.monotonic()
        # Seed each step, so that a checkpoint need not hold dropout's random state.
        torch.manual_seed(self.settings.seed * 1_000_003 + len(self.losses) + len(self._unread))
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.learning_rate * share * group.get("lr_ratio", 1)
        loss = self.accumulate(step)
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.weights, self.settings.max_grad_norm or math.inf)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step.drop_gradients()
        self._unread.append(torch.stack([loss, norm]))
        if not (self.device.gpu and self.losses) or len(self._unread) == STEPS_AT_A_READ:
            self.read_losses()

    def read_losses(self) -> None:
        """Wait for the steps that were taken, and stop if one diverged."""
        if not self._unread:
            return
        for loss, norm in torch.stack(self._unread).tolist():
            # In float16 an overflowing gradient is routine: the scaler skips the step and adapts.
            if not math.isfinite(loss) or not (self.scaler.is_enabled() or math.isfinite(norm)):
                raise UserError(
                    f"The loss or its gradient is not finite at step {len(self.losses) + 1}. "
                    "Lower `train.learning_rate`, or set `train.precision: float32`."
                )
            self.losses.append(loss)
        self._unread.clear()
        self.seconds += time.monotonic() - self._started

    def _score(self, micro_batches: Sequence[Pack]) -> torch.Tensor:
        @torch.no_grad()
        def work(pack: Pack) -> torch.Tensor:
            return summed_loss(self.model, self.device, pack, self.step.forward(pack)[0])

        return torch.stack([*in_workers(work, micro_batches, self.batch_plan.cpu_workers)]).sum()

    def _validate(self, held_out: Schedule) -> float:
        self.read_losses()
        self.model.eval()
        total, labels = 0.0, 0
        for step in held_out.steps():
            total += self._in_micro_batches(self._score, step).item()
            labels += _labels(step)
        self.model.train()
        if total / labels < min(self.validation.values(), default=math.inf):
            self._best = [weight.detach().to("cpu", copy=True) for weight in self.weights]
        self.validation[len(self.losses)] = total / labels
        return total / labels

    def train(self, schedule: Schedule, held_out: Schedule, checkpoints: Path) -> None:
        """Run the remaining steps. With validation rows, end on the best weights."""
        settings, steps, first = self.settings, len(schedule), len(self.losses)
        saved, charted, is_leader = time.monotonic(), first, not distributed.rank()
        total, done = schedule.tokens(), schedule.part(0, first).tokens()
        board = SummaryWriter(
            str(TENSORBOARD / checkpoints.parent.name),
            purge_step=first + 1,
            flush_secs=30,
            write_to_disk=settings.tensorboard and is_leader,
        )
        shown = progress("Training", total, "tokens", done=done, every=settings.log_seconds)
        self.model.train()
        with board, self.accelerated(schedule.steps()), shown as task:
            for taken, step in enumerate(schedule.part(first, None).steps(), first + 1):
                share = rate_share(taken - 1, steps, settings)
                self.take(step, share)
                is_logged = settings.log_steps and taken % settings.log_steps == 0
                if is_logged or taken == steps:
                    self.read_losses()
                for number, loss in enumerate(self.losses[charted:], charted + 1):
                    board.add_scalar("loss", loss, number)
                charted = len(self.losses)
                board.add_scalar("learning_rate", settings.learning_rate * share, taken)
                if held_out and taken * VALIDATIONS // steps > (taken - 1) * VALIDATIONS // steps:
                    board.add_scalar("validation_loss", self._validate(held_out), taken)
                task.advance(computed_tokens(step).total())
                task.note = f"step {taken}/{steps}, loss {fmean(self.losses[-10:]):.2f}"
                if is_leader and time.monotonic() - saved >= settings.checkpoint_seconds:
                    save_checkpoint(checkpoints, taken, self.state(), settings.keep_checkpoints)
                    saved = time.monotonic()
                if is_logged:
                    say(task.line())
        self.model.eval()
        if self._best:
            self._load(self._best)
            best = min(self.validation, key=self.validation.__getitem__)
            say(f"Keeping step {best}, with the best validation loss: {self.validation[best]:.2f}.")
