"""`harness.run` and `harness.load_run`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness._support.console import score
from harness._support.process_group import ProcessGroup, is_launched_as_group
from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness.api import tracked
from harness.api.arguments import DataName, PathLike, chosen_values, config_and_label
from harness.api.run_result import RunResult
from harness.config import Method, RunConfig
from harness.errors import UserError
from harness.metrics.measures import canonical_names
from harness.records.finding import find_run
from harness.records.record import RunRecord
from harness.retriever import Context
from harness.running.estimate import Estimate
from harness.running.receipts import finished_run, write_receipt
from harness.running.runner import Run
from harness.settings import Overrides
from harness.workspace import Workspace
from sweeps.tuned import may_overlap, overlap_notice


def run(
    method: Method | None = None,
    *,
    ablation: str | None = None,
    data: "DataName | None" = None,
    profile: str | None = None,
    seed: int | None = None,
    split_seed: int | None = None,
    metric: str | Sequence[str] | None = None,
    overrides: Overrides | None = None,
    config: PathLike | None = None,
    label: str | None = None,
    device: str = "auto",
    checkpoint_minutes: float = 3,
    force: bool = False,
    workspace: PathLike | None = None,
    reporter: Reporter | None = None,
) -> RunResult:
    """Take one method through every session of a benchmark, and log it to MLflow.

    Work that any earlier run has done is reused, so calling it again resumes it, or returns at once.

    Args:
        method: A name from `harness list methods`, `module:Class`, or a subclass of `ContinualRetriever`.
        ablation: One of the method's ablations.
        data: The name of a benchmark, or the path of your files. By default `demo`.
        profile: `smoke`, `laptop` (the default) or `paper`.
        seed: Seeds training. By default 0.
        split_seed: Seeds the split into sessions. By default 0.
        metric: The headline metric in place of the benchmark's, such as `map`. Any further ones are recorded too.
        overrides: Settings by dotted key, such as `{"adapter.rank": 16}`.
        config: A YAML file that holds any of the above. The other arguments win over it.
        label: The run's name in tables and in MLflow.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.
        checkpoint_minutes: How often training saves its state.
        force: Compute every stage again.
        workspace: Where everything is kept. By default `$HARNESS_WORKSPACE` or `./workspace`.
        reporter: Takes progress and notices, which by default go to standard error. `Reporter()` is silent.

    Raises:
        UserError: For a mistake in the arguments or the data, with its cause and remedy.
    """
    arguments = {"method": method, "ablation": ablation, "data": data, "profile": profile, "label": label}
    values = requested_values(config, overrides, seed=seed, split_seed=split_seed, metric=metric, **arguments)
    run_config, label = config_and_label(values)
    place = Workspace.at(workspace)

    group, device = _process_group(device)
    if not group.leads:
        group.from_leader(None)  # by then the leader has prepared the data
        follower = Run(run_config, place, Context(device=device, team=group))
        follower.follow()
        group.from_leader(None)  # by then the leader has written the record
        return RunResult(RunRecord.read(follower.folder), follower.folder, place, method=run_config.retriever_type)

    with showing_progress(reporter) as display:
        planned = Run(run_config, place, Context(display, device, 60 * checkpoint_minutes, group))
        group.from_leader(None)
        warn_of_tuning_overlap(run_config, place, display)
        if planned.missing_stages(force):
            display.say(str(planned.estimate(force=force) or "No estimate of the time yet; --dry-run probes for one."))
        tracker = tracked.open_tracker(place, display)

        def observe(record: RunRecord, folder: Path) -> None:
            if record.status == "running" and record.sessions and not record.curves_so_far:
                display.say(f"Session {len(record.sessions) - 1}: VP {score(record.summary().vp[-1])}")
            tracker(record, folder)

        record = planned.execute(label=label, force=force, observer=observe)
        write_receipt(values, planned, place)
        group.from_leader(None)
    return RunResult(record, planned.folder, place, tracker.run_id, run_config.retriever_type, tracker.url)


def requested_values(
    config: PathLike | None,
    overrides: Overrides | None,
    *,
    split_seed: int | None,
    metric: str | Sequence[str] | None,
    **arguments: Any,
) -> dict[str, Any]:
    """The arguments of `run` that say what to run, by dotted key."""
    return chosen_values(config, overrides, {**arguments, "split.seed": split_seed, **_metric_settings(metric)})


def plan(values: dict[str, Any], device: str, workspace: Path | None, reporter: Reporter) -> Run:
    """What `run` would do, for `--dry-run`. It prepares the data, and trains nothing."""
    run_config, _ = config_and_label(values)
    return Run(run_config, Workspace.at(workspace), Context(reporter, device))


def probed_estimate(planned: Run, force: bool, reporter: Reporter) -> Estimate | None:
    """A probe that fails, as without a network for the model, does not stop a dry run."""
    try:
        return planned.estimate(force=force, probes=True)
    except UserError as error:
        reporter.notice(f"The probe gave no estimate. {error}")
        return None


def repeated(values: dict[str, Any], workspace: Path | None, reporter: Reporter) -> RunResult | None:
    """What `run` would return, if it has finished the same before. For the command, which need then import no torch."""
    place = Workspace.at(workspace)
    if is_launched_as_group() or may_overlap(place):
        return None
    finished = finished_run(values, place, reporter)
    if finished is None:
        return None
    record, folder = finished
    tracker = tracked.open_tracker(place, reporter)
    tracker(record, folder)
    return RunResult(record, folder, place, tracker.run_id, mlflow_url=tracker.url)


def warn_of_tuning_overlap(config: RunConfig, workspace: Workspace, display: Reporter) -> None:
    notice = overlap_notice(config, workspace)
    if notice:
        display.notice(notice)


def _metric_settings(metric: str | Sequence[str] | None) -> dict[str, Any]:
    names = canonical_names(metric or [])
    if not names:
        return {}
    return {"evaluation.metric": names[0], "evaluation.metrics": names[1:] or None}


def _process_group(device: str) -> tuple[ProcessGroup, str]:
    """Under `accelerate launch`, the processes that it started, and this one's device."""
    if not is_launched_as_group():
        return ProcessGroup(), device
    from harness.neural.training.parallel import AcceleratedGroup

    group = AcceleratedGroup(device)
    return group, group.device


def load_run(run: PathLike, *, workspace: PathLike | None = None) -> RunResult:
    """A run that was made earlier, finished or not.

    Args:
        run: Its folder, its id, the start of its id, or its label.
        workspace: Where it and its models are. By default the one that holds the folder, or else the usual one.
    """
    place = Workspace.at(workspace)
    folder = find_run(place, str(run)).resolve()
    holder = Workspace(folder.parent.parent)
    if workspace is None and folder.parent == holder.runs and holder.stages.is_dir():
        place = holder
    return RunResult(RunRecord.read(folder), folder, place)
