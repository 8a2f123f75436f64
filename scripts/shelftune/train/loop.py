"""The optimizer's loop."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import torch

from shelftune.compute.device import Device
from shelftune.compute.model import Model
from shelftune.config.model import Train
from shelftune.errors import UserError
from shelftune.progress import progress, say
from shelftune.train.checkpoints import save_checkpoint
from shelftune.train.loss import backward
from shelftune.train.plan import Step, count_tokens, packs

WARM_UP_SHARE = 0.05
MAX_GRADIENT_NORM = 1.0


def rate_share(step: int, steps: int) -> float:
    """A linear rise and then a linear fall. No step has a rate of zero."""
    rise = math.ceil(WARM_UP_SHARE * steps)
    return min((step + 1) / rise, (steps - step) / (steps - rise + 1))


class Run:
    """A model under training, with all that a checkpoint must hold."""

    def __init__(self, model: Model, settings: Train, device: Device) -> None:
        self.model, self.settings, self.device = model, settings, device
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(self.weights, weight_decay=0, fused=True)
        self.scaler = torch.GradScaler(device.place, enabled=device.dtype == torch.float16)
        self.losses: list[float] = []
        self.seconds = 0.0

    def state(self) -> dict[str, Any]:
        return {
            "adapter": peft.get_peft_model_state_dict(self.model, save_embedding_layers=False),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "losses": self.losses,
            "seconds": self.seconds,
        }

    def restore(self, state: dict[str, Any]) -> None:
        peft.set_peft_model_state_dict(self.model, state["adapter"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.losses, self.seconds = state["losses"], state["seconds"]

    def accumulate(self, step: Step) -> float:
        """Set the gradients of the step's mean loss per token, however it is cut into passes."""
        labels = sum(int(example.trained.sum()) for example in step)
        weight = self.scaler.scale(torch.ones((), device=self.device.place)).item() / labels
        passes = packs(step, self.settings)
        return sum(backward(self.model, pack, weight, self.device) for pack in passes) / labels

    def _take(self, step: Step, share: float) -> None:
        started = time.monotonic()
        # Dropout then needs no generator state in a checkpoint.
        torch.manual_seed(self.settings.seed * 1_000_003 + len(self.losses))
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * share
        loss = self.accumulate(step)
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.weights, MAX_GRADIENT_NORM)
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

    def train(self, steps: Sequence[Step], checkpoints: Path) -> None:
        """Take the steps that are not yet taken."""
        settings = self.settings
        saved = time.monotonic()
        total, done = count_tokens(steps), count_tokens(steps[: len(self.losses)])
        self.model.train()
        with progress("Training", total, "tokens", done=done, every=settings.log_seconds) as task:
            for index in range(len(self.losses), len(steps)):
                self._take(steps[index], rate_share(index, len(steps)))
                recent = self.losses[-10:]
                task.advance(count_tokens([steps[index]]))
                task.note = f"step {index + 1}/{len(steps)}, loss {sum(recent) / len(recent):.2f}"
                if time.monotonic() - saved >= settings.checkpoint_seconds:
                    save_checkpoint(checkpoints, index + 1, self.state())
                    saved = time.monotonic()
                if settings.log_steps and (index + 1) % settings.log_steps == 0:
                    say(task.line())
        self.model.eval()
