"""What `harness run` prints."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from harness._support.console import console, duration, score
from harness.api.run_result import ALL_DATA_SETS, run_title
from harness.cli.output import print_json, print_table
from harness.config import RunConfig
from harness.metrics.measures import label
from harness.records.final_measures import with_final_measures
from harness.records.record import RunRecord, Summary
from harness.running.estimate import Estimate
from harness.running.runner import Run
from harness.settings import leaves


def show_plan(job: Run, force: bool, as_json: bool, estimate: Estimate | None = None) -> None:
    """For `--dry-run`: the settings, which stages are in the cache, and what the others will cost."""
    config = job.config
    stages = [
        {
            "session": status.step.session,
            "pages": job.benchmark.ends[status.step.session],
            "training": "cached" if status.trained and not force else "to compute",
            "evaluation": "cached" if status.evaluated and not force else "to compute",
        }
        for status in job.stage_statuses()
    ]
    if as_json:
        print_json(
            {
                "run_dir": str(job.folder),
                "method": config.method,
                "ablation": config.ablation,
                "profile": config.profile,
                "data": job.data.name,
                "synthetic": job.data.store.manifest.synthetic,
                "settings": config.values(),
                "stages": stages,
                "estimate": asdict(estimate) if estimate else None,
            }
        )
        return
    title = f"{config.name} under {config.profile} (* changed by you; settings without effect are left out)"
    print_table(title, ["Setting", "Value", "Meaning"], _setting_rows(config), text_columns=3)
    rows = [list(stage.values()) for stage in stages]
    print_table(f"Stages on {job.data.title}", ["Session", "Pages", "Training", "Evaluation"], rows)
    if estimate:
        console().print(str(estimate))


def _setting_rows(config: RunConfig) -> list[list[str]]:
    rows = []
    for leaf in [*leaves(config.protocol), *config.method_leaves()]:
        if leaf.used:
            key = f"{leaf.key} *" if leaf.key in config.changed else leaf.key
            rows.append([key, json.dumps(leaf.value).strip('"'), leaf.description])
    return rows


def result_json(record: RunRecord, folder: Path, mlflow_run_id: str | None) -> dict[str, object]:
    record = with_final_measures(record, folder)
    recorded = record.sessions[0].scores
    return {
        "run_dir": str(folder),
        "mlflow_run_id": mlflow_run_id,
        **record.model_dump(include={"method", "ablation", "label", "profile", "search_mode"}),
        "data": record.data.name,
        "synthetic": record.data.synthetic,
        "queries": record.settings["evaluation.queries"],
        "remarks": record.remarks,
        "metric": record.data.metric,
        "metric_label": label(record.data.metric, record.data.judgments),
        **record.summary().model_dump(),
        "by_metric": {metric: record.summary(metric).model_dump(exclude={"matrix"}) for metric in recorded},
        "vp_by_task": {name: summary.vp for name, summary in record.task_summaries().items()},
        "vp_by_dataset": {name: summary.vp for name, summary in record.dataset_summaries().items()},
        "stale_hits": record.stale_hits,
        "cost": [cost.model_dump() for cost in record.costs],
        "notices": [*record.notices, *record.summary().drift_notes],
        "left_out": record.data.left_out,
        "self_matches": record.data.self_matches,
    }


def show_result(
    record: RunRecord, folder: Path, mlflow_run_id: str | None, as_json: bool, mlflow_url: str | None = None
) -> None:
    if as_json:
        print_json(result_json(record, folder, mlflow_run_id) | {"mlflow_url": mlflow_url})
        return
    asked_too = [name for name in record.settings.get("evaluation.metrics", []) if name != record.data.metric]
    record = with_final_measures(record, folder, [record.data.metric, *asked_too])
    overall = [
        {ALL_DATA_SETS: record.summary()},
        {label(metric, record.data.judgments): record.summary(metric) for metric in asked_too},
    ]
    sections = [record.dataset_summaries(), record.task_summaries(), *overall]
    print_table(
        run_title(record),
        ["", *(f"VP{result.session}" for result in record.sessions), "AP ↑", "BWT ↓", "FWT ↑", "Final ↑"],
        *(_rows(summaries, _overall_cells) for summaries in sections),
        _session_rows(record),
    )
    if len(record.sessions) > 1:
        print_table(
            "Final by the age of the gold pages, and BWT as drift (forgetting) plus crowding",
            ["", "Final old ↑", "Final new ↑", "Drift ↓", "Crowding ↓"],
            *(_rows(summaries, _breakdown_cells) for summaries in overall),
        )
    out = console()
    for notice in record.notes:
        out.print(f"Note: {notice}")
    out.print(f"Record: {folder}", soft_wrap=True)
    out.print(f"MLflow: run {mlflow_run_id}; see it with `harness ui`" if mlflow_run_id else "MLflow: not uploaded")
    if mlflow_url:
        out.print(f"Among the runs on its benchmark: {mlflow_url}", soft_wrap=True)


def _rows(summaries: dict[str, Summary], cells: Callable[[Summary], list[str]]) -> list[list[str]]:
    return [[name, *cells(summary)] for name, summary in summaries.items()]


def _overall_cells(summary: Summary) -> list[str]:
    return [*map(score, summary.figures), score(summary.final)]


def _breakdown_cells(summary: Summary) -> list[str]:
    drift = score(summary.drift)
    if summary.drift_range:
        least, most = summary.drift_range
        drift += f" ({score(least)} to {score(most)})"
    return [score(summary.final_old), score(summary.final_new), drift, score(summary.crowding)]


def _session_rows(record: RunRecord) -> list[list[str]]:
    """What stands under the scores, with a cell for each session."""
    rows = []
    if any(record.stale_hits):
        rows.append(["stale hits (%)", *map(score, record.stale_hits)])
    if record.costs:
        rows.append(["training (m:ss)", *(duration(cost.train_seconds) for cost in record.costs)])
        rows.append(["search (m:ss)", *(duration(cost.search_seconds) for cost in record.costs)])
    return rows
