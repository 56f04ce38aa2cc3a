"""Scores a file of rankings against a file of gold. Each may be in KILT's format or in TREC's."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from harness._support.lines import read_lines
from harness.data.readers.cells import normal_id
from harness.data.readers.qrels import read_qrels
from harness.errors import FileError
from harness.exchange import trec
from harness.exchange.kilt import KILT_LINE, read_evidence, read_predictions
from harness.exchange.prediction import Prediction
from harness.metrics import measures
from harness.metrics.per_query import Gold
from harness.metrics.predictions import Evaluation, evaluate_rankings, kilt_metrics
from harness.metrics.ranking import DEFAULT_CUTOFFS

_TREC_LINE = "`query Q0 page rank score tag`"


def evaluate_files(guess: Path, gold: Path, metrics: Sequence[str], cutoffs: Sequence[int]) -> Evaluation:
    """Score by `metrics`, which are canonical names, or else by the usual ones at `cutoffs`."""
    is_kilt_guess = _first_line(guess).startswith(("{", "["))
    is_kilt_gold = _is_kilt_gold(gold)
    golds = read_evidence(gold) if is_kilt_gold else _read_graded(gold)
    if is_kilt_guess:
        rankings = {query_id: prediction.page_ids for query_id, prediction in read_predictions(guess).items()}
    else:
        rankings = _read_trec_rankings(guess)
    if not is_kilt_gold:
        rankings = _with_normal_ids(guess, rankings, golds)
    if not (is_kilt_guess and is_kilt_gold):
        rankings = _spelt_as_in_gold(rankings, golds)
    _require_answers(guess, rankings, gold, golds, KILT_LINE if is_kilt_guess else _TREC_LINE)

    names = list(metrics) or (kilt_metrics(cutoffs) if is_kilt_gold else _trec_metrics(cutoffs))
    if not is_kilt_gold and measures.KILT_R_PRECISION in names:
        names = measures.canonical_names([*names, measures.TREC_R_PRECISION])
    _check_thresholds(names, gold, golds)
    return evaluate_rankings(rankings, golds, names)


def evaluate_predictions(guess: Path, gold: Path, cutoffs: Sequence[int] = DEFAULT_CUTOFFS) -> Evaluation:
    """Score the KILT predictions in the file `guess` against the evidence in the file `gold`."""
    golds = read_evidence(gold)
    rankings = {query_id: prediction.page_ids for query_id, prediction in read_predictions(guess).items()}
    _require_answers(guess, rankings, gold, golds, KILT_LINE)
    return evaluate_rankings(rankings, golds, kilt_metrics(cutoffs))


def _require_answers(
    guess: Path, rankings: Mapping[str, Sequence[str]], gold: Path, golds: Mapping[str, Gold], line_form: str
) -> None:
    """Refuse two files that have no query in common, whose scores would all be 0."""
    if not any(rankings.get(query_id) for query_id, of_query in golds.items() if of_query.qrels):
        problem = f"it ranks no page for any labelled query of {gold.name}"
        raise FileError(
            guess, None, f"{problem}. Check that the query ids match, and that each line reads {line_form}."
        )


def _trec_metrics(cutoffs: Sequence[int]) -> list[str]:
    at_cutoffs = [name for name in kilt_metrics(cutoffs) if name != measures.KILT_R_PRECISION]
    return ["map", measures.TREC_R_PRECISION, *at_cutoffs]


def _first_line(path: Path) -> str:
    return next((text.lstrip() for _, text in read_lines(path)), "")


def _is_kilt_gold(path: Path) -> bool:
    """Qrels may be JSON lines too, but lack KILT's keys."""
    if path.suffix.lower() == ".parquet":
        return False
    line = _first_line(path)
    return line.startswith("{") and ('"output"' in line or '"input"' in line)


def _read_graded(path: Path) -> dict[str, Gold]:
    return {query_id: Gold([], grades) for query_id, grades in read_qrels(path).items()}


def _read_trec_rankings(path: Path) -> dict[str, list[str]]:
    rankings = {}
    for query_id, prediction in trec.read_run(path).items():
        _require_distinct_pages(path, prediction)
        rankings[query_id] = trec.trec_eval_order(prediction)
    return rankings


def _with_normal_ids(path: Path, rankings: Mapping[str, list[str]], golds: Mapping[str, Gold]) -> dict[str, list[str]]:
    """The rankings with ids as the qrels' are read, so that what both files spell alike matches."""
    query_ids = _normal_ids(path, rankings, golds, "the queries")
    normal = {}
    for query_id, page_ids in zip(query_ids, rankings.values(), strict=True):
        judged_ids = golds[query_id].qrels if query_id in golds else {}
        normal[query_id] = _normal_ids(path, page_ids, judged_ids, f"the pages of query {query_id!r}")
    return normal


def _normal_ids(path: Path, ids: Iterable[str], judged_ids: Collection[str], where: str) -> list[str]:
    """Ids that have no judgment stay as they are, since they cannot match."""
    judged_fields = set(map(trec.encode_id, judged_ids))
    spelling_by_id: dict[str, str] = {}
    normal_ids = []
    for spelling in ids:
        name = normal_id(spelling)
        if trec.encode_id(name) not in judged_fields:
            name = spelling
        first_spelling = spelling_by_id.setdefault(name, spelling)
        if first_spelling != spelling:
            problem = f"among {where}, {first_spelling!a} and {spelling!a} are read as one id"
            raise FileError(path, None, f"{problem}. Keep one, or rename one in both files.")
        normal_ids.append(name)
    return normal_ids


def _spelt_as_in_gold(rankings: Mapping[str, list[str]], golds: Mapping[str, Gold]) -> dict[str, list[str]]:
    """An id with white space is percent-encoded in TREC's format, but not in KILT's or in a table."""
    respelt = {}
    for query_id, page_ids in zip(_matched(rankings, golds), rankings.values(), strict=True):
        respelt[query_id] = _matched(page_ids, golds[query_id].qrels) if query_id in golds else page_ids
    return respelt


def _matched(ids: Iterable[str], gold_ids: Collection[str]) -> list[str]:
    gold_by_field = {trec.encode_id(name): name for name in gold_ids}
    return [name if name in gold_ids else gold_by_field.get(trec.encode_id(name), name) for name in ids]


def _require_distinct_pages(path: Path, prediction: Prediction) -> None:
    """trec_eval refuses such a run too."""
    line_by_page: dict[str, int] = {}
    for line, page_id in sorted(zip(prediction.lines, prediction.page_ids, strict=True)):
        if page_id in line_by_page:
            problem = f"page {page_id!r} was already ranked for this query on line {line_by_page[page_id]}. Keep one."
            raise FileError(path, line, problem)
        line_by_page[page_id] = line


def _check_thresholds(names: Sequence[str], path: Path, golds: Mapping[str, Gold]) -> None:
    highest = max(chain.from_iterable(gold.qrels.values() for gold in golds.values()))
    for measure in map(measures.parse, names):
        if measure.rel > highest:
            problem = f"{measure.name} counts pages of grade {measure.rel} or higher, and the highest here is {highest}"
            raise FileError(path, None, f"{problem}. Check the file, or lower the threshold.")
