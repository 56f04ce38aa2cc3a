"""`harness evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.errors import UserError
from harness.metrics.ranking import DEFAULT_CUTOFFS

_DEFAULT_KS = ",".join(map(str, DEFAULT_CUTOFFS))


def evaluate(
    guess: Annotated[Path, Argument(help="Predictions in KILT's format, or a TREC run.")],
    gold: Annotated[Path, Argument(help="A KILT task file with provenance, or qrels.")],
    ks: Annotated[str, Option(help="The cut-offs for precision, recall and success.")] = _DEFAULT_KS,
    as_json: options.JsonOption = False,
    metric: Annotated[
        list[str] | None,
        Option(help="Such as map, ndcg@20 or 'P(rel=2)@10', in place of the usual ones. Repeat it, or use commas."),
    ] = None,
) -> None:
    """Score a file of rankings as KILT's scorer or trec_eval does, from 0 to 1."""
    from harness.api import evaluating
    from harness.cli.output import print_json, print_table
    from harness.metrics.measures import KILT_R_PRECISION, label

    cutoffs = ks.split(",")
    if not all(k.strip().isdecimal() and int(k) > 0 for k in cutoffs):
        raise UserError(f"Cannot read --ks {ks!r}. Give positive whole numbers, such as 1,5,10.")
    result = evaluating.evaluate(guess, gold, ks=map(int, cutoffs), metrics=metric or ())
    if as_json:
        print_json(result.means)
    else:
        rows = []
        for name, mean in result.means.items():
            is_misnamed = name == KILT_R_PRECISION and result.judgments == "qrels"
            rows.append([f"{name} ({label(name, 'qrels')})" if is_misnamed else name, f"{mean:.4f}"])
        print_table(f"{guess.name}: {result.scored:,} queries", ["Measure", "Mean"], rows)
