"""`harness.reproduce`"""

from dataclasses import dataclass
from typing import NamedTuple

from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness.api import runs
from harness.api.arguments import PathLike
from harness.api.run_result import RunResult
from harness.config import resolve
from harness.data.catalog import Catalog
from harness.errors import UserError, require_known
from harness.exchange.published import PublishedRun, published_runs
from harness.records.comparable import protocol_values
from harness.records.record import RunRecord
from harness.workspace import Workspace

HEADLINE_METHODS = ("bm25", "fusion", "graft2")
MEASURES = {"final": "Final", "ap": "AP", "fwt": "FWT"}

# In points. Another processor rounds differently: that swaps a few ties, or else trains a slightly different model.
_TOLERANCE = 0.1
_TOLERANCE_IF_TRAINED = 2.0


class Scores(NamedTuple):
    published: float
    repeated: float


@dataclass(frozen=True)
class Reproduction:
    """A `published` run's record, and the `run` that repeats it."""

    published: RunRecord
    run: RunResult

    @property
    def tolerance(self) -> float:
        """In points: 2 for a method that trains a neural model, and 0.1 for any other."""
        is_trained = any(name.endswith("/steps") for result in self.published.sessions for name in result.measures)
        return _TOLERANCE_IF_TRAINED if is_trained else _TOLERANCE

    @property
    def scores(self) -> dict[str, Scores]:
        """Final, AP and FWT, in percent."""
        summaries = (self.published.summary(), self.run.summary())
        return {name: Scores(*(getattr(each, field) for each in summaries)) for field, name in MEASURES.items()}

    @property
    def agrees(self) -> bool:
        """Whether each of the `scores` is within the `tolerance`."""
        return all(abs(repeated - published) <= self.tolerance for published, repeated in self.scores.values())

    @property
    def differences(self) -> dict[str, tuple[str, str]]:
        """What in the machine or its software was not the same in the last session: as published, and here."""
        theirs, ours = (record.sessions[-1].environment for record in (self.published, self.run.record))
        if theirs is None or ours is None:
            return {}
        published, here = theirs.rounding_factors(), ours.rounding_factors()
        shared = [name for name in published if name in here]
        return {name: (published[name], here[name]) for name in shared if published[name] != here[name]}


def reproduce(
    benchmark: str | None = None,
    method: str | None = None,
    *,
    ablation: str | None = None,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    workspace: PathLike | None = None,
    reporter: Reporter | None = None,
) -> list[Reproduction]:
    """Repeat published runs, and compare the scores with theirs. What the workspace has computed before is reused.

    Args:
        benchmark: Its name. By default each that has published runs.
        method: By default BM25, fusion and Graft 2, where the benchmark has them.
        ablation: One of that method's ablations.
        seed: Which of the row's runs.
        device: As for `harness.run`.
        force: Compute every stage again.
        workspace: As for `harness.run`.
        reporter: As for `harness.run`.
    """
    place = Workspace.at(workspace)
    reproductions = []
    with showing_progress(reporter) as display:
        for published in _chosen(benchmark, method, ablation, seed):
            record = published.record
            display.say(f"Repeating {record.name} on {record.data.name}.")
            preset = resolve(record.method, ablation=record.ablation, profile=record.profile)
            run = runs.run(
                record.method,
                ablation=record.ablation,
                data=published.open_data(Catalog(place, display)),
                profile=record.profile,
                overrides=record.settings | protocol_values(record) | preset.as_recorded(record.settings),
                device=device,
                force=force,
                workspace=place.root,
                reporter=display,
            )
            reproductions.append(Reproduction(record, run))
    return reproductions


def _chosen(benchmark: str | None, method: str | None, ablation: str | None, seed: int) -> list[PublishedRun]:
    found = published_runs()
    if benchmark:
        require_known("published benchmark", [benchmark], {run.record.data.name for run in found})
        found = [run for run in found if run.record.data.name == benchmark]
    if method:
        require_known("published method", [method], {run.record.method for run in found})
    found = [run for run in found if run.record.method in ([method] if method else HEADLINE_METHODS)]
    found = [run for run in found if (run.record.ablation, run.record.settings["seed"]) == (ablation, seed)]
    if not found:
        raise UserError("No run with that ablation and seed is published. `harness list published` has those that are.")
    return found
