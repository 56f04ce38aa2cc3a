"""The training loop of every neural method: AdamW, linear warm-up and decay, checkpoints, and an exact resume."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field

from harness._support.hashing import derive_seed
from harness._support.probing import all_steps
from harness._support.process_group import ProcessGroup
from harness._support.reporter import Reporter
from harness.errors import DivergedError
from harness.neural.devices import mixed_precision
from harness.neural.training.checkpoints import Position, load_checkpoint, save_checkpoint
from harness.neural.training.examples import Examples
from harness.neural.training.parallel import own_rows, sum_gradients
from harness.neural.training.schedule import Schedule, batches_per_epoch
from harness.neural.weights import Weights, trainable_weights
from harness.retriever import Context, Session
from harness.settings import OPT_IN, Settings

_CURVE_POINTS = 50  # at most this many points of a loss curve are reported
_MOST_PASSES = 5  # a budget is left unspent rather than on more passes over a few examples

BUDGET_HELP = "Tokens to train on in a session"

UNREGULARISED_TRAINING = {"dropout": 0, "label_smoothing": 0, "clip_norm": 1}
"""Training settings without dropout or label smoothing, for profiles that train too briefly to gain from them."""

SMOKE_TRAINING = {**UNREGULARISED_TRAINING, "learning_rate": 3e-3, "batch_tokens": 2048, "epochs": 1, "min_steps": 0}
"""Training settings for the tiny models of the `smoke` profile."""

Backward = Callable[[], float]
"""A forward and backward pass over the batch: it adds the gradient to each weight's `grad`, and returns the loss."""

GradientRule = Callable[[Backward], float]
"""A rule for a step's gradient: it calls `Backward` as needed, leaves the result in `grad`, and returns the loss."""


class TrainingSettings(Settings):
    """The settings of one training phase, which uses AdamW with a linear warm-up and then a linear decay.

    Attributes:
        learning_rate: The peak learning rate, reached at the end of the warm-up.
        batch_tokens: About how many input and target tokens a batch has, over all processes together.
        epochs: The number of passes over the examples, which may be fractional. 0 skips the phase.
        min_steps: Further passes are made until this many steps have been taken, unless `epochs` is 0.
        max_steps: Training stops after this many steps, whatever `epochs` and `min_steps` say. None sets no limit.
        budget: The number of tokens to train on, which decides the steps in place of `epochs`. It implies `spread`.
        spread: Whether a training that stops within its first epoch lets the pages take turns, so that it reaches all.
            It applies where an example's target is a page: not to SEAL, a query generator or CLEVER's page encoder.
        warmup: The share of the steps over which the learning rate rises.
        weight_decay: AdamW's weight decay. It applies to matrices, and not to biases or norms.
        label_smoothing: The share of a target's probability that is spread over the vocabulary.
        dropout: The dropout rate, which replaces that of the pretrained model.
        clip_norm: A gradient with a larger norm is scaled down to this one.
        mixed_precision: Whether to compute in bfloat16, on a GPU or CPU that has it.
    """

    learning_rate: float = Field(3e-5, gt=0, description="The peak, reached after the warm-up")
    batch_tokens: int = Field(4096, ge=1, description="Input and target tokens per step, about")
    epochs: float = Field(1, ge=0, description="Passes over the examples; 0 skips this training")
    min_steps: int = Field(0, ge=0, description="More passes are made to reach this many steps")
    max_steps: int | None = Field(None, ge=0, description="Training stops here, whatever the above say")
    budget: Annotated[int | None, OPT_IN] = Field(None, ge=1, description=BUDGET_HELP)
    spread: Annotated[bool, OPT_IN] = Field(
        False, description="Under one epoch, the pages take turns; as with a budget"
    )
    warmup: float = Field(0.1, ge=0, le=1, description="The share of the steps that warm up")
    weight_decay: float = Field(0.01, ge=0, description="AdamW's, on matrices only")
    label_smoothing: float = Field(0.1, ge=0, lt=1, description="The share of a target spread over the vocabulary")
    dropout: float = Field(0.1, ge=0, lt=1, description="The rate, in place of the model's own")
    clip_norm: float = Field(0.1, gt=0, description="The largest norm of the gradient")
    mixed_precision: bool = Field(True, description="bfloat16, on a GPU or CPU that has it")

    @property
    def is_skipped(self) -> bool:
        """Whether it takes no step, whatever the examples."""
        return not self.steps(per_epoch=1)

    def steps(self, per_epoch: int, epoch_tokens: int | None = None) -> int:
        """The number of steps to train for, if an epoch has `per_epoch` batches, with `epoch_tokens` in all."""
        if not self.epochs or not per_epoch:
            return 0
        steps = math.ceil(self.epochs * per_epoch)
        if self.budget:
            # The batches of a short epoch can be well below `batch_tokens`.
            batch_tokens = (
                epoch_tokens / per_epoch if epoch_tokens and epoch_tokens < self.budget else self.batch_tokens
            )
            steps = min(math.ceil(self.budget / batch_tokens), max(steps, _MOST_PASSES * per_epoch))
        steps = max(steps, self.min_steps)
        return steps if self.max_steps is None else min(steps, self.max_steps)

    def with_labels_on_top(self, budget: float, labelled_tokens: int) -> float:
        """The tokens to train on in a session whose labelled queries have that many. They are not paid from it."""
        return budget + self.epochs * labelled_tokens

    def with_budget(self, tokens: float | None) -> Self:
        """These settings with that budget, or as they are for None."""
        return self if tokens is None else self.model_copy(update={"budget": max(1, round(tokens))})

    def rate_at(self, step: int, steps: int) -> float:
        """The learning rate at `step` of `steps`, counted from 0. It is never zero, which would waste a step."""
        warmup_steps = max(1, round(self.warmup * steps))
        rising = (step + 1) / warmup_steps
        falling = (steps - step) / (steps - warmup_steps + 1)
        return self.learning_rate * min(rising, falling)


@dataclass(frozen=True)
class Loss:
    """What `train` minimises, and how.

    Attributes:
        loss: The loss of a batch. Unless it is `coupled`, it must be a mean over the batch's target tokens.
        coupled: Whether an example's loss depends on the rest of its batch, as with in-batch negatives. Each process
            is then given the whole batch, and shares the work through `parallel.forward_in_parallel`.
        gradient: The rule for a step's gradient. By default it is one backward pass.
        boosts: A factor on the learning rate, by the name of a weight. These weights have no weight decay.
    """

    loss: Callable[[Examples], torch.Tensor]
    coupled: bool = False
    gradient: GradientRule = lambda backward: backward()
    boosts: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingPhase:
    """One run of the training loop within a session. `name` labels its curve, and `folder` holds its checkpoint.

    The share of the `new` pages that it reaches is recorded.
    """

    name: str
    seed: int
    folder: Path
    context: Context
    new: range = range(0)

    @classmethod
    def within(cls, session: Session, name: str, context: Context) -> Self:
        """The session's phase called `name`, with a seed and a scratch folder of its own."""
        seed = session.seed_for("training", name)
        folder = context.team.from_leader(session.scratch) / name
        return cls(name, seed, folder, context, session.new)

    def spool(self, parts: Iterable[Examples]) -> Examples:
        """Write the phase's examples to disk, and memory-map them. Only the leading process reads `parts`."""
        processes = self.context.team
        reporter = self.context.reporter
        folder = self.folder / "examples"
        if processes.leads:
            Examples.spool(parts, folder, reporter)
        examples = Examples.open(processes.from_leader(folder))  # the others wait here for the leader
        reporter.measure(f"{self.name}/examples", len(examples))
        if not len(examples):
            reporter.notice(f"The data gives no example for {self.name}, so that training was skipped.")
        return examples


def train(
    model: torch.nn.Module, objective: Loss, examples: Examples, settings: TrainingSettings, phase: TrainingPhase
) -> None:
    """Update the model's trainable weights in place, carrying on from the phase's checkpoint if there is one."""
    reporter = phase.context.reporter
    processes = phase.context.team
    schedule = _reported_schedule(examples, settings, phase)
    steps = schedule.steps

    weights = trainable_weights(model)
    optimiser = _adamw(weights, settings, objective.boosts)
    checkpoint = phase.folder / "checkpoint.safetensors"
    position = load_checkpoint(checkpoint, weights, optimiser)
    saved_at = time.monotonic()
    # Gathering also makes sure that every process has read the checkpoint before the leader goes on.
    resumed_steps = processes.gather(position.step)
    if min(resumed_steps) >= steps:
        return

    # Summed on the device and read only before a checkpoint, so that a step waits for nothing but its loss.
    gradient_norms: float | torch.Tensor = 0.0
    with reporter.progress(f"Training {phase.name}", steps - position.step) as advance:
        for rows in all_steps(schedule.batches(position.step), steps - position.step):
            dropout_seed = derive_seed(phase.seed, position.step)
            backward = partial(_backward, objective, examples.take(rows), weights, settings, dropout_seed, processes)
            loss = objective.gradient(backward)
            _require_finite(loss, phase, position)
            gradient_norms += torch.nn.utils.clip_grad_norm_(weights.values(), settings.clip_norm)
            _update_weights(optimiser, settings.rate_at(position.step, steps))

            position.step += 1
            position.losses.append(loss)
            _report_curve_point(reporter, phase.name, position, steps)

            finished = position.step == steps
            checkpoint_is_due = time.monotonic() - saved_at >= phase.context.checkpoint_seconds
            if finished or checkpoint_is_due:
                _require_finite(float(gradient_norms), phase, position)
            if processes.leads and (finished or checkpoint_is_due):
                # The reporter saves first: a kill in between then counts a few steps twice, but loses no curve point.
                reporter.checkpoint()
                save_checkpoint(checkpoint, weights, None if finished else optimiser, position)
                saved_at = time.monotonic()
            advance(1)


def _require_finite(value: float, phase: TrainingPhase, position: Position) -> None:
    if not math.isfinite(value):
        raise DivergedError(f"Training {phase.name} diverged by step {position.step}. Lower its learning rate.")


def _reported_schedule(examples: Examples, settings: TrainingSettings, phase: TrainingPhase) -> Schedule:
    """Plan the steps, and record what they will train on. That may be less than was drawn."""
    reporter = phase.context.reporter
    per_epoch = batches_per_epoch(examples, settings.batch_tokens, phase.seed)
    steps = settings.steps(per_epoch, examples.tokens)
    spreads = steps < per_epoch and (settings.spread or settings.budget is not None)
    schedule = Schedule(examples, settings.batch_tokens, steps, phase.seed, spreads)

    coverage = schedule.coverage(phase.new)
    reporter.measure(f"{phase.name}/steps", steps)
    reporter.measure(f"{phase.name}/tokens", coverage.tokens)
    reporter.measure(f"{phase.name}/examples_trained", coverage.examples)
    if coverage.page_share is not None:
        reporter.measure(f"{phase.name}/new_pages_targeted", coverage.page_share)
    return schedule


class _GroupOptions(NamedTuple):
    """What the weights of one parameter group have in common. `boost` is a factor on the learning rate."""

    weight_decay: float
    boost: float


def _adamw(weights: Weights, settings: TrainingSettings, boosts: Mapping[str, float]) -> torch.optim.Optimizer:
    groups: dict[_GroupOptions, list[torch.Tensor]] = {}
    for name, weight in weights.items():
        decays = weight.ndim > 1 and name not in boosts
        options = _GroupOptions(weight_decay=settings.weight_decay if decays else 0.0, boost=boosts.get(name, 1))
        groups.setdefault(options, []).append(weight)
    parameter_groups = [{"params": members, **options._asdict()} for options, members in groups.items()]
    return torch.optim.AdamW(parameter_groups, fused=True)


def _backward(
    objective: Loss, batch: Examples, weights: Weights, settings: TrainingSettings, seed: int, processes: ProcessGroup
) -> float:
    """Leave the whole batch's gradient in `weights`, and return its loss."""
    torch.manual_seed(seed + processes.rank)
    own_batch = batch
    token_share = 1.0
    if processes.size > 1 and not objective.coupled:
        rows = own_rows(len(batch), processes)
        token_share = batch.targets.lengths_at(rows).sum() / len(batch.targets.values)
        # A process without rows still needs gradients to sum, so it computes row 0 with a share of zero.
        own_batch = batch.take(rows if len(rows) else np.zeros(1, int))

    device = next(iter(weights.values())).device
    with mixed_precision(device, settings.mixed_precision):
        loss = objective.loss(own_batch) * token_share
    loss.backward()
    sum_gradients(weights.values(), processes)
    if objective.coupled:
        return loss.item()
    return sum(processes.gather(loss.item()))


def _update_weights(optimiser: torch.optim.Optimizer, learning_rate: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = learning_rate * group["boost"]
    optimiser.step()
    optimiser.zero_grad()


def _report_curve_point(reporter: Reporter, name: str, position: Position, steps: int) -> None:
    """If a point of the loss curve is due, report the mean of the losses since the last one, and clear them."""
    if position.step == steps or len(position.losses) * _CURVE_POINTS >= steps:
        reporter.curve(f"{name}/loss", position.step, fmean(position.losses))
        position.losses.clear()
