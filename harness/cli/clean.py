"""`harness clean`"""

from typing import Annotated

from typer import Option

from harness.cli import options


def clean(
    trials: Annotated[bool, Option("--trials", help="Also free the models that only sweeps' trials need.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be freed.")] = False,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Show what the workspace holds, and free what no run in it needs. To let a run go, delete its folder."""
    from rich.filesize import decimal

    from harness.cli.output import print_json, print_table
    from harness.running.cleaning import free, survey

    place = options.open_workspace(workspace)
    totals: dict[str, dict[str, int]] = {}
    for holding in survey(place, keep_trials=not trials):
        fate = "freed" if not holding.is_needed and (dry_run or free(place, holding)) else "kept"
        total = totals.setdefault(holding.kind, dict.fromkeys(["kept", "kept_bytes", "freed", "freed_bytes"], 0))
        total[fate] += 1
        total[f"{fate}_bytes"] += holding.size_bytes
    if as_json:
        print_json({"dry_run": dry_run, "holdings": totals})
        return
    rows = [
        [kind, *(decimal(value) if "bytes" in key else value for key, value in total.items())]
        for kind, total in totals.items()
    ]
    print_table(str(place.root), ["", "Kept", "Size", "To free" if dry_run else "Freed", "Size"], rows)
