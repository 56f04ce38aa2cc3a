import numpy as np
import pytest
from scipy.optimize import approx_fprime

from baselines.dsi.row_insertion import InsertionSettings, OutputRows, insertion_loss
from harness._support.reporter import Reporter
from harness.errors import UserError
from harness.retriever import Labels
from tests.baselines.changing import QUERIES, WORDS, labelled, listening_retriever, played, random_sessions, sessions_of
from tests.builders import config_of
from tests.doubles import pages_of, retriever_of

SPANS_ONLY = {"queries__generated": 0}


def test_the_loss_worked_out_on_paper_and_its_gradient_by_differences():
    settings = InsertionSettings(balance=0.25, new_margin=1, old_margin=2, decay=0.5)
    problem = (np.array([1.0, 0]), 3, np.array([[0.0, 1], [1, 1]]), np.array([9.0, 1]), np.zeros(2), settings)
    row = np.array([1.0, 2])
    loss, grad = insertion_loss(row, *problem)
    assert loss == 0.25 * (3 + 1 - 1) ** 2 + 0.75 * (3 - 1 + 2) ** 2 + 0.5 * 5
    assert grad == pytest.approx(approx_fprime(row, lambda row: insertion_loss(row, *problem)[0]), abs=1e-5)


def test_each_added_page_wins_for_its_own_queries_and_no_old_row_or_winner_changes():
    means = np.random.default_rng(0).normal(size=(60, 16)).astype(np.float32) + 1
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    output = OutputRows(np.arange(40), 20 * means[:40], means[:40])
    output.insert(range(40, 60), means[40:], {}, InsertionSettings(), Reporter())
    assert (output.rows[:40] == 20 * means[:40]).all()
    assert pages_of(output.search(means, 1)) == [[page] for page in range(60)]


def test_an_edit_that_leaves_the_queries_alike_keeps_the_learned_row():
    rows, means = np.array([[9, 0, 5], [0, 9, 0]], np.float32), np.eye(3, dtype=np.float32)[:2]
    output = OutputRows(np.arange(2), rows, means)
    origin = output.remove([0])[0]
    output.insert(range(2, 3), means[:1], {2: origin}, InsertionSettings(), Reporter())
    assert output.pages.tolist() == [1, 2] and output.rows[1].tolist() == [9, 0, 5]


@pytest.mark.parametrize("ablation", [None, "no_optimisation"])
def test_it_ranks_just_the_current_pages_after_each_session(ablation, tmp_path):
    def make():
        return retriever_of("incdsi", ablation=ablation, **SPANS_ONLY)

    for session, retriever in played(make, random_sessions(1, tmp_path), tmp_path):
        [ranking] = pages_of(retriever.search(QUERIES[:1], 99))
        assert sorted(ranking) == list(session.corpus.current_numbers())


def test_a_tiny_model_finds_old_and_new_pages_with_its_encoder_frozen(tmp_path):
    pages = [(word, (word, word)) for word in WORDS]
    base, later = sessions_of(dict(pages[:12]), dict(pages[12:]), scratch=tmp_path)
    retriever, heard = listening_retriever("incdsi", training__min_steps=40, training__max_steps=40, **SPANS_ONLY)
    retriever.learn_base(base, Labels([labelled("unlike any page", 3)]))
    before = retriever._encode_queries([(2, 70, 80, 1)])
    retriever.learn(later)
    assert (retriever._encode_queries([(2, 70, 80, 1)]) == before).all()
    assert (heard.measures["indexing_accuracy_old"], heard.measures["indexing_accuracy_new"]) == (100, 100)
    assert pages_of(retriever.search([labelled("unlike any page", 3)], 1)) == [[3]]


def test_pages_without_any_queries_are_refused():
    with pytest.raises(UserError, match="a page needs queries"):
        config_of("incdsi", queries__generated=0, queries__spans=0)
