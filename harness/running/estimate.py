"""The time and memory that the rest of a run will take, from the stages of a like run or from a probe."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from harness._support.console import duration
from harness._support.storage import write_json
from harness.config import RunConfig
from harness.records.comparable import SEEDS
from harness.records.finding import run_folders
from harness.records.record import read_if_written
from harness.running.plan import Plan
from harness.running.stages import Stage, StageCache
from harness.workspace import Workspace

A_PROBE = "a probe"
_ANY_SEEDS = dict.fromkeys(SEEDS)


class StageCost(NamedTuple):
    seconds: float
    memory_bytes: int
    gpu_bytes: int

    @classmethod
    def of(cls, stage: Stage) -> Self:
        journal = stage.manifest.journal
        return cls(journal.seconds, journal.peak_memory_bytes, journal.peak_gpu_bytes)

    def with_memory_of(self, other: Self) -> Self:
        """This cost, with at least as much memory of each kind as the other."""
        return self._replace(
            memory_bytes=max(self.memory_bytes, other.memory_bytes), gpu_bytes=max(self.gpu_bytes, other.gpu_bytes)
        )


StageCosts = dict[str, StageCost]
"""By the stage's key."""


@dataclass(frozen=True)
class Estimate:
    """Of the training and the searching that are still to be done. `source` says how it is known."""

    seconds: float
    memory_bytes: int
    gpu_bytes: int
    source: str

    @classmethod
    def of(cls, costs: StageCosts, keys: set[str], source: str) -> Self:
        """For the stages with these keys, of which there is at least one."""
        seconds, memory_bytes, gpu_bytes = zip(*(costs[key] for key in keys), strict=True)
        return cls(sum(seconds), max(memory_bytes), max(gpu_bytes), source)

    def __str__(self) -> str:
        memory = f"{self.memory_bytes / 1e9:.1f} GB of memory"
        if self.gpu_bytes:
            memory += f" and {self.gpu_bytes / 1e9:.1f} GB on the GPU"
        if self.source == A_PROBE:  # a process goes on growing over the sessions that a probe leaves out
            memory = f"at least {memory}"
        return f"Estimate, from {self.source}: {duration(self.seconds)} of training and search, in {memory}."


def costs_of_like_run(
    config: RunConfig, data_digest: str, plan: Plan, cache: StageCache, workspace: Workspace
) -> StageCosts | None:
    """Those of the latest run that differs at most in its seeds, if all its stages are in the cache."""
    wanted = (config.method, config.ablation, data_digest, config.values() | _ANY_SEEDS)
    records = filter(None, map(read_if_written, run_folders(workspace)))
    for record in sorted(records, key=lambda record: record.started_at, reverse=True):
        if (record.method, record.ablation, record.data.digest, record.settings | _ANY_SEEDS) != wanted:
            continue
        stages = [stage for stage in map(cache.read, record.stage_keys) if stage]
        if len(stages) == len(record.stage_keys) == len(plan.stage_keys()):
            return dict(zip(plan.stage_keys(), map(StageCost.of, stages), strict=True))
    return None


def save_probed_costs(costs: StageCosts, plan: Plan, workspace: Workspace) -> None:
    write_json(workspace.probes / f"{plan.run_key[:24]}.json", costs)


def probed_costs(plan: Plan, workspace: Workspace) -> StageCosts | None:
    try:
        costs = TypeAdapter(StageCosts).validate_json((workspace.probes / f"{plan.run_key[:24]}.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    return costs if costs.keys() >= set(plan.stage_keys()) else None
