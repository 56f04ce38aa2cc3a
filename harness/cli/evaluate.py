"""`harness evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.errors import UserError


def evaluate(
    guess: Annotated[Path, Argument(help="Predictions in KILT's format.")],
    gold: Annotated[Path, Argument(help="A KILT task file with provenance.")],
    ks: Annotated[str, Option(help="The cut-offs for precision, recall and success.")] = "1,5,10,20",
    as_json: options.JsonOption = False,
) -> None:
    """Score a prediction file as KILT's own scorer does, from 0 to 1."""
    from harness.cli.output import print_json, print_table
    from harness.cli.progress import Display
    from harness.metrics.predictions import evaluate_predictions

    if not all(k.strip().isdecimal() and int(k) > 0 for k in ks.split(",")):
        raise UserError(f"Cannot read --ks {ks!r}. Give positive whole numbers, such as 1,5,10.")
    result = evaluate_predictions(guess, gold, sorted({int(k) for k in ks.split(",")}))
    display = Display()
    for count, remark in [
        (result.unanswered, "labelled queries have no prediction, and count as 0"),
        (result.unlabelled, "gold queries have no provenance, and are left out"),
        (result.unknown, "predictions are for ids that the gold file lacks, and are left out"),
    ]:
        if count:
            display.notice(f"{count} {remark}.")
    if as_json:
        print_json(result.means)
    else:
        rows = [[name, f"{mean:.4f}"] for name, mean in result.means.items()]
        print_table(f"{guess.name}: {result.scored:,} queries", ["Measure", "Mean"], rows)
