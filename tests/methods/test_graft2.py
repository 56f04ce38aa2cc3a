import math

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from harness.documents import Query, Task
from harness.retriever import Context, Hit, Labels
from methods.graft.name_index import NameIndex
from methods.graft2 import ranker
from methods.graft2.heirs import heirs_of
from methods.graft2.labels import LabelBook, focus_words
from methods.graft2.retriever import Graft2
from methods.graft2.settings import Graft2Settings
from methods.graft2.signals import PART_DEPTH, Candidates, Knowledge, Retrieved, candidates_of, scores_in
from tests.baselines.changing import labelled, played, random_sessions, sessions_of
from tests.doubles import Listener, pages_of

BASE = {
    "bird": ("Bird", "Owls hunt mice at night. Ducks swim on ponds."),
    "rock": ("Rock", "Granite is hard stone."),
    "ship": ("Ship", "Sailors cross oceans."),
}
SPLIT = {
    "bird": ("Bird", "An animal with feathers."),
    "owl": ("Owl", "Owls hunt mice at night."),
    "moon": ("Moon", "Craters cover its surface."),
    "ship": None,
}


class Indifferent:
    """A part that scores every current page alike."""

    def search(self, queries, k=None):
        return [[Hit(page, 1.0) for page in self.corpus.current_numbers()] for _ in queries]


def test_the_heirs_of_a_page_are_the_added_pages_like_it_and_not_its_successor():
    _, later = sessions_of(BASE, SPLIT)
    heirs = heirs_of([0, 2], later, 0.2)
    assert {page: [later.corpus[heir].id for heir in found] for page, found in heirs.items()} == {0: ["owl"]}
    assert heirs_of([0, 2], later, 0.99) == {}


def test_a_label_is_divided_by_the_odds_and_otherwise_follows_its_page():
    book = LabelBook().extended([labelled("split", 0), labelled("edited", 1), labelled("gone", 2), labelled("kept", 3)])

    def scorers_for(queries):
        assert [query.text for query in queries] == ["split"]
        return [lambda pages: np.where(pages == 7, math.log(3), 0)]

    handed = book.handed_over({0: 5, 1: 6, 2: None}, {0: [7]}, scorers_for)
    assert [query.text for query in handed.queries] == ["split", "edited", "kept"]
    assert handed.shares == [pytest.approx({5: 0.25, 7: 0.75}), {6: 1}, {3: 1}]
    assert book.without([0, 1]).demand == {2: 1, 3: 1}


def test_the_nearest_queries_vote_with_the_square_of_their_cosine():
    book = LabelBook().extended([labelled("owl duck", 0), labelled("owls", 1), labelled("duck", 1), labelled("ox", 2)])
    assert book.votes([["owl"], ["zebra"]], voters=5) == [pytest.approx({0: 0.5, 1: 1}), {}]
    assert book.votes([["owl"]], voters=1) == [pytest.approx({1: 1})]
    assert LabelBook().votes([["owl"]], voters=5) == [{}]


def test_a_query_is_read_at_its_mention_or_its_last_turn():
    assert focus_words(Query("He met [START_ENT] Ada [END_ENT] there")) == ["ada"]
    turns = " ".join(map(str, range(100)))
    assert (focus_words(Query(turns))[0], focus_words(Query(turns, Task.DIALOGUE))[0]) == ("0", "60")


def test_a_page_that_a_ranking_lacks_scores_no_higher_than_any_in_it():
    full = [Hit(page, 200.0 - page) for page in range(PART_DEPTH)]
    absent = np.array([999])
    assert [scores_in(ranking, absent)[0] for ranking in (full, full[:1], [Hit(0, -3.0)], [])] == [101, 0, -3, 0]


def test_a_page_that_ties_with_a_rankings_last_is_told_from_one_that_is_not_in_it():
    dense = [Hit(page, 1.0) for page in range(PART_DEPTH)]
    retrieved = Retrieved(Query("owl"), dense, lexical=[Hit(0, 2.0), Hit(PART_DEPTH, 1.0)], classifier=[])
    known = Knowledge(LabelBook(), NameIndex(), np.zeros(0), np.zeros(PART_DEPTH + 1, bool))
    [candidates] = candidates_of([retrieved], known, Graft2Settings())
    last_two = {name: values[-2:].tolist() for name, values in candidates.signals.items()}
    assert (last_two["dense"], last_two["dense_listed"], last_two["lexical_listed"]) == ([1, 1], [1, 0], [0, 1])


def test_with_two_candidates_the_weights_are_those_of_logistic_regression(monkeypatch):
    monkeypatch.setattr(ranker, "_PENALTY", 0)
    random = np.random.default_rng(0)
    signals = random.normal(size=(400, 2, 2)) * [1, 30]
    differences = signals[:, 1] - signals[:, 0]
    golds = (differences @ [1, -0.02] + random.logistic(size=400) > 0).astype(int)
    examples = [
        (Candidates(np.arange(2), {"a": table[:, 0], "b": table[:, 1], "constant": np.ones(2)}), [gold])
        for table, gold in zip(signals, golds, strict=True)
    ]
    [[a, b]] = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-8).fit(differences, golds).coef_
    assert ranker.fitted_weights(examples) == pytest.approx({"a": a, "b": b, "constant": 0}, rel=1e-3)


def test_a_doubted_signal_gets_half_its_weight_and_the_others_make_up_for_it():
    random = np.random.default_rng(0)
    examples = []
    for gold in random.integers(2, size=200):
        truth = np.arange(2) == gold
        signals = {"weak": truth + random.normal(size=2), "doubted": truth + random.normal(size=2) / 4}
        examples.append((Candidates(np.arange(2), signals), [gold]))
    trusting = ranker.fitted_weights(examples)
    hedged = ranker.hedged_weights(examples, "doubted")
    assert hedged["doubted"] == pytest.approx(trusting["doubted"] / 2)
    assert hedged["weak"] > trusting["weak"] > 0


def graft2_after(sessions, labels, **settings):
    part, listener = Indifferent(), Listener()
    retriever = Graft2(Graft2Settings(**settings), Context(listener, parts=dict.fromkeys(Graft2.parts, part)))
    for session in sessions:
        part.corpus = session.corpus
        retriever.learn(session) if session.index else retriever.learn_base(session, labels)
    return retriever, listener


@pytest.mark.parametrize(("similarity", "first"), [(0.2, "owl"), (None, "bird")])
def test_the_queries_of_a_page_that_is_merged_away_find_its_heir(similarity, first):
    queries = [labelled("hooting", 0), labelled("pebbles", 1), labelled("harbour", 2)]
    sessions = sessions_of(BASE, {"bird": None if similarity else SPLIT["bird"], "owl": SPLIT["owl"]})
    retriever, listener = graft2_after(sessions, Labels(queries, queries), heir_similarity=similarity)
    [[page]] = pages_of(retriever.search([Query("hooting")], 1))
    assert sessions[-1].corpus[page].id == first
    assert (listener.measures["dropped_labels"], listener.notices) == (0, [])


@pytest.mark.parametrize(("held_out", "first"), [(0.4, "moon"), (0, "bird")])
def test_a_new_page_is_not_blamed_for_having_no_labels(held_out, first):
    pages = {f"page{number}": (f"Title{number}", "Words") for number in range(40)}
    queries = [labelled(f"query{number}", number + 1) for number in range(20)]
    sessions = sessions_of({"bird": BASE["bird"]} | pages, {"moon": SPLIT["moon"]})
    retriever, _ = graft2_after(sessions, Labels(queries, queries), held_out=held_out, signals={"demand": True})
    [ranking] = retriever.search([Query("unheard of")], 50)
    ids = [sessions[-1].corpus[hit.page].id for hit in ranking]
    assert min("moon", "bird", key=ids.index) == first  # neither has a label, but only the old one could have had


def test_without_held_out_queries_it_says_that_it_is_its_dense_part():
    retriever, listener = graft2_after(sessions_of(BASE), Labels([labelled("pebbles", 1)]))
    assert pages_of(retriever.search([Query("pebbles")], 3)) == [[0, 1, 2]]
    assert "ranks as its dense part" in listener.notices[0]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_history_only_current_pages_are_found(seed, tmp_path):
    part = Indifferent()
    sessions = random_sessions(seed)

    def entered():
        for session in sessions:
            part.corpus = session.corpus
            yield session

    def make():
        return Graft2(Graft2Settings(), Context(parts=dict.fromkeys(Graft2.parts, part)))

    labels = [labelled(page.text or "empty", page.number) for page in sessions[0].corpus]
    for session, retriever in played(make, entered(), tmp_path, labels):
        for pages in pages_of(retriever.search([Query(query.text) for query in labels], 100)):
            assert sorted(pages) == list(session.corpus.current_numbers())


class Shuffling:
    """A part that ranks all pages in an order of its own."""

    def __init__(self, seed, pages):
        self.order = np.random.default_rng(seed).permutation(pages).tolist()

    def search(self, queries, k):
        return [[Hit(page, 1 / rank) for rank, page in enumerate(self.order[:k], 1)] for _ in queries]


def test_a_deeper_search_only_adds_hits_below_the_others():
    [base] = sessions_of({f"page{number}": (f"Title{number}", "Words") for number in range(600)})
    parts = {name: Shuffling(seed, 600) for seed, name in enumerate(Graft2.parts)}
    queries = [labelled(f"query{page}", page) for page in parts["lexical"].order[:PART_DEPTH:5]]
    retriever = Graft2(Graft2Settings(), Context(parts=parts))
    retriever.learn_base(base, Labels(queries, queries))
    [shallow] = retriever.search([Query("owl")], 10)
    [deep] = retriever.search([Query("owl")], 500)
    assert deep[:10] == shallow
    assert len({hit.page for hit in deep}) == 500
    assert (np.diff([hit.score for hit in deep]) <= 0).all()
