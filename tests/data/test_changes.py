"""Edits, removals, and queries and judgments with a time, from a user's tables to the benchmark."""

import json

import pytest

from harness.data.account import left_out
from harness.data.benchmark import Benchmark
from harness.data.catalog import Catalog, Sample
from harness.data.readers.source import ReadOptions
from harness.data.split import SplitSettings
from harness.data.statistics import benchmark_size
from harness.errors import FileError, UserError
from harness.running.notices import benchmark_notices
from tests.histories import Story, random_story

DOCUMENTS = [
    (0, "a", "apples"),
    (0, "b", "beans"),
    (0, "c", "corn"),
    (1, "a", "ripe apples"),
    (1, "b", None),
    (1, "d", "dates"),
    (2, "c", None),
    (3, "b", "broad beans"),
]


def opened(folder, workspace, options=None, max_queries=None, **split):
    store = Catalog(workspace).open(str(folder), options=options).store
    given = {key.removeprefix("split."): value for key, value in store.manifest.settings.items()}
    return Benchmark(store, SplitSettings(**given | split), max_queries)


def texts(benchmark, session):
    corpus = benchmark.corpus(session)
    return {corpus[number].id: corpus[number].text for number in corpus.current_numbers()}


def gold(benchmark, session):
    return {
        item.id: sorted(benchmark.page_id(page) for [page] in item.evidence)
        for item in benchmark.judged_so_far("test", session)
    }


def noted(benchmark):
    return {tally.reason: tally.count for tally in benchmark.store.manifest.noted if tally.unit != "session"}


def write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text.replace(" / ", "\n") + "\n")
    return folder


def test_an_edit_retires_a_number_and_a_removed_id_may_return(tmp_path, workspace):
    story = Story(DOCUMENTS, [(0, "q", "fruit", "test")], [(None, "q", "a", 1)])
    benchmark = opened(story.write(tmp_path / "data"), workspace)
    number = {(benchmark.page_id(page), int(benchmark.session_of([page])[0])): page for page in range(6)}

    assert benchmark.ends == [3, 5, 5, 6]
    assert benchmark.history.retired(1) == {number["a", 0]: number["a", 1], number["b", 0]: None}
    assert benchmark.history.retired(2) == {number["c", 0]: None}
    assert [benchmark.corpus(session).current(number["b", 0]) for session in range(4)] == [
        number["b", 0],
        None,
        None,
        number["b", 3],
    ]
    assert benchmark.corpus(3)[number["a", 0]].text == "apples"
    assert benchmark.corpus(3)[number["a", 0]].number == number["a", 0]
    assert benchmark.history.present_since([number["a", 1], number["b", 3]]).tolist() == [0, 3]
    size = benchmark_size(benchmark)
    assert (size.pages, size.edited, size.removed) == ([3, 1, 0, 1], [0, 1, 0, 0], [0, 1, 1, 0])
    assert not noted(benchmark)  # versions of one page are not pages that share a title


def test_a_judgment_holds_until_it_is_replaced_or_its_page_is_removed(tmp_path, workspace):
    queries = [(0, "moved", "x", "test"), (0, "lost", "y", "test"), (1, "early", "z", "test")]
    judgments = [(0, "moved", "a", 1), (2, "moved", "a", 0), (2, "moved", "d", 2), (0, "lost", "b", 1)]
    judgments += [(3, "early", "b", 1)]
    benchmark = opened(Story(DOCUMENTS, queries, judgments).write(tmp_path / "data"), workspace)

    assert [gold(benchmark, session) for session in range(4)] == [
        {"moved": ["a"], "lost": ["b"]},
        {"moved": ["a"]},
        {"moved": ["d"]},
        {"moved": ["d"], "early": ["b"]},  # the page that returns needs a new judgment
    ]
    assert benchmark.judged("test", 0, as_of=2)[0].grades == {"a": 0, "d": 2}
    assert benchmark_notices(benchmark, "test", 1) == [
        "After session 1, queries without gold are left out: 1 of Q0, 1 of Q1."
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_random_history_gives_the_snapshots_and_the_gold_that_playing_it_gives(tmp_path, workspace, seed):
    story = random_story(seed)
    benchmark = opened(story.write(tmp_path / "data"), workspace, labels="every_session", validation_share=0)
    for session in story.sessions:
        assert texts(benchmark, session) == story.snapshot(session)
        grades = {query: story.grades(query, session) for asked, query, _, _ in story.queries if asked <= session}
        relevant = {query: sorted(page for page in of if of[page] > 0) for query, of in grades.items()}
        tested = [query for _, query, _, split in story.queries if split == "test" and relevant.get(query)]
        assert gold(benchmark, session) == {query: relevant[query] for query in tested}
        assert all(item.grades == grades[item.id] for item in benchmark.judged_so_far("test", session))

        labels = benchmark.labels(session).train
        shown = [(query.text, sorted(benchmark.page_id(each.page) for [each] in query.evidence)) for query in labels]
        trained = [row for row in story.queries if (row[0], row[3]) == (session, "train")]
        assert sorted(shown) == sorted((text, relevant[query]) for _, query, text, _ in trained)
        current = set(benchmark.corpus(session).current_numbers())
        assert {each.page for query in labels for [each] in query.evidence} <= current


def test_one_table_gives_a_query_its_time_and_its_judgments_theirs(tmp_path, workspace):
    folder = write(
        tmp_path / "data",
        documents="id,text,Session / a,apples,v1.9 / b,beans,v1.10",
        queries="id,query,gold,SESSION / q,food,b,v1.11 / q,food,a,v1.10 / r,fruit,a,v1.9",
    )
    benchmark = opened(folder, workspace)

    assert benchmark.ends == [1, 2, 2]  # the last session brings only a judgment
    assert [gold(benchmark, session).get("q") for session in range(3)] == [None, ["a"], ["a", "b"]]
    sessions = [(tally.reason, tally.count) for tally in benchmark.store.manifest.noted if tally.unit == "session"]
    assert sessions == [("v1.9", 1), ("v1.10", 1), ("v1.11", 0)]


def test_by_dates_the_last_version_in_a_session_counts_and_a_query_falls_where_its_date_does(tmp_path, workspace):
    folder = write(
        tmp_path / "data",
        documents="id,text,date,op / a,one,2020-01-01, / a,two,2020-02-01,edit / b,beans,2020-03-01, "
        "/ c,corn,2021-01-01, / c,,2021-02-01,Delete / a,three,2021-03-01,",
        queries="id,query,gold,date / q1,x,b,2020-02-15 / q2,x,a,2020-03-02 / q3,x,a,2030-01-01",
    )
    benchmark = opened(folder, workspace, ReadOptions(sessions="date"), sessions=2, base_share=0.5)

    assert [texts(benchmark, session) for session in (0, 1)] == [
        {"a": "two", "b": "beans"},
        {"a": "three", "b": "beans"},
    ]
    assert [[item.id for item in benchmark.judged("test", session)] for session in (0, 1)] == [["q1"], ["q2", "q3"]]
    assert "2 rows of documents are never shown" in benchmark_notices(benchmark, "test", 1)[0]


def test_a_dump_of_every_page_in_every_session_edits_only_what_differs(tmp_path, workspace):
    documents = [(0, "a", "apples"), (0, "b", "beans"), (1, "a", "apples"), (1, "b", "peas"), (1, "c", "corn")]
    documents += [(2, "c", None), (3, "c", None)]
    story = Story(documents, [(None, "q", "x", "test")], [(None, "q", "a", 1)])
    benchmark = opened(story.write(tmp_path / "data"), workspace)

    assert benchmark_size(benchmark).edited == [0, 1, 0, 0]
    assert noted(benchmark) == {
        "it repeats the page as it stands, and is no edit": 1,
        "it removes a page that was removed already": 1,
    }


def test_judgments_that_cannot_count_at_their_time_are_counted(tmp_path, workspace):
    queries = [(1, "q", "x", "test"), (0, "r", "y", "test"), (0, "none", "z", "test")]
    judgments = [(0, "q", "a", 1), (0, "r", "d", 1), (2, "r", "b", 1), (2, "r", "c", 0), (0, "none", "a", 0)]
    benchmark = opened(Story(DOCUMENTS, queries, judgments).write(tmp_path / "data"), workspace)

    assert noted(benchmark) == {
        "it is older than its query, and counts from when that is asked": 1,
        "it is older than its page, and counts from when that arrives": 1,
        "its page was removed by then, so it does not count while the page is gone": 1,
    }
    assert left_out(benchmark.store.manifest) == ["Left out: 1 test query (no page is relevant to it at any time)."]


QUERIES = "id,query,gold / q,x,a"


@pytest.mark.parametrize(
    ("documents", "queries", "place", "cause"),
    [
        ("id,text,session,op / a,x,0, / z,,1,remove", QUERIES, "documents.csv:3", "no earlier session or date has"),
        ("id,text,session,op / a,x,1, / b,y,0, / a,,0,remove", QUERIES, "documents.csv:4", "no earlier session"),
        ("id,text,session / a,x,0 / a,y,1 / a,z,1", QUERIES, "documents.csv:4", "line 3, in the same session"),
        ("id,text,session,op / a,x,0, / a,y,1, / a,,1,remove", QUERIES, "documents.csv:4", "in the same session"),
        ("id,text,op / a,x, / b,,remove", QUERIES, "documents.csv:3", "no row has a time"),
        ("id,text / a,x / a,y", QUERIES, "documents.csv:3", "if this is an edit, each row a session"),
        ("id,text,session,op / a,x,0,drop", QUERIES, "documents.csv:2", "must be add, edit, remove or empty"),
        ("id,text,session / a,x,1", "id,query,gold,session / q,x,a,0", "queries.csv:2", "before any document's"),
        ("id,text,session / a,x,1", "id,query,gold,session / q,x,a,1 / r,y,a,", "queries.csv:3", "has no session"),
        ("id,text,session / a,x,1", "id,query,gold,session / q,x,a,1 / r,y,a,May", "queries.csv:3", "'May' cannot"),
        (
            "id,text,session / a,x,1",
            "id,query,gold,relevance,session / q,x,a,1,1 / q,x,a,2,01",
            "queries.csv:3",
            "but 1 on line 2, at the same time",
        ),
    ],
)
def test_a_contradiction_is_named_by_file_and_line(tmp_path, workspace, documents, queries, place, cause):
    with pytest.raises(FileError) as error:
        opened(write(tmp_path / "data", documents=documents, queries=queries), workspace)
    assert f"{error.value.path.name}:{error.value.line}" == place
    assert cause in str(error.value)


@pytest.mark.parametrize(("asked", "is_noted"), [("2023", True), ("2.023", False)])
def test_sessions_that_the_pages_and_the_queries_never_share_are_noted(tmp_path, workspace, asked, is_noted):
    documents = "id,text,session / a,x,2.023 / b,y,2.024"
    folder = write(tmp_path / "data", documents=documents, queries=f"id,query,gold,session / q,x,a,{asked}")
    assert any("write them alike" in reason for reason in noted(opened(folder, workspace))) == is_noted


def test_columns_of_these_names_that_mean_something_else_stay_unread(tmp_path, workspace):
    documents = "id,text,op / " + " / ".join(f"d{number},text,user{number}" for number in range(10))
    folder = write(tmp_path / "data", documents=documents, queries="id,query,gold,session / q,x,d1,f3a9")
    benchmark = opened(folder, workspace)
    assert not benchmark.has_moving_gold
    assert set(noted(benchmark)) >= {"it is not read: op", "it is not read: session"}

    folder = write(
        tmp_path / "timed", documents="id,text,session / a,x,0", queries="id,query,gold,session / q,x,a,f3a9"
    )
    assert gold(opened(folder, workspace, ReadOptions(columns={"queries.time": ""})), 0) == {"q": ["a"]}


def test_a_changing_corpus_is_not_cut_at_random_but_can_be_taken_as_it_ends(tmp_path, workspace):
    story = random_story(0)
    folder = story.write(tmp_path / "data")
    with pytest.raises(UserError, match="edits or removals"):
        opened(folder, workspace, order="random")
    assert texts(opened(folder, workspace, order="random", sessions=1), 0) == story.snapshot(3)


def test_a_smaller_benchmark_keeps_each_pages_whole_history(tmp_path, workspace):
    story = random_story(1)
    catalog = Catalog(workspace)
    catalog.open(str(story.write(tmp_path / "data")))
    store = catalog.sample(Sample(of="data", max_pages=16, seed=0)).store
    benchmark = Benchmark(store, SplitSettings(order="given", sessions=4))

    ids = {benchmark.page_id(number) for number in range(benchmark.ends[-1])}
    assert len(ids) == 16
    for session in story.sessions:
        assert texts(benchmark, session) == {
            name: text for name, text in story.snapshot(session).items() if name in ids
        }
        assert all(
            pages == sorted(page for page, grade in story.grades(query, session).items() if grade > 0 and page in ids)
            for query, pages in gold(benchmark, session).items()
        )
    assert gold(benchmark, 3)


def test_links_follow_edits_and_evidence_counts_once_a_set_is_whole(tmp_path, workspace):
    def page(name, text, target=None):
        anchors = (
            [{"paragraph_id": 1, "start": 0, "end": 3, "text": text[:3], "wikipedia_id": target}] if target else []
        )
        return {"wikipedia_id": name, "wikipedia_title": name, "text": [name, text], "anchors": anchors}

    def output(*pages):
        return {"provenance": [{"wikipedia_id": name} for name in pages]}

    files = {
        "D0.jsonl": [page("a", "see b", "b"), page("b", "old")],
        "D1.jsonl": [page("b", "new", "b"), page("c", "see a", "a")],
        "kilt++-test/nq-dev-kilt/Q0.jsonl": [{"id": "q", "input": "x", "output": [output("a", "b")]}],
    }
    for name, records in files.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text("\n".join(map(json.dumps, records)))
    benchmark = opened(tmp_path / "data", workspace)

    for session, expected in enumerate(["old", "new"]):
        corpus = benchmark.corpus(session)
        pages = {corpus[number].id: corpus[number] for number in corpus.current_numbers()}
        assert [corpus[anchor.target].text for anchor in pages["a"].anchors] == [expected]
        assert not pages["b"].anchors
        assert benchmark.judged("test", 0, session)[0].evidence == [[pages["a"].number, pages["b"].number]]


def many_gold_pages(folder):
    documents = [(number // 4, f"p{number}", "text") for number in range(12)]
    queries = [(None, f"q{number}", "x", "test") for number in range(8)]
    judgments = [(None, f"q{number}", f"p{page}", 1) for number in range(8) for page in (number, 11)]
    return Story(documents, queries, judgments).write(folder)


def test_a_query_may_join_with_its_first_gold_page_and_a_lopsided_split_says_so(tmp_path, workspace):
    last = opened(many_gold_pages(tmp_path / "data"), workspace)
    first = opened(tmp_path / "data", workspace, join="first_gold")

    assert benchmark_size(last).datasets["data"].test == [0, 0, 8]
    assert benchmark_size(first).datasets["data"].test == [4, 4, 0]
    assert [gold(first, session)["q0"] for session in range(3)] == [["p0"], ["p0"], ["p0", "p11"]]
    assert first.judged("test", 0)[0].grades == {"p0": 1}
    assert gold(first, 2) == gold(last, 2)
    assert "8 of the 8 queries fall into the last session" in benchmark_notices(last, "test", 2)[0]
    assert not benchmark_notices(first, "test", 2)


def test_with_kilts_evidence_a_query_joins_when_its_first_set_is_whole(workspace):
    store = Catalog(workspace).open("demo-60").store
    first = Benchmark(store, SplitSettings(join="first_gold"))
    whole = {
        (item.dataset, item.id): item.evidence for item in Benchmark(store, SplitSettings()).judged_so_far("test", 4)
    }

    assert any(len(pages) > 1 for evidence in whole.values() for pages in evidence)
    for session in first.sessions:
        arrived = {
            name: [pages for pages in sets if max(pages, default=0) < first.ends[session]]
            for name, sets in whole.items()
        }
        scored = {(item.dataset, item.id): item.evidence for item in first.judged_so_far("test", session)}
        assert scored == {name: sets for name, sets in arrived.items() if any(sets)}


def test_a_sample_of_queries_is_seeded_nested_and_by_session_and_data_set(workspace):
    store = Catalog(workspace).open("demo-60").store

    def ids(max_queries, **split):
        cells = {}
        for item in Benchmark(store, SplitSettings(**split), max_queries).judged_so_far("test", 4):
            cells.setdefault((item.session, item.dataset), set()).add(item.id)
        return cells

    everything, three, two = ids(None), ids(3), ids(2)
    assert max(map(len, everything.values())) > 3
    assert {cell: len(names) for cell, names in three.items()} == {
        cell: min(3, len(names)) for cell, names in everything.items()
    }
    assert all(two[cell] <= three[cell] <= everything[cell] for cell in everything)
    assert ids(3, partition_seed=1) != three
    assert list(Benchmark(store, SplitSettings(), 1).labels().validation) == list(
        Benchmark(store, SplitSettings()).labels().validation
    )


def test_under_moving_gold_the_digest_of_the_queries_knows_which_page_each_is(tmp_path, workspace):
    def digest_if_called(name):
        documents = "session,id,text / 0,a,apples / 0,c,corn / 1,a,ripe apples"
        folder = write(tmp_path / name, documents=documents, queries=f"id,query,gold / {name},corn,a")
        return opened(folder, workspace).judged_digest("test", 0)

    assert digest_if_called("q") == digest_if_called("r") != digest_if_called("c")
