"""The files of TREC, MS MARCO, LoTTE, BRIGHT and Hugging Face are read as they come."""

import json
import re

import pandas as pd
import pytest

import harness
from harness.cli.data_tables import describe
from harness.data.readers.arrivals import BadArrivalError, arrival_ranks
from harness.data.readers.qrels import read_qrels
from harness.data.readers.scan import scan
from harness.data.readers.source import ReadOptions
from harness.errors import UserError
from tests.data.reading import read_source, write_files

DOCUMENTS = "id,text\nd1,amber\nd2,basalt\nd3,cobalt\n"
QUERIES = "qid,query\n1,which amber\n2,which basalt\n"
TREC_QRELS = "1 0 d1 2\n1 0 d3 0\n2 0 d2 1\n2 0 d9 -2\n"
GRADES = {"1": {"d1": 2, "d3": 0}, "2": {"d2": 1, "d9": -2}}


@pytest.fixture
def read(tmp_path):
    def write_and_read(contents, **options):
        return read_source(write_files(tmp_path / "data", contents), ReadOptions(**options))

    return write_and_read


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(**columns):
    return pd.DataFrame(columns).to_parquet()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qrels.txt", TREC_QRELS),
        ("qrels", TREC_QRELS.replace(" ", "   ").replace("\n", " \r\n")),
        ("qrels.tsv", TREC_QRELS.replace(" 0 ", " Q0 ").replace(" ", "\t")),
        ("2019qrels-pass.txt", TREC_QRELS.replace(" d", "\td")),
        ("qrels.covid-round5", TREC_QRELS.replace(" 0 ", " 4.5 ")),
        ("test.qrels", TREC_QRELS.replace(" 0 ", "\t").replace(" ", "\t")),
        ("qrels.csv", TREC_QRELS.replace(" ", ",")),
        ("qrels.txt", "qid iter docno rel\n" + TREC_QRELS),
        ("qrels/test.tsv", "query-id\tcorpus-id\tscore\n" + TREC_QRELS.replace(" 0 ", " ").replace(" ", "\t")),
    ],
)
def test_qrels_keep_every_grade_in_any_form(name, text, read, tmp_path):
    found = read({"docs.csv": DOCUMENTS, "queries.csv": QUERIES, name: text})
    assert found.grades == read_qrels(tmp_path / "data" / name) == GRADES
    assert [query.evidence_ids for query in found.queries["dev"]] == [[["d1"]], [["d2"]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 d1 1\n1 0 d1 0\n", "line 2: page 'd1' has grade 0 for this query, but 1 on line 1"),
        ("1 0 d1 1\n1 0 d2\n", "line 2: .*3 cells, and the first row 4"),
        ("1 0 d1 1\n1 0 d2 high\n", "line 2: the relevance must be a number"),
        ("1 0 d1 inf\n", "no column"),
        ("1 0 d1 0.5\n", "line 1: the grade 0.5 is no whole number"),
        ("1 Q0 d1 1 9.5 bm25\n", "no column"),
        ("qid\tdocid\trel\n", "there is no judgment"),
    ],
)
def test_faulty_qrels_are_refused(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_qrels(write_files(tmp_path, {"qrels.txt": text}) / "qrels.txt")


def test_no_judgment_or_query_vanishes(read):
    qrels = "1 0 d1 1\n1 0 d1 1\n1 0 d2 0.5\n2 0 d2 0\n7 0 d1 1\n7 0 d2 0\n"
    found = read({"docs.csv": DOCUMENTS, "queries.csv": QUERIES + "3,unjudged\n", "qrels.txt": qrels})
    assert found.grades == {"1": {"d1": 1, "d2": 1}, "2": {"d2": 0}}
    assert sorted((tally.unit, tally.reason[:13], tally.count) for tally in found.tallies) == [
        ("grade", "it is a fract", 1),
        ("judgment", "it repeats an", 1),
        ("judgment", "its query is ", 2),
        ("query", "it has no jud", 1),
    ]


@pytest.mark.parametrize(
    ("column", "yes", "no"), [("Label", 1, 0), ("label", True, False), ("rel", 1, 0), ("judgment", "yes", "no")]
)
def test_a_grade_has_the_same_names_beside_the_query(column, yes, no, read):
    found = read({"docs.csv": DOCUMENTS, "queries.csv": f"query,doc_id,{column}\na,d1,{yes}\na,d2,{no}\n"})
    assert found.grades == {"q1": {"d1": 1, "d2": 0}}


@pytest.mark.parametrize(("label", "columns"), [("REFUTES", {}), ("0", {"relevance": ""})])
def test_a_label_that_is_no_grade_is_said_to_be_unread(label, columns, read):
    found = read({"docs.csv": DOCUMENTS, "queries.csv": f"query,doc_id,label\na,d1,{label}\n"}, columns=columns)
    assert found.grades == {"q1": {"d1": 1}}
    assert [tally.reason for tally in found.tallies] == ["it is not read: label"]


def test_a_key_that_comes_late_is_read_or_said_to_be_unread(read):
    documents = jsonl(*({"id": n, "text": "a"} for n in range(1000)), {"id": "x", "text": "a", "url": "u"})
    queries = jsonl(*({"query": n, "gold": n} for n in range(1000)), {"query": "x", "gold": 1, "excluded_ids": ["x"]})
    found = read({"docs.jsonl": documents, "queries.jsonl": queries})
    assert found.queries["dev"][-1].excluded_ids == ("x",)
    assert [tally.reason for tally in found.tallies] == ["it is not read: url"]


def after_a_thousand(usual, *late):
    """Tables whose `late` documents follow a thousand with the `usual` keys."""
    documents = jsonl(*({"id": n, "text": "a", **usual} for n in range(1000)), *late)
    return {"docs.jsonl": documents, "queries.csv": "query,gold\nx,1\n"}


def test_a_title_or_an_op_that_comes_late_is_read(read):
    titled = {"id": "x", "text": "a", "session": 1, "Title": "Amber"}
    found = read(after_a_thousand({"session": 0}, titled, {"id": 1, "session": 1, "op": "remove"}))
    assert [(page.title, page.removes) for page in found.pages[-3:]] == [("", False), ("Amber", False), ("", True)]
    assert not [tally for tally in found.tallies if tally.unit == "column"]


@pytest.mark.parametrize(
    ("usual", "late", "message", "columns"),
    [
        ({}, {"session": 1}, "the key session gives the session.*--column session=$", {"session": ""}),
        ({"name": "A"}, {"title": "B"}, "the key title gives the title.*--column title=name$", {"title": "name"}),
        ({}, {"op": "remove"}, "it removes a page, but no row has a time", {"op": ""}),
    ],
)
def test_a_late_key_that_does_not_fit_the_earlier_documents_is_refused(usual, late, message, columns, read):
    files = after_a_thousand(usual, {"id": "x", "text": "a", **late})
    with pytest.raises(UserError, match=f"docs.jsonl, line 1001: {message}"):
        read(files)
    assert [tally.reason for tally in read(files, columns=columns).tallies] == [f"it is not read: {next(iter(late))}"]


def test_an_empty_name_leaves_the_dates_unread(read):
    files = {"docs.csv": "id,text,date\nd1,amber,2024-01-01\n", "queries.csv": "query,gold\nx,d1\n"}
    found = read(files, columns={"date": ""})
    assert found.ranks == []
    assert [tally.reason for tally in found.tallies] == ["it is not read: date"]


@pytest.mark.parametrize(
    ("queries_id", "header", "columns"),
    [
        ("topic", "topic,docno,rel", {"query_id": "topic"}),
        ("topic", "qid,docno,rel", {"query_id": "topic"}),
        ("qid", "topic,hit,stars", {"query_id": "topic", "gold": "hit", "relevance": "stars"}),
        ("no", "topic,docno,rel", {"query_id": "no", "qrels.query_id": "topic"}),
    ],
)
def test_named_columns_reach_the_qrels(queries_id, header, columns, read):
    files = {"docs.csv": DOCUMENTS, "queries.csv": f"{queries_id},query\n1,a\n", "qrels.csv": f"{header}\n1,d1,3\n"}
    assert read(files, columns=columns).grades == {"1": {"d1": 3}}


def test_a_named_column_that_no_table_has_is_refused(read):
    with pytest.raises(UserError, match="have a column topc"):
        read({"docs.csv": DOCUMENTS, "queries.csv": QUERIES, "qrels.txt": TREC_QRELS}, columns={"query_id": "topc"})


def test_brights_filler_excludes_nothing(read):
    queries = parquet(id=["0", "1"], query=["a", "b"], gold_ids=[["d1"], ["d2"]], excluded_ids=[["N/A"], ["d3", "d1"]])
    found = read({"docs.csv": DOCUMENTS, "queries.parquet": queries})
    assert [query.excluded_ids for query in found.queries["dev"]] == [(), ("d3", "d1")]


def test_ms_marcos_archive(read):
    found = read(
        {
            "collection.tsv": '0\tAmber, a resin.\n1\t"Basalt" is a rock.\n',
            "queries.train.tsv": "5\tamber\n",
            "queries.dev.tsv": "6\tbasalt\n7\trock\n",
            "queries.dev.small.tsv": "6\tbasalt\n",
            "queries.eval.tsv": "8\tresin\n",
            "qrels.train.tsv": "5\t0\t0\t1\n",
            "qrels.dev.small.tsv": "6\t0\t1\t1\n",
        }
    )
    assert found.texts == {"0": "Amber, a resin.", "1": '"Basalt" is a rock.'}
    assert (found.grades, [query.id for query in found.queries["train"]]) == ({"6": {"1": 1}}, ["5"])
    assert found.unread_files == ["queries.dev.small.tsv", "queries.eval.tsv"]


def test_lottes_folder_has_two_data_sets_and_votes_that_are_no_grades(read):
    found = read(
        {
            "collection.tsv": "0\tAmber.\n1\tBasalt.\n",
            "questions.forum.tsv": "0\tresin?\n",
            "qas.forum.jsonl": jsonl({"qid": 0, "query": "resin?", "score": 0, "answer_pids": [0]}),
            "qas.search.jsonl": jsonl({"qid": 0, "query": "rock", "answer_pids": [1, 0]}),
        }
    )
    assert found.datasets == ["forum", "search"]
    assert [query.grades for query in found.queries["dev"]] == [{"0": 1}, {"1": 1, "0": 1}]


@pytest.mark.parametrize(
    "topics",
    [
        "<top>\n<num> Number: 051\n<title> Topic: R&D on\namber\n\n<desc> Description:\nAll of it.\n</top>\n",
        '<?xml version="1.0"?>\n<topics><topic number="51"><query>R&amp;D on amber</query><desc>All of it.</desc>'
        "</topic></topics>",
    ],
)
def test_trec_topics(topics, read):
    files = {"docs.csv": DOCUMENTS, "topics.51-100.txt": topics, "qrels.51-100.txt": "51 0 d1 1\n"}
    assert [(query.id, query.text) for query in read(files).queries["dev"]] == [("51", "R&D on amber")]
    assert read(files, columns={"query": "desc"}).queries["dev"][0].text == "All of it."


def test_columns_without_a_header_are_named_by_position_and_never_guessed(read):
    files = {"docs.tsv": "d1\tA resin\tAmber\n", "queries.csv": "query,gold\na,d1\n"}
    with pytest.raises(UserError, match="give each column's position"):
        read(files)
    assert read(files, columns={"id": "1", "text": "2", "title": "3"}).texts == {"d1": "A resin"}
    for header in ("key\twords", "0\t1", "col1\tcol2"):
        with pytest.raises(UserError, match="there is no column id"):
            read(files | {"docs.tsv": f"{header}\nd1\tA resin\n"})


@pytest.mark.parametrize(
    "texts",
    [
        ['"Amber" is a resin', "b"],
        ['"Amber', 'is 3"', "c"],
        ['"Amber"', 'a 3" nail'],
        ['"Amber"', "b"],
        ["a", '"never closed'],
        ['"a ""b"" c"', '"d" e', "f"],
    ],
)
def test_quotes_in_a_tsv_file_come_back_whether_or_not_its_writer_quoted(texts, read):
    expected = {f"d{n}": text for n, text in enumerate(texts)}
    joined = "".join(f"{name}\t{text}\n" for name, text in expected.items())
    quoted = pd.DataFrame({"id": list(expected), "text": texts}).to_csv(sep="\t", index=False)
    for table in (joined, "id\ttext\n" + joined, quoted):
        assert read({"docs.tsv": table, "queries.csv": "query,gold\na,d1\n"}).texts == expected


def test_a_quoted_tsv_cell_may_hold_tabs_and_lines_but_not_be_cut_short(read):
    table = 'id\ttext\nd1\t"a\tb\nc"\nd2\t"e ""f"""\n'
    files = {"queries.csv": "query,gold\na,d1\n"}
    assert read(files | {"docs.tsv": table}).texts == {"d1": "a\tb\nc", "d2": 'e "f"'}
    with pytest.raises(UserError, match=r"line 4: .*cut short"):
        read(files | {"docs.tsv": table[:-5]})


def shards(corpus="corpus/corpus", queries="queries/queries", qrels="qrels/test"):
    return {
        f"{corpus}-00000-of-00002.parquet": parquet(_id=["d1"], text=["amber"]),
        f"{corpus}-00001-of-00002.parquet": parquet(_id=["d2"], text=["basalt"]),
        f"{queries}-00000-of-00002.parquet": parquet(_id=["1"], text=["a"]),
        f"{queries}-00001-of-00002.parquet": parquet(_id=["2"], text=["b"]),
        f"{qrels}-00000-of-00001.parquet": parquet(qid=["1", "2"], docid=["d1", "d2"], score=[1.0, 2.0]),
    }


@pytest.mark.parametrize(
    ("files", "named"),
    [
        (shards(), {}),
        (shards("corpus", "queries", "qrels"), {}),
        (shards("corpus/test", "queries/test", "data/test"), {}),
        (shards("data/corpus", "data/queries", "data/qrels"), {}),
        (shards("a/x", "b/y"), {"documents": "a", "queries": "b"}),
        (shards("a/x", "b/y"), {"documents": "a/x-00001-of-00002.parquet", "queries": "b/y-00000-of-00002.parquet"}),
    ],
)
def test_every_shard_is_read_and_signed(files, named, read, tmp_path):
    found = read(files, files=named)
    assert (list(found.texts), found.grades, found.tallies) == (["d1", "d2"], {"1": {"d1": 1}, "2": {"d2": 2}}, [])
    signatures = set()
    for name in files:
        (tmp_path / "data" / name).write_bytes(files[name] + b"changed")
        signatures.add(scan(tmp_path / "data", ReadOptions(files=named)).signature())
    assert len(signatures) == len(files)


def test_a_missing_shard_is_refused(read):
    with pytest.raises(UserError, match="one of 2 shards, but its folder holds 1"):
        read(dict(list(shards().items())[1:]))


def test_a_train_file_beside_the_named_qrels_is_said_to_be_unread(read, tmp_path):
    elsewhere = write_files(tmp_path / "elsewhere", {"test.txt": TREC_QRELS, "train.txt": "", "letter.txt": ""})
    found = read({"docs.csv": DOCUMENTS, "queries.csv": QUERIES}, files={"qrels": elsewhere / "test.txt"})
    assert [(tally.file, tally.reason) for tally in found.tallies] == [("train.txt", "--qrels names another file")]


def test_a_named_folder_of_qrels_gives_every_split(read):
    files = {"docs.csv": DOCUMENTS, "queries.csv": QUERIES, "gold/test.txt": "1 0 d1 1", "gold/train.txt": "2 0 d2 1"}
    found = read(files, files={"qrels": "gold"})
    assert (found.grades, [query.id for query in found.queries["train"]]) == ({"1": {"d1": 1}}, ["2"])


def test_a_stray_file_does_not_replace_the_gold_column(read):
    found = read({"docs.csv": DOCUMENTS, "queries.csv": "qid,query,gold\n1,a,d2\n", "qrels-old.txt": TREC_QRELS})
    assert (found.grades, found.unread_files) == ({"1": {"d2": 1}}, ["qrels-old.txt"])


@pytest.mark.parametrize(
    "names",
    [
        "round-0 round-1 round-2 round-10",
        "t_-2 t_-1 t_0",
        "v1.1 v1.2 v1.9 v1.10 v2",
        "1.2.3 1.10.0 2.0",
        "0.1 0.2 1",
        "10.2021 12.2021 02.2022",
        "9/2021 1/2022",
        "2021.09 2021.10 2022.01",
        "2021-Q4 2022-Q1",
        "Q4-2021 Q1-2022",
        "Nov-2021 Jan-2022",
        "s1e9 s1e10 s2e1",
        "2-batch 10-batch",
        "20211231 20220101",
    ],
)
def test_sessions_come_in_natural_order(names):
    backwards = names.split()[::-1]
    assert arrival_ranks(backwards).tolist() == list(reversed(range(len(backwards))))


def test_prepare_prints_the_sessions_names_and_the_account(tmp_path, workspace, capsys):
    documents = "id,text,session,mood\nd1,a,drop-10,x\nd2,b,drop-9,x\nd3,c,Drop-9,x\n"
    folder = write_files(tmp_path / "data", {"docs.csv": documents, "queries.csv": "query,gold\na,d1\n"})
    prepared = harness.prepare(folder, metric="R(rel=1)@200", workspace=workspace.root)
    describe(prepared.data, prepared.split, as_json=False)
    printed = capsys.readouterr().out
    assert re.search(r"scored by recall@200.*new pages +2 +1\s+session +drop-9 +drop-10", printed, re.DOTALL)
    assert prepared.data.store.manifest.depth == 200
    assert len(prepared.left_out) == 1 and "mood" in prepared.left_out[0] and prepared.left_out[0] in printed


@pytest.mark.parametrize(
    "names",
    [
        "1.1 1.10",
        "1.9 1.10",
        "2021.9 2021.10",
        "t-1 t0 t1",
        "12.21 01.22",
        "122021 012022",
        "Q4-21 Q1-22",
        "1.2.21 2.1.21",
    ],
)
def test_sessions_with_two_orders_are_refused(names):
    with pytest.raises(BadArrivalError, match="depends on how they are read"):
        arrival_ranks(names.split())
