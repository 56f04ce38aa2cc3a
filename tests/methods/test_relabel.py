import math
from collections import Counter
from dataclasses import replace

import pytest

from harness.documents import Task
from harness.neural.training.pairs import labelled_pairs
from methods.graft2.labels import LabelBook
from methods.graft2.similarity import TextIndex
from methods.relabel.retriever import label_book
from methods.relabel.settings import MixSettings, TeacherSettings
from methods.relabel.teacher import relabelled
from methods.relabel.training_pairs import training_pairs
from tests.baselines.changing import labelled, sessions_of
from tests.methods.test_graft2 import BASE, SPLIT

LABELS = LabelBook().extended([labelled("mice at night", 0), labelled("zzz", 0), labelled("harbour", 2)])


def ids_of(shares, session):
    return {session.corpus[page].id: share for page, share in shares.items()}


def test_a_query_goes_to_the_heir_with_its_words_and_otherwise_stays_with_its_page():
    _, later = sessions_of(BASE, SPLIT)
    labels = relabelled(LABELS, later, TeacherSettings(heir_similarity=0.2, temperature=0.05, head_start=0.05))
    moved, stayed = (ids_of(shares, later) for shares in labels.shares)  # and the removed page's query is dropped
    assert moved == pytest.approx({"bird": 0, "owl": 1}, abs=1e-4)
    assert stayed == pytest.approx({"bird": 0.7311, "owl": 0.2689}, abs=1e-4)  # the softmax of 1 and 0


def test_without_a_teacher_a_label_only_follows_its_page():
    _, later = sessions_of(BASE, SPLIT)
    labels = relabelled(LABELS, later, TeacherSettings(heir_similarity=None))
    assert [ids_of(shares, later) for shares in labels.shares] == [{"bird": 1}, {"bird": 1}]


def test_queries_take_turns_and_their_pages_are_drawn_by_share():
    _, later = sessions_of(BASE, SPLIT)
    labels = LabelBook(LABELS.queries[:2], [{3: 0.25, 4: 0.75}, {1: 1}])
    pairs = training_pairs(later, labels, MixSettings(labelled=1, pseudo=0), scale=2000)
    counts = Counter(pair.pages for pair in pairs)
    assert counts[1,] == 1000
    assert counts[4,] == pytest.approx(750, abs=50)


def test_pseudo_queries_go_to_current_pages_and_fewer_to_those_with_labels():
    _, later = sessions_of(BASE, SPLIT)
    owl = next(page.number for page in later.new_pages() if page.id == "owl")
    labels = LabelBook().extended([labelled("Who hoots there", owl)])
    mix = MixSettings(labelled=0, pseudo=24, new_weight=2, span_words=2, key_words=3, borrowed_words=2)
    pairs = list(training_pairs(later, labels, mix, scale=1))
    counts = Counter(later.corpus[pair.pages[0]].id for pair in pairs)
    assert counts == {"bird": 8, "moon": 8, "owl": 4, "rock": 4}
    name, *drawn, span = (pair.text.removeprefix("Who hoots ") for pair in pairs if pair.pages == (owl,))
    assert name == "Owl"
    assert [len(text.split()) for text in drawn] == [3, 3]
    assert set(" ".join(drawn).split()) <= {"Owl", "Owls", "hunt", "mice", "night."}  # never the stop word
    assert span in SPLIT["owl"][1] and len(span.split()) == 2


def test_a_word_is_as_rare_as_its_stem_and_a_stop_word_is_nothing():
    index = TextIndex(["owls hunt", "an owl", "ducks"])
    expected = [1 + math.log(4 / 3), 1 + math.log(4 / 2), 0, 0]
    assert index.rarities(["Owl,", "duck", "an", "zebra"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "task"), [("Hi. Owls?", Task.DIALOGUE), ("An [START_ENT] owl [END_ENT]", Task.GENERIC)]
)
def test_a_replayed_query_is_cut_where_it_was_in_the_base_session(text, task):
    [session] = sessions_of(BASE)
    [pair] = labelled_pairs([replace(labelled(text, 0), task=task)])
    assert list(training_pairs(session, label_book([pair]), MixSettings(labelled=1, pseudo=0), scale=1)) == [pair]
