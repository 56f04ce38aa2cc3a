"""Methods made of other methods."""

import shutil
from dataclasses import replace
from typing import ClassVar

import pytest

from examples.rank_fusion import RankFusion
from harness import ContinualRetriever, Hit, Part, Query, UserError
from harness._support.config_file import read_config_file
from harness.config import resolve_values
from harness.errors import ProtocolError
from harness.records.extracts import config_text
from harness.retriever import Context
from harness.running.cleaning import survey
from harness.running.restore import restore
from harness.running.runner import Run
from harness.running.stages import StageCache
from tests.builders import changed_sessions, config_of, make_run, rankings_of
from tests.doubles import Listener
from tests.running.retrievers import CALLS, SPY, Spy

EVERY, LATER, NONE = [0, 1, 2, 3, 4], [1, 2, 3, 4], []


class Wrapper(ContinualRetriever):
    parts: ClassVar = {"inner": Spy}

    def search(self, queries, k):
        return self.part("inner").search(queries, k)


class Rewriter(Wrapper):
    def search(self, queries, k):
        return super().search([replace(query, text=query.text + " ") for query in queries], k)


class Nested(Wrapper):
    parts: ClassVar = {"inner": Part(RankFusion, settings={"first.k1": 2})}


class LongestTitleFirst(ContinualRetriever):
    """A reranker that stores no page."""

    parts: ClassVar = {"first": "bm25"}

    def search(self, queries, k):
        corpus = self.context.corpus
        rankings = self.part("first").search(queries)
        rescored = [[Hit(hit.page, len(corpus[hit.page].title)) for hit in ranking] for ranking in rankings]
        return [sorted(ranking, key=lambda hit: -hit.score) for ranking in rescored]


def kinds_of_calls():
    kinds = {kind for kind, _ in CALLS}
    CALLS.clear()
    return kinds


def test_fusion_equals_reciprocal_ranks_worked_out_from_plain_runs_of_its_parts(workspace):
    fusion = make_run(workspace, RankFusion, first__k1=1.7, offset=5)
    fusion.execute()
    plain = [
        make_run(workspace, "bm25", k1=1.7, evaluation__depth=100),
        make_run(workspace, "title_match", evaluation__depth=100),
    ]
    for run in plain:
        assert all(status.evaluated for status in run.stage_statuses())
        run.execute()
    for fused, *parts in zip(*(rankings_of(run.folder) for run in [fusion, *plain]), strict=True):
        expected = {}
        for part in parts:
            for rank, page in enumerate(part.page_ids, 1):
                expected[page] = expected.get(page, 0) + 1 / (5 + rank)
        assert fused.scores == sorted(expected.values(), reverse=True)[:10]
        assert fused.scores == [expected[page] for page in fused.page_ids]


def test_a_part_that_has_run_alone_neither_learns_nor_searches_again_but_counts_its_cost(workspace):
    alone = make_run(workspace, SPY).execute()
    CALLS.clear()
    run = make_run(workspace, Wrapper)
    whole = run.execute()
    assert not CALLS
    assert whole.summary() == alone.summary()
    for result, part in zip(whole.sessions, alone.sessions, strict=True):
        own = StageCache(workspace, Listener()).read(result.evaluation_key).manifest.journal
        assert result.cost.search_seconds == pytest.approx(own.seconds + part.cost.search_seconds)
        assert result.cost.train_seconds > part.cost.train_seconds
        assert result.cost.model_bytes == part.cost.model_bytes > 0
        assert result.curves == {"inner/loss": {1: 0.5}}
    assert all(status.evaluated for status in run.stage_statuses())


def test_queries_of_the_wholes_own_making_go_to_the_parts_model_as_of_that_session(workspace):
    plain = make_run(workspace, SPY)
    plain.execute()
    CALLS.clear()
    rewriter = make_run(workspace, Rewriter)
    rewriter.execute()
    assert kinds_of_calls() == {"search"}
    assert rankings_of(rewriter.folder) == rankings_of(plain.folder)


def test_a_part_that_is_too_shallow_searches_again_and_says_so(workspace):
    run = make_run(workspace, Wrapper, inner__method="bm25", inner__depth=2)
    assert "Raise inner.depth" in run.execute().notices[0]
    assert max(len(ranked.page_ids) for ranked in rankings_of(run.folder)) == 10


@pytest.mark.parametrize(
    ("change", "evaluation"),
    [({"inner__base": 1}, EVERY), ({"inner__later": 1}, LATER), ({"inner__search": 1}, EVERY), ({"seed": 1}, EVERY)],
)
def test_a_parts_setting_reaches_the_keys_of_the_whole(change, evaluation, workspace):
    assert changed_sessions(make_run(workspace, Wrapper), make_run(workspace, Wrapper, **change))[1] == evaluation


def test_tuning_on_validation_queries_leaves_the_whole_trained_for_the_test_queries(workspace):
    tuned = make_run(workspace, Wrapper, evaluation__queries="validation")
    assert changed_sessions(make_run(workspace, Wrapper), tuned) == (NONE, EVERY)


def test_the_whole_is_stale_once_a_part_came_out_differently(workspace, monkeypatch):
    whole = make_run(workspace, Wrapper)
    whole.execute()
    save = Spy.save
    monkeypatch.setattr(Spy, "save", lambda self, folder: (save(self, folder), (folder / "noise").touch()))
    make_run(workspace, SPY).execute(force=True)
    assert not any(status.evaluated for status in whole.stage_statuses())


def test_a_part_has_its_own_profile_and_can_be_replaced():
    config = config_of(Nested, inner__second__method="direct", inner__second__search__mode="fast")
    values = config.values()
    assert (values["inner.first.k1"], values["inner.second.backbone.model"]) == (2, "random:t5")
    assert config.changed == {"inner.second.method": "direct", "inner.second.search.mode": "fast"}
    assert config.search_mode == "fast"
    assert "inner.first.k1" not in config_of(Nested, inner__method="bm25").values()


def test_a_record_repeats_restores_and_keeps_its_parts(workspace, tmp_path):
    run = make_run(workspace, Nested, inner__offset=3)
    record = run.execute()
    (tmp_path / "config.yaml").write_text(config_text(record))
    assert Run(resolve_values(read_config_file(tmp_path / "config.yaml")), workspace).folder == run.folder
    assert all(holding.is_needed for holding in survey(workspace))
    judged = run.benchmark.judged("test", 0)[0]
    expected = next(each for each in rankings_of(run.folder) if each.after_session == 2)
    [found] = restore(record, workspace, Context(), session=2).retriever.search([judged.query], 10)
    assert [hit.score for hit in found] == expected.scores

    shutil.rmtree(workspace.stages / record.sessions[2].part_keys["inner.first"][:24])
    with pytest.raises(UserError, match="does not hold the model"):
        restore(record, workspace, Context(), session=2)


def test_a_reranker_reads_the_pages_that_have_arrived_and_no_others(workspace):
    record = make_run(workspace, LongestTitleFirst).execute()
    retriever = restore(record, workspace, Context(), session=1).retriever
    [ranking] = retriever.search([Query("town river")], 10)
    corpus = retriever.context.corpus
    assert ranking[0].score == max(len(corpus.title(hit.page)) for hit in ranking)
    assert len(corpus) == sum(record.data.size.pages[:2])

    class Peeking(LongestTitleFirst):
        def search(self, queries, k):
            return self.context.corpus[len(self.context.corpus)]

    with pytest.raises(ProtocolError, match="has not arrived"):
        make_run(workspace, Peeking).execute()


def test_two_classes_of_one_name_stay_two_parts(workspace):
    def made(page):
        class Fixed(Wrapper):
            def search(self, queries, k):
                return [[Hit(page, 1)] for _ in queries]

        return Fixed

    class Both(Wrapper):
        parts: ClassVar = {"inner": made(0), "other": made(1)}

    run = make_run(workspace, Both, split__sessions=1)
    run.execute()
    assert {ranked.page_ids[0] for ranked in rankings_of(run.folder)} == {run.benchmark.page_id(0)}


def test_a_run_that_is_deeper_than_a_part_says_so(workspace):
    [notice] = make_run(workspace, LongestTitleFirst, first__depth=5, split__sessions=1).execute().notices
    assert "The part first ranks 5 pages where 10 are wanted" in notice


class Learning(Wrapper):
    def learn(self, session): ...


class Endless(Wrapper):
    parts: ClassVar = {"inner": f"{__name__}:Endless"}


class Misnamed(Wrapper):
    parts: ClassVar = {"seed": "bm25"}


class Lost(Wrapper):
    parts: ClassVar = {"iner": "bm25"}


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        (RankFusion, {"first__k2": 1}, "Did you mean first.k1"),
        (RankFusion, {"k1": 1}, "first.k1"),
        (RankFusion, {"first": "dpr"}, "first.method"),
        (RankFusion, {"first__k1": -1}, "In the part first: The setting k1 cannot be -1"),
        (RankFusion, {"first__method": "bm52"}, "Did you mean bm25"),
        (RankFusion, {"first__ablation": "none_such"}, "In the part first: Unknown bm25 ablation"),
        (Learning, {}, "Give it: load, save"),
        (Endless, {}, "a part of itself"),
        (Misnamed, {}, "named seed"),
        (Lost, {}, "Did you mean iner"),
    ],
)
def test_a_mistake_is_named(method, change, message, workspace):
    with pytest.raises(UserError, match=message):
        make_run(workspace, method, **change).execute()


def test_a_part_can_be_set_that_the_ablation_of_a_part_has_chosen():
    config = config_of("rerank", first__ablation="with_dpr", first__second__hard_negatives=0)
    assert config.values()["first.second.method"] == "dpr"
    assert config.changed["first.second.hard_negatives"] == 0
