"""`harness.evaluate`"""

from collections.abc import Iterable
from pathlib import Path

from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness.errors import UserError
from harness.exchange.evaluation import evaluate_files
from harness.metrics.measures import KILT_R_PRECISION, TREC_R_PRECISION, canonical_names
from harness.metrics.predictions import Evaluation
from harness.metrics.ranking import DEFAULT_CUTOFFS


def evaluate(
    guess: str | Path,
    gold: str | Path,
    *,
    ks: Iterable[int] = DEFAULT_CUTOFFS,
    metrics: str | Iterable[str] = (),
    reporter: Reporter | None = None,
) -> Evaluation:
    """Score a file of rankings as KILT's scorer or trec_eval does. The result's `means` are from 0 to 1.

    Args:
        guess: Predictions in KILT's format, or a TREC run, whose ties are broken as trec_eval breaks them.
        gold: A KILT task file with provenance, or qrels.
        ks: The cut-offs for precision, recall and success, unless `metrics` are named.
        metrics: Such as `["map", "ndcg@20", "P(rel=2)@10"]`. The result has them under their canonical names.
        reporter: Is told of queries that are left out or count as 0.
    """
    cutoffs = set(ks)
    if not all(isinstance(k, int) and k > 0 for k in cutoffs):
        raise UserError(f"Cannot use the cut-offs {ks}. Give positive whole numbers, such as 1, 5 and 10.")
    result = evaluate_files(Path(guess), Path(gold), canonical_names(metrics), sorted(cutoffs))
    remarks = {
        "labelled queries have no prediction, and count as 0": result.unanswered,
        "gold queries have no provenance, and are left out": result.unlabelled,
        "predictions are for ids that the gold file lacks, and are left out": result.unknown,
        "judged queries have no relevant page, and count as 0, as in trec_eval": result.without_relevant,
    }
    with showing_progress(reporter) as display:
        for remark, count in remarks.items():
            if count:
                display.notice(f"{count} {remark}.")
        if result.judgments == "qrels" and KILT_R_PRECISION in result.means:
            display.notice(
                f"{KILT_R_PRECISION} is KILT's, which on qrels is precision at 1. trec_eval's is {TREC_R_PRECISION}."
            )
    return result
