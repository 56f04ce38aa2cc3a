"""The methods that generate titles, on a corpus with edits and removals and with labels in later sessions."""

from dataclasses import replace

import numpy as np
import pytest

from harness.documents import Anchor, Query, Task
from harness.neural.generative.backbone import Backbone
from harness.neural.training.pairs import Pair
from harness.retriever import Context, ContinualRetriever
from harness.text import words
from methods.corpusbrain.rehearsal import RehearsalSettings, rehearsed_pages
from methods.graft.demand import in_links
from methods.graft.fusion import FusionSettings, bonuses
from methods.graft.name_index import NameIndex
from tests.builders import config_of, make_run, rankings_of
from tests.doubles import ListCorpus, Listener, session_of
from tests.histories import random_story
from tests.neural.changing import TITLES, ChangingCorpus, random_sessions

TASKS = (Task.FACT_CHECKING, Task.OPEN_DOMAIN_QA)
VARIANTS = [
    ("direct", None),
    ("sequential", None),
    ("retrain", None),
    ("corpusbrainpp", None),
    ("corpusbrainpp", "no_adapter_st"),
    ("corpusbrainpp", "no_adapter_mt"),
    ("corpusbrainpp", "individual"),
    ("genre", None),
    ("graft", None),
    ("relabel", None),
]


def retriever_on(corpus, method, ablation=None, listener=None, **overrides):
    config = config_of(method, ablation=ablation, **overrides)
    return config.retriever_type(config.settings, Context(listener or Listener(), corpus=corpus))


@pytest.fixture
def trained(monkeypatch):
    """The pairs of each training by its name, as the method hands them over. No step is taken."""
    pairs_by_name = {}

    def fit(self, model, pairs, settings, phase):
        pairs_by_name[str(phase.name)] = list(pairs)

    monkeypatch.setattr(Backbone, "fit", fit)
    return pairs_by_name


@pytest.mark.parametrize(("seed", "variant"), list(enumerate(VARIANTS)), ids=str)
def test_only_current_pages_are_trained_on_and_found_though_each_session_is_reloaded(seed, variant, trained, tmp_path):
    corpus = ChangingCorpus(tmp_path / "scratch", TASKS)
    for session in random_sessions(corpus, seed, 5):
        trained.clear()
        retriever = retriever_on(corpus, *variant)
        if session.index == 0:
            queries = [(f"where is {page.title}", page.id, TASKS[0]) for page in session.new_pages()]
            retriever.learn_base(session, corpus.labels(*queries))
        else:
            retriever.load(tmp_path / str(session.index - 1))
            retriever.learn(session)
        (tmp_path / str(session.index)).mkdir()
        retriever.save(tmp_path / str(session.index))

        targets = {page for pairs in trained.values() for pair in pairs for page in pair.pages}
        assert targets <= set(corpus.current_numbers())
        if variant[0] not in ("direct", "genre", "graft", "relabel"):
            assert targets >= set(session.new)
        [ranking] = retriever.search([Query("Oak Elm Ash Fir", TASKS[0])], 10)
        assert sorted(hit.page for hit in ranking) == list(corpus.current_numbers())


def every_old_number(session, count, random):
    return range(session.new.start)


@pytest.mark.parametrize("strategy", ["cluster", "random", f"{__name__}:every_old_number"])
def test_rehearsal_draws_from_the_old_pages_that_are_current(strategy):
    settings = RehearsalSettings(strategy=strategy, per_page=3, encoder="random:bert")
    corpus = ChangingCorpus()
    corpus.change(a="Oak", b="Elm", c="Ash", d="Fir", e="Yew")
    corpus.change(a="Oak", b=None)
    assert set(rehearsed_pages(corpus.change(c="Ash", f="Lime"), settings, Context())) == {3, 4, 5}
    assert rehearsed_pages(corpus.change(f=None), settings, Context()) == []
    assert rehearsed_pages(corpus.change(a="Oak", c="Ash", d="Fir", e="Yew"), settings, Context()) == []


def after_later_labels(tmp_path, *variant, **options):
    """R0 names three pages. Then one is edited and one removed, and then a session brings nothing but labels."""
    corpus = ChangingCorpus(tmp_path, TASKS)
    retriever = retriever_on(corpus, *variant, **options)
    session = corpus.change(a="Oak", b="Elm", c="Ash")
    retriever.learn_base(session, corpus.labels(("tall Oak", "a"), ("tall Elm", "b"), ("tall Ash", "c")))
    retriever.learn(corpus.change(a="Fir", b=None))
    labels = corpus.labels(("a claim", "a", Task.FACT_CHECKING), ("a question", "c", Task.OPEN_DOMAIN_QA))
    retriever.learn(replace(corpus.change(), labels=labels))
    return retriever


CLAIM = Pair("a claim", (3,))
QUESTION = Pair("a question", (2,))


@pytest.mark.parametrize(
    ("method", "ablation", "expected"),
    [
        ("corpusbrainpp", None, {"fact_checking": [CLAIM], "open_domain_qa": [QUESTION]}),
        ("corpusbrainpp", "no_adapter_mt", {"all_tasks": [CLAIM, QUESTION]}),
        ("sequential", None, {"all_tasks": [CLAIM, QUESTION]}),
        ("genre", None, {"finetuning": [CLAIM, QUESTION]}),
        ("graft", None, {"update": [CLAIM, QUESTION]}),
        ("relabel", None, {"update": [CLAIM, QUESTION]}),
        ("retrain", None, {"finetuning": [Pair("tall Ash", (2,)), Pair("tall Oak", (3,)), CLAIM, QUESTION]}),
    ],
)
def test_later_labels_train_the_weights_of_their_task(method, ablation, expected, trained, tmp_path):
    assert after_later_labels(tmp_path, method, ablation).learns_later_labels
    assert {name: trained[name] for name in expected} == expected


def test_direct_stays_frozen_under_later_labels(trained, tmp_path):
    assert not after_later_labels(tmp_path, "direct").learns_later_labels
    assert set(trained) == {"pretraining", "finetuning"}


@pytest.mark.parametrize(
    ("variant", "overrides"), [(["corpusbrainpp"], {"update__trains": "nothing"}), (["graft", "no_training"], {})]
)
def test_a_setting_that_leaves_later_labels_unused_is_noticed(variant, overrides, trained, tmp_path):
    listener = Listener()
    after_later_labels(tmp_path, *variant, listener=listener, **overrides)
    assert "labels of later sessions are not used" in listener.notices[-1]


def test_the_pairs_to_replay_follow_their_gold(trained):
    corpus = ChangingCorpus()
    retriever = retriever_on(corpus, "direct")
    retriever.learn_base(corpus.change(a="Oak", b="Elm"), corpus.labels(("oak", "a"), ("elm", "b")))
    corpus.change(a="Oak", b=None)
    assert retriever.labelled_pairs() == [Pair("oak", (2,))]


@pytest.mark.parametrize("seed", range(20))
def test_grafts_index_equals_that_of_the_snapshot_and_knows_which_pages_are_late(seed, tmp_path):
    corpus = ChangingCorpus()
    sessions = random_sessions(corpus, seed, 6)
    base_ids = {page.id for page in next(sessions).new_pages()}
    index = NameIndex()
    for session in sessions:
        index.extend(session, Listener())
        if seed % 2:
            index.save(tmp_path / str(session.index))
            index = NameIndex.load(tmp_path / str(session.index))

        current = corpus.current_numbers()
        snapshot = ListCorpus(replace(corpus[page], number=position) for position, page in enumerate(current))
        fresh = NameIndex()
        fresh.extend(session_of(snapshot), Listener())
        for text in [*TITLES, *(page.text for page in corpus)]:
            expected = {current[position]: value for position, value in fresh.evidence(words(text)).items()}
            assert index.evidence(words(text)) == pytest.approx(expected)

        base_ids &= corpus.number_of.keys()  # a page that returns is a new one
        assert {corpus[page].id for page in current if not index.is_late(page)} == base_ids


def test_an_edited_old_page_gets_no_late_bonus():
    corpus = ChangingCorpus()
    corpus.change(a="Oak", b="Elm")
    index = NameIndex()
    index.extend(corpus.change(a="Oak", c="Ash"), Listener())
    earned = bonuses(Query("oak or ash"), index, FusionSettings(weight=1, late_bonus=5))
    assert earned == pytest.approx({2: np.log(3), 3: np.log(3) + 5})


def test_the_links_of_retired_pages_do_not_count():
    corpus = ChangingCorpus()
    corpus.change(a="Oak", b="Elm", c="Ash")
    corpus.change(b="Elm", c=None)
    for number in (1, 2, 3):
        corpus.pages[number] = replace(corpus[number], anchors=(Anchor(0, 0, 1, 0),))
    assert in_links(corpus, np.random.default_rng(0)).tolist() == [1, 0, 0, 0]


def test_graft_replays_current_gold_and_makes_templates_of_later_labels(trained, tmp_path):
    corpus = ChangingCorpus(tmp_path)
    retriever = retriever_on(corpus, "graft", mix__new=20, mix__old=20, mix__replay=9, mix__alias_share=0)
    retriever.learn_base(corpus.change(a="Oak", b="Elm", c="Ash"), corpus.labels(("tall?", "a"), ("Elm gone", "b")))
    session = corpus.change(a="Fir", b=None)
    retriever.learn(replace(session, labels=corpus.labels(("Ash burns", "c"))))
    assert trained["update"][:2] == [Pair("Ash burns", (2,)), Pair("tall?", (3,))]
    assert set(trained["update"][2:]) == {Pair("Ash burns", (2,)), Pair("Fir burns", (3,))}


@pytest.mark.parametrize("method", ["corpusbrainpp", "retrain", "genre", "graft", "relabel"])
def test_a_corpus_may_be_emptied_and_filled_again(method, trained, tmp_path):
    corpus = ChangingCorpus(tmp_path)
    retriever = retriever_on(corpus, method)
    retriever.learn_base(corpus.change(a="Oak"), corpus.labels(("tall Oak", "a")))
    for changes in ({"a": None}, {"a": "Oak"}):
        retriever.learn(corpus.change(**changes))
        [ranking] = retriever.search([Query("tall Oak", Task.GENERIC)], 3)
        assert [hit.page for hit in ranking] == list(corpus.current_numbers())


class Delegating(ContinualRetriever):
    """Leaves each session to Direct, and declares nothing."""

    starts_from = "direct"

    def learn(self, session):
        self.base.learn(session)


@pytest.mark.integration
@pytest.mark.parametrize(
    "method", ["corpusbrainpp", "retrain", "genre", "graft", "examples.replay:Replay", f"{__name__}:Delegating"]
)
def test_a_run_on_tables_with_changes_and_later_labels_has_no_stale_hit(method, tmp_path, workspace):
    story = random_story(0)
    run = make_run(workspace, method, story.write(tmp_path / "data"), split__labels="every_session")
    record = run.execute()
    assert not any(session.measures.get("stale_hits") for session in record.sessions)
    for row in rankings_of(run.folder):
        assert row.page_ids and set(row.page_ids) <= story.snapshot(row.after_session).keys()
