"""Scores many rankings by any measures. KILT's measures of evidence sets are ours, and ir_measures has the rest."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from harness.documents import MAX_GRADE
from harness.errors import UserError
from harness.metrics.measures import FAMILIES, KILT_R_PRECISION, Measure, parse
from harness.metrics.ranking import EVIDENCE_FAMILIES, score_evidence

_NO_PAGE = ""  # no page has an empty id


class Gold(NamedTuple):
    """What one query is scored against.

    Attributes:
        evidence: Alternative sets of page ids, any one of which answers it.
        grades: From a table of judgments (qrels), the grade of each judged page. They take the place of the evidence.
    """

    evidence: Sequence[Sequence[str]]
    grades: Mapping[str, int] | None = None

    @property
    def qrels(self) -> Mapping[str, int]:
        """The grades, or else grade 1 for every page of every evidence set."""
        if self.grades is not None:
            return self.grades
        return dict.fromkeys(chain.from_iterable(self.evidence), 1)


def score_queries(
    rankings: Sequence[Sequence[str]], golds: Sequence[Gold], names: Sequence[str]
) -> dict[str, list[float]]:
    """For each measure by canonical name, the score of each query from 0 to 1.

    A ranking is page ids, best first, and that order is never changed. A repeated page counts at its first place.
    """
    measures = [parse(name) for name in names]
    rankings = [list(dict.fromkeys(ranking)) for ranking in rankings]
    of_evidence = [measure for measure in measures if _is_of_evidence_sets(measure)]
    of_pages = [measure for measure in measures if measure not in of_evidence]
    has_grades = any(gold.grades is not None for gold in golds)

    scores = {measure.name: [0.0] * len(golds) for measure in measures}
    scores |= _library_scores(rankings, golds, measures if has_grades else of_pages)

    cutoffs = {measure.cutoff for measure in of_evidence if measure.cutoff}
    evidence_names = [measure.name for measure in of_evidence]
    for query, (ranking, gold) in enumerate(zip(rankings, golds, strict=True)):
        if evidence_names and gold.grades is None:
            kilt_scores = score_evidence(ranking, gold.evidence, cutoffs)
            for name in evidence_names:
                scores[name][query] = kilt_scores[name]
    return scores


def _is_of_evidence_sets(measure: Measure) -> bool:
    return measure.family in EVIDENCE_FAMILIES and measure.rel == 1 and not measure.judged_only


def _library_scores(
    rankings: Sequence[Sequence[str]], golds: Sequence[Gold], measures: Sequence[Measure]
) -> dict[str, list[float]]:
    import ir_measures

    if not measures or not golds:
        return {}
    qrels = {str(query): _safe_for_trec_eval(gold.qrels) for query, gold in enumerate(golds)}
    # trec_eval sorts by score and breaks ties by id, so each page gets a score that only tells its rank.
    # A query that is left out of the run scores 0.
    run = {}
    for query, ranking in enumerate(rankings):
        if ranking:
            run[str(query)] = {page: float(-rank) for rank, page in enumerate(ranking)}

    theirs = {measure.name: _library_measure(measure) for measure in measures}
    values = {measure: [0.0] * len(golds) for measure in theirs.values()}
    for result in ir_measures.iter_calc(list(values), qrels, run):
        values[result.measure][int(result.query_id)] = float(result.value)
    return {name: list(values[measure]) for name, measure in theirs.items()}


def _safe_for_trec_eval(grades: Mapping[str, int]) -> dict[str, int]:
    highest = max(grades.values(), default=0)
    if highest > MAX_GRADE:
        raise UserError(f"A judgment has the grade {highest}. Check that column, or scale it to at most {MAX_GRADE}.")
    # To trec_eval, every negative grade means that the page is not relevant and was not judged.
    safe = {page: max(grade, -1) for page, grade in grades.items()}
    if highest < 0:
        safe[_NO_PAGE] = 0  # it crashes on a query whose grades are all negative
    return safe


def _library_measure(measure: Measure) -> Any:
    import ir_measures

    if measure.family == KILT_R_PRECISION:
        # In a table of judgments each relevant page is an evidence set of its own, so KILT's R is 1.
        return ir_measures.P @ 1
    parameters: dict[str, int | bool] = {}
    if measure.cutoff:
        parameters["cutoff"] = measure.cutoff
    if measure.rel != 1:
        parameters["rel"] = measure.rel
    if measure.judged_only:
        parameters["judged_only"] = True
    return ir_measures.parse_measure(FAMILIES[measure.family].library_name)(**parameters)
