import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from harness.errors import FileError
from harness.exchange.evaluation import evaluate_predictions
from harness.metrics.ranking import folded_hits, score_ranking
from tests.files import query, write_lines


def test_the_best_evidence_set_counts():
    assert score_ranking("AXY", ["A", "BC"])["Rprec"] == 1
    assert score_ranking("BXC", ["A", "BC"])["Rprec"] == 0.5


def test_a_page_twice_in_one_set_counts_once():
    assert score_ranking("AX", ["AA"]) == score_ranking("AX", ["A"])


def test_a_page_twice_in_a_ranking_is_credited_once():
    assert score_ranking("AAA", ["AB"]) == score_ranking("A", ["AB"])


def test_a_set_takes_one_place_in_the_folded_ranking():
    assert folded_hits("BXCA", ["A", "BC"]) == [False, True, True]
    assert folded_hits("BX", ["BC"]) == [False, False]


def test_figures_worked_out_on_paper():
    assert score_ranking("XBYC", ["BC", "D", "D", ""], cutoffs=[3]) == pytest.approx(
        {
            "Rprec": 1 / 2,
            "precision@3": 1 / 3,
            "recall@3": 1 / 3,
            "success_rate@3": 1,
            "ndcg@10": (1 / math.log2(3) + 1 / math.log2(5)) / (1 + 1 / math.log2(3) + 1 / 2),
            "mrr": 1 / 2,
        }
    )


@given(st.permutations(range(15)), st.sets(st.integers(0, 14), min_size=1))
def test_ndcg_agrees_with_scikit_learn(ranking, relevant):
    expected = ndcg_score([[page in relevant for page in ranking]], [range(15, 0, -1)], k=10)
    assert score_ranking(ranking, [list(relevant)])["ndcg@10"] == pytest.approx(expected)


def test_nothing_is_reported_beyond_the_search_depth():
    assert {name.partition("@")[2] for name in score_ranking("A", ["A"], depth=5)} == {"", "1", "5"}


@pytest.mark.parametrize("name", ["hotpotqa", "wow", "mixed"])
def test_the_values_of_kilts_own_scorer(name, reference):
    folder = reference / "scorer"
    expected = json.loads((folder / "expected.json").read_text())[name]
    means = evaluate_predictions(folder / f"{name}-guess.jsonl", folder / f"{name}-dev-kilt.jsonl").means
    assert {key: means[key] for key in expected} == pytest.approx(expected, abs=1e-9, rel=0)


@pytest.mark.parametrize("second", [[], [query("b", "", [])], [query("b", "", ["9"])]])
def test_a_query_without_hits_counts_as_zero_in_any_order(second, tmp_path):
    gold = write_lines(tmp_path / "gold.jsonl", [query("a", "", ["1"]), query("b", "", ["2"]), query("c", "")])
    guess = write_lines(tmp_path / "guess.jsonl", [query("z", "", ["2"]), *second, query("a", "", [1])])
    result = evaluate_predictions(guess, gold)
    assert result.means["Rprec"] == 0.5
    assert (result.scored, result.unanswered, result.unlabelled, result.unknown) == (2, 1 - len(second), 1, 1)


@pytest.mark.parametrize(
    ("guesses", "message"),
    [
        ([query("other", "", ["1"])], "query ids match"),
        ([query("a", "", ["1"], ["2"])], "swapped"),
        ([query("a", "", ["1"])] * 2, "line 2"),
    ],
)
def test_predictions_that_would_be_misread_are_refused(guesses, message, tmp_path):
    gold = write_lines(tmp_path / "gold.jsonl", [query("a", "", ["1"])])
    with pytest.raises(FileError, match=message):
        evaluate_predictions(write_lines(tmp_path / "guess.jsonl", guesses), gold)
