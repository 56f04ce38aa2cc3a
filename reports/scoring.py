"""Brings all rows of a comparison under one metric and one depth, whatever each run recorded."""

from collections.abc import Iterable
from dataclasses import replace

from harness.errors import UserError
from harness.metrics import measures
from harness.records.record import RunRecord
from reports.comparison import Comparison
from reports.judgments import metric_label
from reports.rows import Repeat

_EVIDENCE_SET_FAMILIES = (measures.KILT_R_PRECISION, "precision", "recall", "success_rate")


def headline_metrics(comparison: Comparison) -> list[str]:
    """The runs' headline metrics. The first is the one to report: the benchmark's own, or else the shallowest."""

    def precedence(record: RunRecord) -> tuple[bool, int, str]:
        is_users_choice = bool(record.settings.get("evaluation.metric"))
        return is_users_choice, measures.depth_needed(record.data.metric) or 0, record.data.metric

    records = sorted((repeat.record for repeat in comparison.repeats), key=precedence)
    return measures.canonical_names([record.data.metric for record in records])


def chosen_metric(comparison: Comparison, named: str | None, notes: list[str]) -> str:
    """The metric that the user named, or else the runs' own. If they disagree, that is added to `notes`."""
    if named:
        return measures.canonical(named)
    headlines = headline_metrics(comparison)
    if len(headlines) > 1:
        notes.append(
            f"On {comparison.title}, the runs have different headline metrics ({', '.join(headlines)}). All are "
            f"reported in {metric_label(comparison, headlines[0])}. --metric picks another."
        )
    return headlines[0]


def common_depth(comparison: Comparison, metric: str) -> int | None:
    """The smallest depth of the rows, if they differ in depth and searching deeper could change the metric."""
    depths = {row.record.depth for row in comparison.rows}
    if len(depths) == 1:
        return None
    # KILT's measures can look past their cut-off, for the remaining pages of an evidence set.
    reads_evidence_sets = measures.parse(metric).family in _EVIDENCE_SET_FAMILIES
    has_sets = any(repeat.has_multi_page_evidence for repeat in comparison.rows[0].repeats)
    if measures.depends_on_depth(metric) or (reads_evidence_sets and has_sets):
        return min(depths)
    return None


def with_metric(comparison: Comparison, metric: str, depth: int | None) -> Comparison:
    """The comparison with every run scored under `metric`, on rankings that are cut at `depth` if there is one."""
    rows = []
    for row in comparison.rows:
        repeats = [repeat.with_metrics([metric], depth) for repeat in row.repeats]
        rows.append(replace(row, repeats=repeats))
    return replace(comparison, rows=rows)


def require_same_queries(repeats: Iterable[Repeat]) -> None:
    """Refuse runs that agree in data and settings, and yet were scored on different queries."""
    first_by_split: dict[int, Repeat] = {}
    for repeat in repeats:
        first = first_by_split.setdefault(repeat.split_seed, repeat)
        if repeat.asked != first.asked:
            raise UserError(
                f"{first.record.id} and {repeat.record.id} were not scored on the same queries. Repeat the older one "
                "with --force, or name the runs to report without it."
            )
