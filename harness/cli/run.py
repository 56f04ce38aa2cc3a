"""`harness run`"""

from typing import Annotated, Any

from typer import Option

from harness.cli import options


def run(
    method: options.MethodOption = None,
    ablation: options.AblationOption = None,
    data: options.DataOption = None,
    profile: options.ProfileOption = None,
    seed: options.SeedOption = None,
    split_seed: options.SplitSeedOption = None,
    config: options.ConfigOption = None,
    assignments: options.SetOption = None,
    label: Annotated[str | None, Option(help="The run's name in tables and in MLflow.")] = None,
    device: options.DeviceOption = "auto",
    checkpoint_minutes: Annotated[float, Option(min=0, help="How often training saves its state.")] = 3,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show settings, cached stages and an estimate.")] = False,
    force: Annotated[bool, Option("--force", help="Compute every stage again.")] = False,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
    metric: Annotated[
        list[str] | None,
        Option(help="Such as map or ndcg@20. Repeatable; the first is the headline.", show_default="the benchmark's"),
    ] = None,
    log_model: Annotated[bool, Option("--log-model", help="Log the trained retriever as an MLflow model.")] = False,
    probe: Annotated[bool, Option(help="Whether --dry-run may try the method briefly, for its estimate.")] = True,
) -> None:
    """Take one method through every session, and log it to MLflow. Repeat the command to resume."""
    from harness._support.process_group import is_launched_as_follower
    from harness._support.progress import ConsoleReporter
    from harness.api import runs
    from harness.cli.run_tables import show_plan, show_result

    chosen: dict[str, Any] = {
        "ablation": ablation,
        "data": data,
        "profile": profile,
        "seed": seed,
        "split_seed": split_seed,
        "metric": metric,
        "overrides": options.assigned(assignments),
        "config": config,
        "label": label,
    }
    values = runs.requested_values(method=method, **chosen)
    if dry_run:
        with ConsoleReporter().active() as display:
            planned = runs.plan(values, device, workspace, display)
            estimate = runs.probed_estimate(planned, force, display) if probe else planned.estimate(force=force)
        show_plan(planned, force, as_json, estimate)
        return
    with ConsoleReporter().active() as display:
        earlier = None if force else runs.repeated(values, workspace, display)
        result = earlier or runs.run(
            method,
            **chosen,
            device=device,
            checkpoint_minutes=checkpoint_minutes,
            force=force,
            workspace=workspace,
            reporter=display,
        )
        if log_model and not is_launched_as_follower():
            display.say(f"MLflow model: {result.log_model(reporter=display)}")
    if not is_launched_as_follower():
        show_result(result.record, result.folder, result.mlflow_run_id, as_json, result.mlflow_url)
