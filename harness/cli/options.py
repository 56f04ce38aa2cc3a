"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harness._support.commas import comma_separated

if TYPE_CHECKING:
    from harness.workspace import Workspace

WorkspaceOption = Annotated[
    Path | None,
    Option("--workspace", help="Where everything is kept.", show_default="$HARNESS_WORKSPACE or ./workspace"),
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
MethodOption = Annotated[str | None, Option(help="A name from `harness list methods`, module:Class or file.py:Class.")]
AblationOption = Annotated[str | None, Option(help="A name from `harness list ablations`.")]
DataOption = Annotated[str | None, Option(help="A name from `harness list datasets`, or a path.", show_default="demo")]
ProfileOption = Annotated[str | None, Option(help="smoke, laptop or paper.", show_default="laptop")]
SeedOption = Annotated[int | None, Option(help="Seeds training.", show_default="0")]
SplitSeedOption = Annotated[int | None, Option(help="Seeds the split into sessions.", show_default="0")]
ConfigOption = Annotated[Path | None, Option("--config", help="A YAML file of settings. Flags win over it.")]
SetOption = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting. Repeatable.")]
DataArgument = Annotated[str, Argument(help="A name from `harness list datasets`, a folder, or a SQuAD-format file.")]
RunArgument = Annotated[str, Argument(help="A run's folder, id, start of id, or label.")]
NewFolderOption = Annotated[Path, Option("--out", help="A new folder to write into.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]
WorkersOption = Annotated[int | None, Option(min=1, help="Runs at a time.", show_default="1, or all that Ray fits")]
RayOption = Annotated[str | None, Option(metavar="ADDRESS", help="Run them as Ray tasks; local starts a cluster.")]
CpusOption = Annotated[int | None, Option(min=1, help="For each Ray task.", show_default="1")]
GpusOption = Annotated[
    float | None,
    Option(min=0, help="For each Ray task.", show_default="1 if the cluster has any and a method uses torch"),
]


def open_workspace(folder: Path | None) -> "Workspace":
    from harness.workspace import Workspace

    return Workspace.at(folder)


def listed(names: str) -> list[str]:
    """The items of a comma-separated flag."""
    return comma_separated(names)


def assigned(assignments: list[str] | None) -> dict[str, Any]:
    """The values of `--set`, by dotted key."""
    from harness._support.config_file import parse_assignment

    return dict(map(parse_assignment, assignments or []))
