"""KILT's measures on cases worked out on paper, so that they are checked without KILT's scorer or its files.

A letter is a page, and a string is a ranking or an evidence set. The rules of KILT's scorer are:

- Repeated pages are dropped from the ranking, and repeated sets from the evidence.
- R-precision: for each set of R pages, the share of them among the first R. The best set counts.
- The ranking is folded. A page in no set is a miss (-). A page in a set moves that set's one place to the end, once
  for each set that holds it. A set's place is a hit (+) if the whole set is found, and otherwise partial (p).
- With h hits among the first k places: precision is h / k, recall is h / sets, and success is h > 0.
"""

from typing import NamedTuple

import pytest

from harness.exchange.evaluation import evaluate_predictions
from harness.metrics.ranking import score_ranking
from tests.files import query, write_lines

CUTOFFS = (1, 2, 3, 10)


class Case(NamedTuple):
    """`precision` and `recall` are at each of `CUTOFFS`."""

    ranking: str
    evidence: list[str]
    r_precision: float
    precision: list[float]
    recall: list[float]

    def expected(self):
        scores = {"Rprec": self.r_precision}
        for k, precision, recall in zip(CUTOFFS, self.precision, self.recall, strict=True):
            scores[f"precision@{k}"] = precision
            scores[f"recall@{k}"] = recall
            scores[f"success_rate@{k}"] = 1 if recall else 0
        return scores


CASES = {
    # R = 1, and X is first. Folded: - + -.
    "one page, second": Case("XAY", ["A"], 0, [0, 1 / 2, 1 / 3, 1 / 10], [0, 1, 1, 1]),
    # Folded: +. Precision still divides by k, though there is one place.
    "k beyond the ranking": Case("A", ["A"], 1, [1, 1 / 2, 1 / 3, 1 / 10], [1, 1, 1, 1]),
    # {B} has R-precision 1. Folded: + - +, and {C} is never found.
    "several sets": Case("BXA", ["A", "B", "C"], 1, [1, 1 / 2, 2 / 3, 2 / 10], [1 / 3, 1 / 3, 2 / 3, 2 / 3]),
    # Both of the first two are gold. Folded: A gives p, B makes it +, X adds -. So a hit at k = 1 takes two pages.
    "two pages in one place": Case("ABX", ["AB"], 1, [1, 1 / 2, 1 / 3, 1 / 10], [1, 1, 1, 1]),
    # One of the first two is gold. Folded: p, then p - -, and B moves the place to the end: - - +.
    "a set's place is its last page's": Case("AXYB", ["AB"], 1 / 2, [0, 0, 1 / 3, 1 / 10], [0, 0, 1, 1]),
    # Two of the first three are gold. Folded: p -, since C never comes.
    "an incomplete set": Case("ABX", ["ABC"], 2 / 3, [0, 0, 0, 0], [0, 0, 0, 0]),
    # {A, B} has 1/2 and {C} has 0. Folded: p +. The partial set keeps its place, and pushes the hit down.
    "a partial set takes a place": Case("AC", ["AB", "C"], 1 / 2, [0, 1 / 2, 1 / 3, 1 / 10], [0, 1 / 2, 1 / 2, 1 / 2]),
    # {A, C} is the first two. Folded: A gives p p, C completes the second (p +), X adds -, B moves the first: + - +.
    "overlapping sets": Case("ACXB", ["AB", "AC"], 1, [1, 1 / 2, 2 / 3, 2 / 10], [1 / 2, 1 / 2, 1, 1]),
    # {A} is the first one. Folded: A alone gives two places, in the order of the sets: p +.
    "a set inside an earlier one": Case("A", ["AB", "A"], 1, [0, 1 / 2, 1 / 3, 1 / 10], [0, 1 / 2, 1 / 2, 1 / 2]),
    # The same sets in the other order. Folded: + p.
    "a set inside a later one": Case("A", ["A", "AB"], 1, [1, 1 / 2, 1 / 3, 1 / 10], [1 / 2, 1 / 2, 1 / 2, 1 / 2]),
    # There are two distinct sets, {A, B} and {C}. Folded: +.
    "a set given twice": Case("BA", ["AB", "BA", "C"], 1, [1, 1 / 2, 1 / 3, 1 / 10], [1 / 2, 1 / 2, 1 / 2, 1 / 2]),
    # The set is {A}, so R = 1, and X is first. Folded: - +.
    "a page twice in a set": Case("XA", ["AA"], 0, [0, 1 / 2, 1 / 3, 1 / 10], [0, 1, 1, 1]),
    # The ranking is X A B, and one of its first two is gold. Folded: - +.
    "pages twice in the ranking": Case("XXAAB", ["AB"], 1 / 2, [0, 1 / 2, 1 / 3, 1 / 10], [0, 1, 1, 1]),
    # An empty provenance is a second set, which can never be found. Folded: +.
    "an empty set": Case("A", ["", "A"], 1, [1, 1 / 2, 1 / 3, 1 / 10], [1 / 2, 1 / 2, 1 / 2, 1 / 2]),
    # R = 3 though only one page is ranked. Folded: p.
    "a ranking shorter than R": Case("B", ["ABC"], 1 / 3, [0, 0, 0, 0], [0, 0, 0, 0]),
    # Folded: - -.
    "no gold page": Case("XY", ["A", "BC"], 0, [0, 0, 0, 0], [0, 0, 0, 0]),
    # There is no place at all.
    "an empty ranking": Case("", ["A"], 0, [0, 0, 0, 0], [0, 0, 0, 0]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_case_worked_out_on_paper(name):
    case = CASES[name]
    scores = score_ranking(case.ranking, case.evidence, CUTOFFS)
    expected = case.expected()
    assert {measure: scores[measure] for measure in expected} == pytest.approx(expected, abs=1e-12)


def test_a_file_of_all_the_cases_scores_their_mean(tmp_path):
    gold = write_lines(tmp_path / "gold.jsonl", [query(name, "", *case.evidence) for name, case in CASES.items()])
    guess = write_lines(tmp_path / "guess.jsonl", [query(name, "", CASES[name].ranking) for name in sorted(CASES)])
    means = evaluate_predictions(guess, gold, CUTOFFS).means
    expected = [case.expected() for case in CASES.values()]
    for measure in expected[0]:
        total = sum(scores[measure] for scores in expected)
        assert means[measure] == pytest.approx(total / len(CASES), abs=1e-12)
