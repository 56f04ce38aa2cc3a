"""A benchmark harness for retrieval over a corpus that changes.

    import harness

    run = harness.run("bm25", data="demo")
    harness.report([run], out="report")

Every public name is listed here. Each is imported when it is first used, so that `import harness` is quick.
"""

# ruff: noqa: F401

import importlib
import os
from typing import TYPE_CHECKING, Any

from harness._released import forwarding
from harness._support import package_names

__version__ = "0.1.0"

# Importing bm25s starts JAX if that is installed, and JAX would take three quarters of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_NAMES_BY_MODULE = {
    # What the commands do, and what comes of it.
    "harness.api.runs": ["run", "load_run"],
    "harness.api.run_result": ["RunResult"],
    "harness.api.trained": ["TrainedRetriever", "SearchHit"],
    "harness.api.suites": ["suite", "SuiteResult"],
    "harness.api.sweeping": ["sweep", "SweepResult"],
    "harness.api.reporting": ["report", "ReportResult"],
    "harness.api.comparing": ["compare", "CompareResult"],
    "harness.api.reproducing": ["reproduce", "Reproduction"],
    "harness.api.data": ["prepare", "PreparedData"],
    "harness.api.evaluating": ["evaluate"],
    "harness.api.checking": ["check_method", "CheckResult"],
    # For the author of a method.
    "harness.retriever": ["ContinualRetriever", "Context", "Hit", "Labels", "Outline", "Part", "Ranking", "Session"],
    "harness.documents": ["Anchor", "Corpus", "LabelledQuery", "Page", "Provenance", "Query", "Task"],
    "harness.settings": ["CORPUS", "Scope", "Settings"],
    "harness.spaces": ["Choice", "Range"],
    "harness.errors": ["UserError"],
    "harness.text": ["opening", "sentences", "words"],
    "harness._support.reporter": ["Reporter"],
    "harness.neural.training.pairs": ["Pair"],
    "harness.neural.training.sampling": ["PageSampler", "page_samplers"],
    # The same, but these import torch.
    "harness.neural.generative.backbone": ["Backbone"],
    "harness.neural.model_names": ["MODEL"],
    "harness.neural.training.loop": ["TrainingSettings"],
    # For the author of a benchmark.
    "harness.data.benchmarks.named": ["NamedBenchmark"],
    "harness.data.benchmarks.upstream": ["Listing", "UpstreamArchive", "UpstreamFile"],
    "harness.data.benchmarks.downloads": ["Downloads"],
    "harness.data.store": ["Tally"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = sorted(_MODULE_OF)

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from harness._support.reporter import Reporter
    from harness.api.checking import CheckResult, check_method
    from harness.api.comparing import CompareResult, compare
    from harness.api.data import PreparedData, prepare
    from harness.api.evaluating import evaluate
    from harness.api.reporting import ReportResult, report
    from harness.api.reproducing import Reproduction, reproduce
    from harness.api.run_result import RunResult
    from harness.api.runs import load_run, run
    from harness.api.suites import SuiteResult, suite
    from harness.api.sweeping import SweepResult, sweep
    from harness.api.trained import SearchHit, TrainedRetriever
    from harness.data.benchmarks.downloads import Downloads
    from harness.data.benchmarks.named import NamedBenchmark
    from harness.data.benchmarks.upstream import Listing, UpstreamArchive, UpstreamFile
    from harness.data.store import Tally
    from harness.documents import Anchor, Corpus, LabelledQuery, Page, Provenance, Query, Task
    from harness.errors import UserError
    from harness.neural.generative.backbone import Backbone
    from harness.neural.model_names import MODEL
    from harness.neural.training.loop import TrainingSettings
    from harness.neural.training.pairs import Pair
    from harness.neural.training.sampling import PageSampler, page_samplers
    from harness.retriever import Context, ContinualRetriever, Hit, Labels, Outline, Part, Ranking, Session
    from harness.settings import CORPUS, Scope, Settings
    from harness.spaces import Choice, Range
    from harness.text import opening, sentences, words


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


forwarding.install()
package_names.install()
