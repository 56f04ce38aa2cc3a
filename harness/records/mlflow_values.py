"""What MLflow is told of a run record: its metrics, tags and data set."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harness._support.hashing import digest
from harness.data.split import SplitSettings
from harness.metrics.measures import depends_on_depth, label, parse
from harness.metrics.ranking import EVIDENCE_FAMILIES
from harness.records.comparable import ComparisonKey, is_protocol, setup_remarks
from harness.records.record import RunRecord, SessionResult, Summary

BENCHMARK_TAG = "benchmark"
NAME_TAG = "mlflow.runName"
CURVES = "curves/"

_MAX_KEY_LENGTH = 250
_DIGEST_LENGTH = 8
_MAX_NAME_LENGTH = 150


class Point(NamedTuple):
    """One value of an MLflow metric. None is not logged."""

    key: str
    value: float | None
    step: int


def metric_key(name: str) -> str:
    """A name within MLflow's alphabet: `recall@10` becomes `recall_at_10`."""
    spelt_out = name.replace("@", "_at_").replace("+", "p")
    parts = re.sub(r"[^\w./-]", "_", spelt_out).split("/")
    key = "/".join(part.strip(".") or "_" for part in parts)
    return key if len(key) <= _MAX_KEY_LENGTH else _with_digest(key, name)


def distinct_keys(names: Iterable[str]) -> dict[str, str]:
    """Each name's `metric_key`. A key that an earlier name has taken gets a digest of its own name at the end."""
    keys: dict[str, str] = {}
    taken = set()
    for name in dict.fromkeys(names):
        key = metric_key(name)
        keys[name] = _with_digest(key, name) if key in taken else key
        taken.add(keys[name])
    return keys


def _with_digest(key: str, name: str) -> str:
    ending = f"_{digest(name)[:_DIGEST_LENGTH]}"
    return key[: _MAX_KEY_LENGTH - len(ending)] + ending


def point_keys(record: RunRecord) -> dict[str, str]:
    """The key of each metric of the record's sessions. A later session changes no key of an earlier one."""
    points = [point for result in record.sessions for point in session_points(record, result)]
    return distinct_keys(point.key for point in [*points, *live_points(record)])


def session_points(record: RunRecord, result: SessionResult) -> Iterator[Point]:
    """A session's scores and cost, with the session as their step, and its training curves."""
    session = result.session
    summary = record.summary()
    yield Point("vp", summary.vp[session], session)
    for query_session, score in enumerate(summary.matrix[session]):
        yield Point(f"matrix/q{query_session}", score, session)
    for task, matrix in record.task_matrices().items():
        yield Point(f"vp_task/{task}", matrix[session][session], session)
    for dataset, matrix in record.dataset_matrices().items():
        yield Point(f"vp_dataset/{dataset}", matrix[session][session], session)
    for metric in result.scores:
        yield Point(f"vp_metric/{metric}", record.summary(metric).vp[session], session)
    for name, value in result.cost or ():
        yield Point(f"cost/{name}", value, session)
    for name, value in result.measures.items():
        yield Point(f"method/{name}", value, session)
    yield from _curve_points(session, result.curves)


def live_points(record: RunRecord) -> Iterator[Point]:
    """The curves of the session that is training."""
    return _curve_points(len(record.sessions), record.curves_so_far)


def _curve_points(session: int, curves: dict[str, dict[int, float]]) -> Iterator[Point]:
    for name, curve in curves.items():
        for step, value in curve.items():
            yield Point(f"{CURVES}session_{session}/{name}", value, step)


def final_points(record: RunRecord) -> Iterator[Point]:
    """The measures that only a finished run has."""
    summary = record.summary()
    last = record.sessions[-1].session
    for name in Summary.overall_measures():
        yield Point(name, getattr(summary, name), last)
    if record.costs:
        for name in ("train_seconds", "parallel_seconds", "search_seconds"):
            yield Point(f"cost/total_{name}", sum(getattr(cost, name) for cost in record.costs), last)


def benchmark_key(record: RunRecord) -> str:
    """A digest that two runs share only if their scores in MLflow can be compared."""
    return digest(ComparisonKey.of(record), record.data.metric, *_depth_remarks(record))[:_DIGEST_LENGTH]


def _depth_remarks(record: RunRecord) -> list[str]:
    """The depth, if a deeper search could change the headline metric."""
    measure = parse(record.data.metric)
    # KILT's measures at a cut-off look past it, for the remaining pages of an evidence set.
    reads_evidence_sets = measure.family in EVIDENCE_FAMILIES and record.data.judgments != "qrels"
    if depends_on_depth(measure.name) or (reads_evidence_sets and measure.cutoff):
        return [f"depth {record.depth}"]
    return []


def benchmark_title(record: RunRecord) -> str:
    """The same for a reader. It ends in the digest, since different data can have one name."""
    words = [
        record.data.name,
        _metric_label(record),
        *setup_remarks(record),
        *_depth_remarks(record),
        benchmark_key(record),
    ]
    return " · ".join(words)


def _metric_label(record: RunRecord) -> str:
    return label(record.data.metric, record.data.judgments)


def _name_with_changes(record: RunRecord) -> str:
    """Runs of one method must be told apart in a list, and in a chart's legend."""
    changes = [f"{key}={value}" for key, value in record.changed.items() if not is_protocol(key)]
    return record.label or textwrap.shorten(" ".join([record.name, *changes]), _MAX_NAME_LENGTH, placeholder=" …")


def tags_of(record: RunRecord) -> dict[str, str]:
    seed = record.settings["seed"]
    return {
        NAME_TAG: " · ".join([_name_with_changes(record), record.data.name, f"seed {seed}", *record.remarks]),
        "method": record.method,
        "ablation": record.ablation or "none",
        "data": record.data.name,
        "metric": _metric_label(record),
        BENCHMARK_TAG: benchmark_title(record),
        "seed": str(seed),
        "split_seed": str(record.settings["split.seed"]),
        "profile": record.profile,
        "queries": record.settings["evaluation.queries"],
        "labels": record.settings.get("split.labels", SplitSettings().labels),
        "join": record.settings.get("split.join", SplitSettings().join),
        "max_queries": str(record.settings.get("evaluation.max_queries", "all")),
        "search_mode": record.search_mode,
        "synthetic": str(record.data.synthetic).lower(),
        "harness.id": record.id,
        "harness.benchmark": benchmark_key(record),
        "harness.data_digest": record.data.digest,
    }


def dataset_input(record: RunRecord) -> Any:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    data = record.data
    source = json.dumps({"uri": data.name})
    profile = json.dumps({"num_rows": sum(data.size.pages)})
    dataset = Dataset(data.name, data.digest[:16], "local", source, profile=profile)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", record.settings["evaluation.queries"])])
