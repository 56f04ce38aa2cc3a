"""Whether every neural method computes on a device what it computes on the CPU.

It downloads nothing, and runs from a checkout that is not installed: the methods are driven without the runner, on
tiny random models and made-up pages.
"""

import sys
import tempfile
import tomllib
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.agreement import pages_of
from benchmarks.made_up import MadeUpCorpus, labelled_queries
from harness._support.plugins import METHOD_GROUP
from harness._support.reporter import Reporter
from harness._support.starting import declared_parts, settings_type_of
from harness.config_values import preset_values, validated
from harness.documents import Query
from harness.errors import UserError
from harness.neural.devices import pick_device
from harness.registry import load_method
from harness.retriever import Context, Hit, Labels, Ranking, Session
from harness.settings import Overrides, setting_keys

ROOT = Path(__file__).parents[1]

VARIANTS: dict[str, Overrides] = {
    "embedding": {},
    "rerank": {},
    "dpr": {},
    "two_tower": {},
    "murr": {},
    "dsipp": {},
    "clever": {},
    "incdsi": {},
    "genre": {},
    "seal": {},
    "sequential": {},
    "corpusbrainpp": {},
    "corpusbrainpp with BART and LoRA": {"backbone.model": "random:bart", "adapter.kind": "lora"},
    "graft": {},
    "relabel": {},
}
"""By a name that starts with the method's, what is set beyond the profile `smoke`."""

_SESSION_ENDS = (16, 24)
_DEPTH = 5

# Each is relative, or absolute for a value below 1.
_LOSS_TOLERANCE = 1e-2
_SCORE_TOLERANCE = 1e-3
_BFLOAT16_LOSS_TOLERANCE = 0.15


@dataclass
class Losses(Reporter):
    """Keeps every point of every training curve, and all notices."""

    points: list[float] = field(default_factory=list)
    notices: set[str] = field(default_factory=set)

    def curve(self, name: str, step: int, value: float) -> None:
        self.points.append(value)

    def notice(self, message: str) -> None:
        self.notices.add(message)


class _FirstPages:
    """Stands in for a reranker's part."""

    def search(self, queries: Sequence[Query], k: int | None = None) -> list[list[Hit]]:
        return [[Hit(page, -page) for page in range(_DEPTH)] for _ in queries]


@dataclass(frozen=True)
class Variant:
    method: Any
    overrides: Overrides

    def new(self, device: str, reporter: Reporter, *, bfloat16: bool = False) -> Any:
        kind = settings_type_of(self.method)
        keys = set(setting_keys(kind))
        values = {key: value for key, value in preset_values(self.method, "smoke").items() if key in keys}
        values |= {key: bfloat16 for key in keys if key.endswith("mixed_precision")}
        parts = dict.fromkeys(declared_parts(self.method), _FirstPages())
        context = Context(reporter, device, corpus=MadeUpCorpus(_SESSION_ENDS[-1]), parts=parts)
        return self.method(validated(kind, values | dict(self.overrides)), context)

    def train(self, device: str, folder: Path, *, bfloat16: bool = False) -> Losses:
        """Learn two sessions, and save the retriever in `folder`."""
        losses = Losses()
        retriever = self.new(device, losses, bfloat16=bfloat16)
        for session in _sessions(folder / "scratch"):
            if session.index:
                retriever.learn(session)
            else:
                retriever.learn_base(session, Labels(labelled_queries(session.corpus)))
        (folder / "saved").mkdir(parents=True)
        retriever.save(folder / "saved")
        return losses

    def search(self, device: str, folder: Path, reporter: Reporter) -> Sequence[Ranking]:
        retriever = self.new(device, reporter)
        retriever.load(folder / "saved")
        labelled = labelled_queries(MadeUpCorpus(_SESSION_ENDS[-1]))
        return retriever.search([Query(query.text, query.task) for query in labelled], _DEPTH)


def _sessions(scratch: Path) -> Iterator[Session]:
    start = 0
    for index, end in enumerate(_SESSION_ENDS):
        corpus = MadeUpCorpus(end)
        tasks = tuple(dict.fromkeys(query.task for query in labelled_queries(corpus)))
        yield Session(index, corpus, range(start, end), tasks, seed=0, scratch=scratch / str(index))
        start = end


def largest_gap(expected: Sequence[float], found: Sequence[float]) -> float:
    """Relative, or absolute below 1. It is infinite if the lengths differ, and NaN if a value is."""
    if len(expected) != len(found):
        return float("inf")
    gaps = np.abs(np.subtract(found, expected)) / np.maximum(1, np.abs(expected))
    return float(gaps.max(initial=0))


def ranking_gap(expected: Sequence[Ranking], found: Sequence[Ranking]) -> float:
    """The largest gap between the scores at one rank, or of one page. Pages that tie may thus swap."""
    gaps = []
    for ours, theirs in zip(expected, found, strict=True):
        gaps.append(largest_gap([hit.score for hit in ours], [hit.score for hit in theirs]))
        if ours:
            # A page that the other ranking lacks must tie with its last one.
            scores = dict(ours)
            own_scores = [scores.get(hit.page, ours[-1].score) for hit in theirs]
            gaps.append(largest_gap(own_scores, [hit.score for hit in theirs]))
    return float(np.max(gaps))


def check(name: str, variant: Variant, device: str, folder: Path) -> bool:
    """Print how the device differs from the CPU: in training from the same start, and in searching the same model."""
    on_cpu = variant.train("cpu", folder / "cpu")
    on_device = variant.train(device, folder / "device")
    in_bfloat16 = variant.train(device, folder / "bfloat16", bfloat16=True)
    expected = variant.search("cpu", folder / "device", on_cpu)
    found = variant.search(device, folder / "device", on_device)

    loss_gap = largest_gap(on_cpu.points, on_device.points)
    bfloat16_gap = largest_gap(on_cpu.points, in_bfloat16.points)
    score_gap = ranking_gap(expected, found)
    same = sum(pages_of(ours) == pages_of(theirs) for ours, theirs in zip(expected, found, strict=True))
    new_notices = on_device.notices - on_cpu.notices  # such as a fast path that the guard has turned off
    agrees = (
        loss_gap <= _LOSS_TOLERANCE
        and bfloat16_gap <= _BFLOAT16_LOSS_TOLERANCE
        and score_gap <= _SCORE_TOLERANCE
        and not new_notices
    )
    print(
        f"{'agrees ' if agrees else 'DIFFERS'} {name}: {len(on_cpu.points)} losses within {loss_gap:.0e} "
        f"({bfloat16_gap:.0e} in mixed precision); scores within {score_gap:.0e}; "
        f"{same} of {len(found)} rankings equal",
        *new_notices,
        sep="\n  ",
        flush=True,
    )
    return agrees


def register_methods(folder: Path) -> None:
    """Make the checkout's methods known by name, as installing it would."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    entries = [f"{name} = {method}" for name, method in project["entry-points"][METHOD_GROUP].items()]
    metadata = folder / "checkout-0.dist-info"
    metadata.mkdir()
    (metadata / "entry_points.txt").write_text("\n".join([f"[{METHOD_GROUP}]", *entries]), encoding="utf-8")
    sys.path.append(str(folder))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", action="append", choices=VARIANTS, help="a method to check; by default all")
    arguments = parser.parse_args()
    try:
        device = str(pick_device(arguments.device))
    except UserError as error:
        raise SystemExit(str(error)) from error
    print(f"{device} against the CPU")
    if device == "cpu":
        print("With no other device, this only tries the check.")

    differing = []
    with tempfile.TemporaryDirectory() as folder:
        register_methods(Path(folder))
        for name in arguments.only or VARIANTS:
            variant = Variant(load_method(name.split()[0]), VARIANTS[name])
            if not check(name, variant, device, Path(tempfile.mkdtemp(dir=folder))):
                differing.append(name)
    if differing:
        raise SystemExit(f"On {device}, these differ from the CPU: {', '.join(differing)}.")


if __name__ == "__main__":
    main()
