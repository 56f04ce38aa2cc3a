"""A file that can be read in two ways is read rightly or refused."""

import pytest

from harness.data.account import UNJUDGED, UNKNOWN_QUERY, left_out
from harness.data.catalog import Catalog
from harness.data.readers.arrivals import BadArrivalError, arrival_ranks
from harness.data.readers.qrels import read_qrels
from harness.data.readers.source import ReadOptions
from harness.errors import UserError
from tests.builders import benchmark_of
from tests.data.reading import read_source, write_files

DOCUMENTS = {"docs.csv": "id,text\na,amber\nb,basalt\nc,cobalt\n"}


def read(folder, queries, qrels=None, **columns):
    files = DOCUMENTS | {"queries.csv": queries} | ({"qrels.csv": qrels} if qrels else {})
    return read_source(write_files(folder, files), ReadOptions(columns=columns))


def qrels_of(folder, text):
    return read_qrels(write_files(folder, {"qrels.csv": text}) / "qrels.csv")


@pytest.mark.parametrize("column", ["Rating", "relevance_score", "gain", "Relevant?"])
def test_grades_are_found_under_their_usual_names(column, tmp_path):
    assert qrels_of(tmp_path, f"qid,Doc ID,{column}\nx,a,0\nx,b,1\n") == {"x": {"a": 0, "b": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("qid,pid,points\nx,a,0\nx,b,3\n", "line 3: the column points may hold grades"),
        ("qid,pid,verdict\nx,a,bad\nx,b,good\n", "line 3: the column verdict may hold grades"),
        ("qid,pid,relevant\nx,7,31\n", "line 2: .*a page's id or a grade"),
        ("qid,pid,split\nx,a,train\ny,b,test\n", "line 3: the file mixes the splits"),
        ("qid,gold\nx,['a' ... 'c']\n", "line 2: .*cut short"),
        ("0,1,2\n5,7,1\n", "line 1: .*pandas' default header"),
        (",0,1,2\n0,5,7,1\n", "line 1: .*pandas' default header"),
        ("0,5,7,1\n1,5,8,0\n", "pandas' index"),
        ("3,x,a,1\n9,y,b,0\n", "pandas' index"),
        ("0,5,70\n1,6,80\n", "pandas' index"),
    ],
)
def test_doubtful_qrels_are_refused(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        qrels_of(tmp_path, text)


@pytest.mark.parametrize("text", ["0,0,a,1\n1,0,b,1\n", "0,a,1\n1,b,1\n", "qid,pid,annotator\n0,a,1\n1,b,2\n"])
def test_plain_qrels_are_not_doubted(text, tmp_path):
    assert qrels_of(tmp_path, text) == {"0": {"a": 1}, "1": {"b": 1}}


@pytest.mark.parametrize("labels", [("off_topic", "on_topic"), ("S", "C"), ("[0]", "[1]")])
def test_labels_that_differ_are_refused_until_left_out(labels, tmp_path):
    queries = "query,doc_id,label\nx,a,{}\nx,b,{}\n".format(*labels)
    with pytest.raises(UserError, match=r"line 3: .*--column relevance="):
        read(tmp_path, queries)
    assert read(tmp_path, queries, relevance="").grades == {"q1": {"a": 1, "b": 1}}


def test_a_querys_own_columns_are_no_grades(tmp_path):
    found = read(tmp_path, "query,doc_id,label,hops\nx,a,SUPPORTS,1\ny,b,REFUTES,2\n")
    assert found.grades == {"q1": {"a": 1}, "q2": {"b": 1}}


@pytest.mark.parametrize(("column", "named"), [("Split", {}), ("fold", {"split": "fold"})])
def test_the_qrels_may_name_the_split(column, named, tmp_path):
    found = read(tmp_path, "qid,query\nx,one\ny,two\n", f"qid,pid,{column}\nx,a,train\ny,b,test\n", **named)
    assert (found.grades, [query.id for query in found.queries["train"]]) == ({"y": {"b": 1}}, ["x"])


@pytest.mark.parametrize("cell", ["b, c", "b;c", "{'b', 'c'}", "['b' ... 'c']"])
def test_excluded_ids_that_would_exclude_too_little_are_refused(cell, tmp_path, workspace):
    folder = write_files(tmp_path / "data", DOCUMENTS | {"queries.csv": f'query,gold,excluded_ids\nx,a,"{cell}"\n'})
    with pytest.raises(UserError, match="line 2: the excluded id"):
        benchmark_of(folder, workspace, sessions=1)


def test_an_unknown_excluded_id_is_in_the_account(tmp_path, workspace):
    queries = "query,gold,excluded_ids\nx,a,lost\ny,a,N/A\nz,a,b\n"
    benchmark = benchmark_of(
        write_files(tmp_path / "data", DOCUMENTS | {"queries.csv": queries}), workspace, sessions=1
    )
    assert left_out(benchmark.store.manifest) == [
        "Kept: 1 test query (an excluded id matches no page, and excludes nothing)."
    ]


def test_gold_that_is_excluded_is_in_the_account(tmp_path, workspace):
    files = DOCUMENTS | {"queries.csv": "query,gold,excluded_ids\nx,a,a\ny,a,b\n"}
    benchmark = benchmark_of(write_files(tmp_path / "data", files), workspace, sessions=1)
    assert left_out(benchmark.store.manifest) == [
        "Kept: 1 test query (one of its relevant pages is among its excluded ids, and cannot be found)."
    ]


def test_a_page_without_text_is_noted_but_a_removal_is_not(tmp_path, workspace):
    documents = "id,title,text,session,op\na,A,amber,0,\nb,B, ,0,\nc,C,cobalt,0,\nc,,,1,remove\n"
    folder = write_files(tmp_path / "data", {"docs.csv": documents, "queries.csv": "query,gold\nx,a\n"})
    noted = Catalog(workspace).open(str(folder)).store.manifest.noted
    assert [(tally.reason, tally.count) for tally in noted if tally.unit == "page"] == [("it has no text", 1)]


@pytest.mark.parametrize("names", ["4Q19 1Q20", "2H19 1H20", "8.19 2.20", "T3-19 T1-20", "4Q99 1Q00", "1219 0120"])
def test_a_short_year_at_the_end_is_not_passed_over(names):
    with pytest.raises(BadArrivalError, match="depends on how they are read"):
        arrival_ranks(names.split())


@pytest.mark.parametrize("names", ["1Q19 2Q19", "s1e01 s1e02 s2e01", "0.50 0.75 1.00", "v1.10 v1.11 v2.10"])
def test_labels_with_one_order_keep_it(names):
    assert arrival_ranks(names.split()).tolist() == list(range(len(names.split())))


def reasons_of(found):
    return [(tally.file, tally.count, tally.reason) for tally in found.tallies]


@pytest.mark.parametrize(
    ("first_test_query", "grades"), [("other", {"1": {"a": 1}}), ("one", {"1": {"a": 1}, "2": {"b": 1}})]
)
def test_qrels_take_no_query_from_another_split_if_each_split_counts_anew(first_test_query, grades, tmp_path):
    files = {
        "queries-train.csv": "qid,query\n1,one\n2,two\n",
        "queries-test.csv": f"qid,query\n1,{first_test_query}\n",
        "qrels-test.csv": "qid,pid\n1,a\n2,b\n",
    }
    found = read_source(write_files(tmp_path, DOCUMENTS | files), ReadOptions())
    assert found.grades == grades
    assert (("qrels-test.csv", 1, UNKNOWN_QUERY) in reasons_of(found)) == ("2" not in grades)


@pytest.mark.parametrize("column", ["dataset", "task"])
def test_a_judgment_is_for_a_query_of_its_own_data_set(column, tmp_path):
    queries = f"qid,query,{column}\n1,one,dialogue\n2,two,generic\n2,three,dialogue\n"
    qrels = f"qid,pid,{column}\n1,a,dialogue\n1,c,generic\n2,b,generic\n2,c,Dialogue\n"
    found = read(tmp_path, queries, qrels)
    grades = {query.text: query.grades for query in found.queries["dev"]}
    assert grades == {"one": {"a": 1}, "two": {"b": 1}, "three": {"c": 1}}
    assert reasons_of(found) == [("qrels.csv", 1, UNKNOWN_QUERY)]


def test_a_data_set_that_only_the_qrels_name_is_said_to_be_unread(tmp_path):
    found = read(tmp_path, "qid,query\n1,one\n", "qid,pid,dataset\n1,a,beir\n")
    assert found.grades == {"1": {"a": 1}}
    assert reasons_of(found) == [("qrels.csv", 1, "it is not read: dataset")]


def test_data_sets_that_differ_only_in_punctuation_are_refused(tmp_path):
    with pytest.raises(UserError, match="line 3: the data sets 'C' and 'C#' would both be called c"):
        read(tmp_path, "query,gold,dataset\nx,a,C\ny,b,C#\n")
    assert read(tmp_path, "query,gold,dataset\nx,a,My Claims\ny,b,my_claims\n").datasets == ["my_claims"]


def test_a_declared_task_finds_its_data_set_or_is_in_the_account(tmp_path, workspace):
    tasks = '{"My Claims": "fact_checking", "chats": "dialogue"}'
    files = DOCUMENTS | {"queries.csv": "query,gold,dataset\nx,a,My Claims\n", "tasks.json": tasks}
    manifest = benchmark_of(write_files(tmp_path / "data", files), workspace, sessions=1).store.manifest
    assert manifest.tasks == {"my_claims": "fact_checking"}
    assert left_out(manifest) == ["Left out: 1 task of tasks.json (no data set is called chats)."]


def test_two_declared_tasks_for_one_data_set_are_refused(tmp_path):
    write_files(tmp_path, {"tasks.json": '{"C": "generic", "C#": "dialogue"}'})
    with pytest.raises(UserError, match="'C#' and an earlier name both stand for c"):
        read(tmp_path, "query,gold\nx,a\n")


def test_unjudged_topics_are_counted_though_all_share_a_line(tmp_path):
    topics = "".join(f'<topic number="{number}"><query>q{number}</query></topic>' for number in (1, 2, 3))
    files = DOCUMENTS | {"topics.xml": topics, "qrels.csv": "qid,pid\n1,a\n"}
    assert reasons_of(read_source(write_files(tmp_path, files), ReadOptions())) == [("topics.xml", 2, UNJUDGED)]
