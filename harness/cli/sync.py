"""`harness sync`"""

from typer import Exit

from harness.cli import options


def sync(workspace: options.WorkspaceOption = None) -> None:
    """Upload the workspace's runs to MLflow. What is there already is not sent again."""
    from harness._support.progress import ConsoleReporter
    from harness.api.tracked import open_tracker
    from harness.records.finding import read_records, run_folders
    from harness.tracking import cause_of

    place = options.open_workspace(workspace)
    with ConsoleReporter().active() as display:
        tracker = open_tracker(place, display)
        tracker.replace_broken_database(thorough=True)
        uploaded = {}
        for folder, record in display.track(read_records(run_folders(place), display).items(), "Uploading"):
            if place.is_running(record.id):
                display.notice(f"{record.id} is running, and uploads itself.")
                continue
            try:
                uploaded[record.id] = tracker.upload(record, folder)
            except Exception as error:  # whatever the server or its driver raises
                display.notice(
                    f"MLflow did not take {record.id} ({cause_of(error)}). The records are safe on disk. Mend that, "
                    "or name another store in MLFLOW_TRACKING_URI, and sync again."
                )
                raise Exit(1) from error
    for name, run_id in uploaded.items():
        print(name, run_id)
