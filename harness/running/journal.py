"""What happened during one stage: its cost, curves, figures and notices."""

import math
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from pydantic import BaseModel

from harness._support.process_group import ProcessGroup
from harness._support.reporter import Reporter
from harness._support.storage import write_json

Curves = dict[str, dict[int, float]]
"""By name, each training curve's values by step."""


class Journal(BaseModel):
    """One stage's cost, and all that its retriever reported.

    `parts` holds the seconds of each piece of work that could have run beside the others, such as one adapter's.
    """

    seconds: float = 0
    parts: dict[str, float] = {}
    peak_memory_bytes: int = 0
    peak_gpu_bytes: int = 0
    measures: dict[str, float] = {}
    curves: Curves = {}
    notices: list[str] = []

    @property
    def parallel_seconds(self) -> float:
        """The cost as CorpusBrain++ counts it (§6.4): only the slowest of the independent parts."""
        return self.seconds - sum(self.parts.values()) + max(self.parts.values(), default=0)


class JournalReporter(Reporter):
    """Writes into the journal of the stage at hand, and passes on to `display` what a person should see."""

    def __init__(self, display: Reporter) -> None:
        self._display = display
        self._journal = Journal()
        self._file: Path | None = None
        self._on_curve: Callable[[Curves], None] | None = None
        self._part: str | None = None
        self._clock = time.perf_counter()
        self._is_timed = True
        self._counts = Counter[str]()

    @contextmanager
    def recording(self, file: Path, on_curve: Callable[[Curves], None] | None = None) -> Iterator[Journal]:
        """Record one stage, carrying on from the journal that a killed process left in `file`.

        `on_curve` is given the stage's curves after each new point. Its time is no part of the stage's cost.
        """
        journal = Journal.model_validate_json(file.read_bytes()) if file.exists() else Journal()
        self._journal = journal
        self._file = file
        self._on_curve = on_curve
        self._counts.clear()
        self._clock = time.perf_counter()
        try:
            with _watching_memory(journal):
                yield journal
                self._charge()
        finally:
            self._journal = Journal()
            self._file = None
            self._on_curve = None

    def _charge(self) -> None:
        """Add the time since the last charge to the stage's cost, unless that time is `untimed`."""
        now = time.perf_counter()
        elapsed = now - self._clock
        self._clock = now
        if not self._is_timed:
            return
        self._journal.seconds += elapsed
        if self._part is not None:
            self._journal.parts[self._part] = self._journal.parts.get(self._part, 0) + elapsed

    @contextmanager
    def progress(self, description: str, total: float | None) -> Iterator[Callable[[float], None]]:
        with self._display.progress(description, total) as advance:
            yield advance

    def curve(self, name: str, step: int, value: float) -> None:
        if not math.isfinite(value):
            return
        self._journal.curves.setdefault(name, {})[int(step)] = float(value)
        if self._on_curve:
            with self.untimed():
                self._on_curve(self._journal.curves)

    def measure(self, name: str, value: float) -> None:
        if math.isfinite(value):
            self._journal.measures[name] = float(value)
        else:
            self.notice(f"{name} was {value}, and is not recorded.")

    def count(self, name: str, amount: int) -> None:
        self._counts[name] += amount
        self.measure(name, self._journal.measures.get(name, 0) + amount)

    def add_counts_of(self, group: ProcessGroup) -> None:
        """Add what the other processes have counted in this stage, where each did a share of the work."""
        for rank, counts in enumerate(group.gather(self._counts.copy())):
            if rank != group.rank:
                for name, amount in counts.items():
                    self.count(name, amount)

    def notice(self, message: str) -> None:
        if message not in self._journal.notices:
            self._journal.notices.append(message)
        self._display.notice(message)

    @contextmanager
    def independent(self, name: str) -> Iterator[None]:
        self._charge()
        self._part = str(name)
        try:
            yield
        finally:
            self._charge()
            self._part = None

    @contextmanager
    def untimed(self) -> Iterator[None]:
        self._charge()
        was_timed = self._is_timed
        self._is_timed = False
        try:
            yield
        finally:
            self._charge()
            self._is_timed = was_timed

    def checkpoint(self) -> None:
        self._charge()
        if self._file is not None:
            write_json(self._file, self._journal.model_dump())


@contextmanager
def _watching_memory(journal: Journal) -> Iterator[None]:
    """Sample resident memory, since the system's own peak covers the whole process and not one stage."""
    process = psutil.Process()
    done = threading.Event()

    def watch() -> None:
        while True:
            journal.peak_memory_bytes = max(journal.peak_memory_bytes, process.memory_info().rss)
            if done.wait(0.1):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    # Only a method that has imported torch can have used a GPU.
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        journal.peak_gpu_bytes = max(journal.peak_gpu_bytes, torch.cuda.max_memory_allocated())
        torch.cuda.reset_peak_memory_stats()
