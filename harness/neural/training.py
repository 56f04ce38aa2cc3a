"""The one training loop: AdamW, linear warm-up and decay, checkpoints, and an exact resume."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np
import torch
from pydantic import Field

from harness.errors import DivergedError
from harness.hashing import derive_seed
from harness.neural.checkpoints import load_checkpoint, save_checkpoint
from harness.neural.devices import mixed_precision
from harness.neural.examples import Examples
from harness.neural.weights import trainable_weights
from harness.retriever import Context, Session
from harness.settings import Settings

_CURVE_POINTS = 50


class TrainingSettings(Settings):
    learning_rate: float = Field(3e-5, gt=0, description="The peak, reached after the warm-up")
    batch_tokens: int = Field(4096, ge=1, description="Input and target tokens per step, about")
    epochs: float = Field(1, ge=0, description="Passes over the examples; 0 skips this training")
    min_steps: int = Field(0, ge=0, description="More passes are made to reach this many steps")
    max_steps: int | None = Field(None, ge=0, description="Training stops here, whatever the above say")
    warmup: float = Field(0.1, ge=0, le=1, description="The share of the steps that warm up")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's, on matrices only")
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    clip_norm: float = Field(0.1, gt=0, description="The largest norm of the gradient")
    mixed_precision: bool = Field(True, description="bfloat16, on a GPU that has it")

    def steps(self, per_epoch: int) -> int:
        steps = max(math.ceil(self.epochs * per_epoch), self.min_steps) if self.epochs and per_epoch else 0
        return steps if self.max_steps is None else min(steps, self.max_steps)

    def rate_at(self, step: int, steps: int) -> float:
        """Neither the first step nor the last has a rate of zero, which would waste it in a short run."""
        rising = max(1, round(self.warmup * steps))
        return self.learning_rate * min((step + 1) / rising, (steps - step) / (steps - rising + 1))


@dataclass(frozen=True)
class Job:
    """One piece of training within a session. `name` labels its curve, and `folder` holds its checkpoint."""

    name: str
    seed: int
    folder: Path
    context: Context

    @classmethod
    def within(cls, session: Session, name: str, context: Context) -> Self:
        return cls(name, session.seed_for("training", name), session.scratch / name, context)

    def spool(self, parts: Iterable[Examples]) -> Examples:
        examples = Examples.spool(parts, self.folder / "examples", self.context.reporter)
        self.context.reporter.measure(f"{self.name}/examples", len(examples))
        if not len(examples):
            self.context.reporter.notice(f"The data gives no example for {self.name}, so that training was skipped.")
        return examples


def _batches(examples: Examples, batch_tokens: int, seed: int) -> Iterator[np.ndarray]:
    for epoch in count():
        yield from examples.epoch(batch_tokens, np.random.default_rng([seed, epoch]))


def _optimiser(weights: list[torch.Tensor], settings: TrainingSettings) -> torch.optim.Optimizer:
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW([group for group in groups if group["params"]], fused=True)


def train(
    model: torch.nn.Module,
    loss_of: Callable[[Examples], torch.Tensor],
    examples: Examples,
    settings: TrainingSettings,
    job: Job,
) -> None:
    """Update the model's trainable weights, carrying on from the job's checkpoint if there is one."""
    first_epoch = examples.epoch(settings.batch_tokens, np.random.default_rng([job.seed, 0]))
    steps, reporter = settings.steps(sum(1 for _ in first_epoch) if len(examples) else 0), job.context.reporter
    reporter.measure(f"{job.name}/steps", steps)
    weights = trainable_weights(model)
    device, file = next(iter(weights.values())).device, job.folder / "checkpoint.safetensors"
    optimiser = _optimiser(list(weights.values()), settings)
    position, saved_at = load_checkpoint(file, weights, optimiser), time.monotonic()
    if position.step >= steps:
        return
    batches = islice(_batches(examples, settings.batch_tokens, job.seed), position.step, steps)
    with reporter.progress(f"Training {job.name}", steps - position.step) as advance:
        for rows in batches:
            torch.manual_seed(derive_seed(job.seed, position.step))
            with mixed_precision(device, settings.mixed_precision):
                loss = loss_of(examples.take(rows))
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(weights.values(), settings.clip_norm)
            if not torch.isfinite(loss + norm):
                raise DivergedError(f"Training {job.name} diverged at step {position.step}. Lower its learning rate.")
            for group in optimiser.param_groups:
                group["lr"] = settings.rate_at(position.step, steps)
            optimiser.step()
            optimiser.zero_grad()
            position.step += 1
            position.losses.append(loss.item())
            finished = position.step == steps
            if finished or len(position.losses) * _CURVE_POINTS >= steps:
                reporter.curve(f"{job.name}/loss", position.step, fmean(position.losses))
                position.losses.clear()
            if finished or time.monotonic() - saved_at >= job.context.checkpoint_seconds:
                # The journal goes first: a kill in between then counts a few steps twice, and loses no point.
                reporter.checkpoint()
                save_checkpoint(file, weights, None if finished else optimiser, position)
                saved_at = time.monotonic()
            advance(1)
