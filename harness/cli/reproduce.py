"""`harness reproduce`"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from harness.cli import options

if TYPE_CHECKING:
    from harness.api.reproducing import Reproduction


def reproduce(
    benchmark: Annotated[str | None, Argument(help="See `harness list published`.", show_default="all")] = None,
    method: Annotated[str | None, Argument(help="A published method.", show_default="bm25, fusion, graft2")] = None,
    ablation: options.AblationOption = None,
    seed: Annotated[int, Option(help="Which of the row's runs.")] = 0,
    device: options.DeviceOption = "auto",
    force: Annotated[bool, Option("--force", help="Compute every stage again.")] = False,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Repeat published runs, and say whether the scores agree. It exits 1 if one does not."""
    from harness._support.progress import ConsoleReporter
    from harness.api import reproducing
    from harness.cli.output import print_json, print_table

    with ConsoleReporter().active() as display:
        results = reproducing.reproduce(
            benchmark,
            method,
            ablation=ablation,
            seed=seed,
            device=device,
            force=force,
            workspace=workspace,
            reporter=display,
        )
    if as_json:
        print_json({"runs": [_as_json(result) for result in results]})
    else:
        headers = ["Benchmark", "Method", *reproducing.MEASURES.values(), "Tolerance", ""]
        print_table("Your scores, with the published ones in brackets", headers, map(_row, results), text_columns=2)
        differences = [row for result in results if not result.agrees for row in _difference_rows(result)]
        if differences:
            title = "What else differs, and can change rounding"
            print_table(title, ["Benchmark", "Method", "", "Published", "Yours"], differences, text_columns=5)
    if not all(result.agrees for result in results):
        raise Exit(1)


def _row(result: "Reproduction") -> list[str]:
    scores = [f"{repeated:.2f} ({published:.2f})" for published, repeated in result.scores.values()]
    verdict = "agrees" if result.agrees else "DIFFERS"
    return [result.published.data.name, result.published.name, *scores, f"±{result.tolerance:g}", verdict]


def _difference_rows(result: "Reproduction") -> list[list[str]]:
    record = result.published
    return [[record.data.name, record.name, name, *values] for name, values in result.differences.items()]


def _as_json(result: "Reproduction") -> dict[str, Any]:
    return {
        "data": result.published.data.name,
        "method": result.published.method,
        "ablation": result.published.ablation,
        "run_dir": str(result.run.folder),
        "scores": {name: scores._asdict() for name, scores in result.scores.items()},
        "tolerance": result.tolerance,
        "agrees": result.agrees,
        "differences": result.differences,
    }
