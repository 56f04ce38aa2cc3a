"""Docids and training pairs while pages are edited and removed."""

import re

import pytest

from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.generative.docids import Docids
from harness.neural.training.loop import TrainingSettings
from harness.neural.training.pairs import Pair, current_pairs, pair_table, table_pairs, updated_table
from harness.retriever import Context
from harness.text import name_of
from tests.doubles import Listener
from tests.neural.changing import ChangingCorpus, random_sessions
from tests.neural.tries import contents


def backbone_of(context=None):
    return Backbone.start(BackboneSettings(model="random:t5", input_tokens=32), context or Context())


def docids_by_id(backbone, corpus):
    """What the trie holds, as text."""
    held = contents(backbone.docids.trie)
    assert sorted(held.values()) == list(corpus.current_numbers())
    assert all(list(path) == backbone.docids.paths[page].tolist() for path, page in held.items())
    return {corpus[page].id: backbone.tokenizer.decode(path).strip() for path, page in held.items()}


@pytest.mark.parametrize(
    ("sessions", "expected"),
    [
        ([{"a": "Oak"}, {"a": "Oak"}, {"a": "Oak"}], {"a": "Oak", "b": "Elm"}),
        ([{"a": "Elm", "b": "Oak"}], {"a": "Elm", "b": "Oak"}),
        ([{"c": "Oak", "a": "Oak"}], {"a": "Oak", "b": "Elm", "c": "Oak (2)"}),
        ([{"c": "Oak", "a": "Ash"}], {"a": "Ash", "b": "Elm", "c": "Oak"}),
        ([{"a": "Elm"}], {"a": "Elm (2)", "b": "Elm"}),
        ([{"a": "Elm"}, {"b": None}, {"a": "Elm"}], {"a": "Elm (2)"}),
        ([{"a": None}, {"a": "Oak"}], {"a": "Oak", "b": "Elm"}),
        ([{"a": None, "b": None}], {}),
    ],
    ids=["edits", "swap", "namesake", "freed", "taken", "number-stays", "returns", "all-gone"],
)
def test_an_edited_page_keeps_its_docid_if_it_can(sessions, expected):
    corpus = ChangingCorpus()
    backbone = backbone_of()
    for changes in [{"a": "Oak", "b": "Elm"}, *sessions]:
        backbone.add_titles(corpus.change(**changes))
    assert docids_by_id(backbone, corpus) == expected


@pytest.mark.parametrize("seed", range(12))
def test_after_any_history_the_trie_holds_the_snapshots_titles(seed, tmp_path):
    corpus = ChangingCorpus()
    backbone = backbone_of()
    docids, names = {}, {}
    for session in random_sessions(corpus, seed, 8):
        earlier_docids, earlier_names = docids, names
        names = {page_id: name_of(corpus, number) for page_id, number in corpus.number_of.items()}
        if not session.new and seed % 2:  # as for a method that does not follow changes
            names = {page_id: earlier_names[page_id] for page_id in names}
            continue
        backbone.add_titles(session)
        backbone.docids.save(tmp_path / str(session.index))
        backbone.docids = Docids.open(tmp_path / str(session.index))

        docids = docids_by_id(backbone, corpus)
        assert {page_id: re.sub(r" \(\d+\)$", "", docid) for page_id, docid in docids.items()} == names
        for page_id, name in names.items():
            if earlier_names.get(page_id) == name:
                assert docids[page_id] == earlier_docids[page_id]
            else:  # it has a number only if another page has the plain title
                assert name in docids.values()


def test_kept_pairs_follow_edits_and_lose_removed_pages():
    corpus = ChangingCorpus()
    corpus.change(a="Oak", b="Elm", c="Ash")
    pairs = [Pair("a", (0,), (0, 1)), Pair("b", (1,)), Pair("b and c", (1, 2)), Pair("c", (2,))]
    table = pair_table(pairs)
    listener = Listener()
    for changes in ({"a": "Fir"}, {"a": "Fir", "b": None}, {"b": "Elm"}):
        table = updated_table(table, corpus.change(**changes), listener)
    expected = [Pair("a", (4,), (0, 1)), Pair("b and c", (2,)), Pair("c", (2,))]
    assert list(current_pairs(pairs, corpus)) == expected
    assert sorted(table_pairs(table), key=lambda pair: pair.text) == expected
    assert listener.measures == {"dropped_pairs": 1}


def test_a_method_that_trains_on_retired_pages_trains_on_their_successors(tmp_path):
    def trained_on(pairs):
        corpus = ChangingCorpus(tmp_path / str(len(pairs)))
        listener = Listener()
        backbone = backbone_of(Context(listener, corpus=corpus))
        backbone.add_titles(corpus.change(a="Oak", b="Elm"))
        session = corpus.change(a="Ash", b=None)
        backbone.add_titles(session)
        backbone.train_on(pairs, TrainingSettings(), session)
        return listener

    stale = trained_on([Pair("tall", (0,)), Pair("gone", (1,))])
    current = trained_on([Pair("tall", (2,))])
    assert stale.curves == current.curves != {}
    assert stale.measures == current.measures | {"update/dropped_pairs": 1}
