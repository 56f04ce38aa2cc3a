import gzip
import json
from datetime import date

import ir_measures
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.catalog import Catalog
from harness.data.readers.arrivals import BadArrivalError, arrival_ranks
from harness.data.readers.source import ReadOptions
from harness.data.readers.tables import ColumnRole, InputTable
from harness.errors import UserError
from tests.builders import make_run
from tests.files import delimited, write_lines

DAYS = [date(2024, 1 + n % 12, 1 + 2 * n % 28) for n in range(20)]
DOCUMENTS = [
    {"id": str(n), "title": f"Café {n}", "text": f'On thing{n}; "so", they say.\n\nMore.', "date": day.isoformat()}
    for n, day in enumerate(DAYS)
]
QUERIES = [
    {"id": f"{split}{n}", "query": f"{split} thing{n}", "doc_id": str(n), "split": split}
    for split in ("train", "test")
    for n in range(20)
]
BY_DATE = ReadOptions(sessions="date")


def changed(rows, column, change):
    return [row | {column: change(row[column])} if column in row else row for row in rows]


def dated(form):
    return lambda rows: delimited(changed(rows, "date", lambda day: date.fromisoformat(day).strftime(form))).encode()


def as_numbers(rows):
    return changed(changed(rows, "doc_id", float), "id", lambda name: int(name) if name.isdigit() else name)


WAYS = {
    "bom.csv": lambda rows: delimited(rows).encode("utf-8-sig"),
    "crlf.csv": lambda rows: delimited(rows).replace("\n", "\r\n").encode(),
    "utf-16.tsv": lambda rows: delimited(rows, "\t").encode("utf-16"),
    "semicolons.csv": lambda rows: delimited(rows, ";").encode(),
    "blank lines.csv": lambda rows: delimited(rows, ending="\n\n,,,\n").encode(),
    "title.csv": lambda rows: ("My data, 2024\n\n" + delimited(rows, ";")).encode(),
    "headers.csv": lambda rows: delimited(
        [{f" {k.upper().replace('_', ' ')}": v for k, v in r.items()} for r in rows]
    ).encode(),
    "more columns.csv": lambda rows: delimited([{"notes": "x"} | row for row in rows]).encode(),
    "gzip.csv.gz": lambda rows: gzip.compress(delimited(rows).encode()),
    "numbers.csv": lambda rows: delimited(as_numbers(rows)).encode(),
    "accents apart.csv": lambda rows: delimited(rows).replace("é ", "e\u0301\u00a0").encode(),
    "numbers.jsonl": lambda rows: "\n".join(map(json.dumps, as_numbers(rows))).encode(),
    "dates.parquet": lambda rows: pd.DataFrame(changed(rows, "date", date.fromisoformat)).to_parquet(),
    **{
        f"dates {n}.csv": dated(form)
        for n, form in enumerate(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d"])
    },
    **{f"months {n}.csv": dated(form) for n, form in enumerate(["%B %d, %Y", "%d-%b-%Y", "%Y-%m-%dT12:00:00+01:00"])},
}


def folder_of(parent, write=lambda rows: delimited(rows).encode(), suffix="csv", documents=DOCUMENTS, queries=QUERIES):
    folder = parent / "mine"
    folder.mkdir(parents=True)
    (folder / f"documents.{suffix}").write_bytes(write(documents))
    (folder / f"queries.{suffix}").write_bytes(write(queries))
    return str(folder)


def digest_of(folder, workspace, options=BY_DATE):
    return Catalog(workspace).open(folder, options=options).store.manifest.digest


@pytest.mark.parametrize("way", WAYS)
def test_a_table_saved_another_way_gives_the_same_store(way, tmp_path, workspace):
    other = folder_of(tmp_path / "other", WAYS[way], way.partition(".")[2])
    assert digest_of(other, workspace) == digest_of(folder_of(tmp_path), workspace)


def test_windows_1252_is_named_and_then_read(tmp_path, workspace):
    other = folder_of(tmp_path / "other", lambda rows: delimited(rows).encode("cp1252"))
    with pytest.raises(UserError, match=r"documents.csv, line 2: byte 0xE9.*--encoding cp1252"):
        digest_of(other, workspace)
    options = ReadOptions(sessions="date", encoding="cp1252")
    assert digest_of(other, workspace, options) == digest_of(folder_of(tmp_path), workspace)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("documents", "id,words\n1,a\n", r"line 1: there is no column text.*--column text=NAME"),
        ("documents", "id,body,abstract\n1,a,b\n", "body and abstract could be the text"),
        ("documents", "id,text\n1,a\n2,b, and c\n", "line 3: .*3 cells, and the header 2"),
        ("documents", 'id,text\n1,a\n2,"b\nc', "line 3: .*cut short"),
        ("documents", "id,text\n1,a\n\n1,b\n", "line 4: page id '1' was already used on line 2"),
        ("documents", "id,text\n ,a\n", "line 2: the id is empty"),
        ("documents", "id,text,session\n1,a,0\n2,b,\n", "line 3: the page has no session"),
        ("documents", '"id"\ttext\n1\t"a\n2\tb"\n', "line 2: .*takes in the next rows"),
        ("documents", "", "the file is empty"),
        ("queries", "id,query,gold\n1,a,1\n1,b,2\n", "line 3: query id '1' has another text on line 2"),
        ("queries", "query,gold,split\na,1,tset\n", "line 2: Unknown split 'tset'. Did you mean test"),
        ("queries", "query,gold\n,1\n", "line 2: the query has no text"),
        ("queries", "query,gold\na,doc-1\n", "'doc-1'.*same page ids"),
        ("queries", "query,gold,task\na,1,trivia\n", "line 2: Unknown task 'trivia'"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(name, text, message, tmp_path, workspace):
    folder = folder_of(tmp_path)
    (tmp_path / "mine" / f"{name}.csv").write_text(text)
    with pytest.raises(UserError, match=rf"{name}.csv.*{message}"):
        Catalog(workspace).open(folder)


def test_a_truncated_parquet_file_is_recognised(tmp_path, workspace):
    with pytest.raises(UserError, match=r"documents.parquet: the file is cut short"):
        Catalog(workspace).open(folder_of(tmp_path, lambda rows: pd.DataFrame(rows).to_parquet()[:-9], "parquet"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["10", "9", "9.0", "-1"], [2, 1, 1, 0]),
        (["D10", "d2"], [1, 0]),
        (["2024-02", "2023-11"], [1, 0]),
        (["01/02/2024", "02/01/2024", "13/01/2024"], [2, 0, 1]),
        (["01/02/2024", "02/01/2024", "01/13/2024"], [0, 2, 1]),
        (["2024-01-01T23:00-05:00", "Tue, 02 Jan 2024 01:00:00 GMT"], [1, 0]),
        (["01/02/2024", "03/01/2024"], "may have its day or month first"),
        (["13/01/2024", "01/13/2024"], "has the month first"),
        (["01/02/24", "13/01/24"], "is no number or date"),
        (["March 5", "May 2024"], "is no number or date"),
        (["2024-01-01", "45000"], "is no number or date"),
        (["2024-02-30"], "is no number or date"),
    ],
)
def test_sessions_and_dates_are_ordered_or_refused(values, expected):
    if isinstance(expected, list):
        assert arrival_ranks(values).tolist() == expected
    else:
        with pytest.raises(BadArrivalError, match=expected):
            arrival_ranks(values)


def test_sessions_follow_dates_and_the_options_are_remembered(tmp_path, workspace, harness):
    documents = [{"key": row["id"], "words": row["text"], "when": row["date"]} for row in DOCUMENTS]
    folder = folder_of(tmp_path, documents=documents)
    harness("data", "prepare", folder, "--column", "id=key", "--column", "text=Words", "--column", "date=when")
    benchmark = make_run(workspace, "bm25", folder).benchmark
    days = [sorted(DAYS[int(benchmark.page_id(page))] for page in benchmark.new_pages(t)) for t in range(5)]
    assert list(map(len, days)) == [12, 2, 2, 2, 2]
    assert [day for session in days for day in session] == sorted(DAYS)


def test_sessions_come_from_a_column_unless_they_are_cut_anew(tmp_path, workspace):
    folder = folder_of(tmp_path, documents=[row | {"session": 5 * (int(row["id"]) % 3)} for row in DOCUMENTS])
    benchmark = make_run(workspace, "bm25", folder).benchmark
    assert [{int(benchmark.page_id(page)) % 3 for page in benchmark.new_pages(t)} for t in range(3)] == [{0}, {1}, {2}]
    with pytest.raises(UserError, match=r"comes in 3 sessions.*split.order=random"):
        make_run(workspace, "bm25", folder, split__sessions=2)
    assert make_run(workspace, "bm25", folder, split__sessions=2, split__order="random").benchmark.ends == [12, 20]


def test_beir_scores_are_trec_evals(tmp_path, workspace):
    folder = tmp_path / "beir"
    write_lines(
        folder / "corpus.jsonl", [{"_id": f"d{n}", "title": "", "text": f"w{n % 5} " + "x " * n} for n in range(30)]
    )
    write_lines(folder / "queries.jsonl", [{"_id": n, "text": f"w{n}", "metadata": {}} for n in range(5)])
    judged = [(str(q), f"d{n}", int(n < 20)) for q in range(3) for n in (q, q + 1, q + 10, q + 25)]
    (folder / "qrels").mkdir()
    for split, rows in {"test": judged, "train": [("3", "d3", 2)]}.items():
        lines = ["query-id\tcorpus-id\tscore", *("\t".join(map(str, row)) for row in rows)]
        (folder / "qrels" / f"{split}.tsv").write_text("\n".join(lines))
    run = make_run(workspace, "bm25", folder, split__sessions=1, split__validation_share=0)
    record, table = run.execute(), pd.read_parquet(run.folder / "rankings.parquet")
    ranked = {row.query_id: dict(zip(row.page_ids, row.scores.tolist(), strict=True)) for row in table.itertuples()}
    measures = {"ndcg@10": ir_measures.nDCG @ 10, "recall@5": ir_measures.R @ 5, "precision@5": ir_measures.P @ 5}
    peer = ir_measures.calc_aggregate(measures.values(), [ir_measures.Qrel(*row) for row in judged], ranked)
    assert {name: record.summary(name).ap / 100 for name in measures} == pytest.approx(
        {n: peer[m] for n, m in measures.items()}
    )
    assert (record.data.metric, record.data.size.datasets["beir"].train) == ("ndcg@10", 1)
    noted = {tally.reason: tally.count for tally in run.data.store.manifest.noted}
    assert (noted["it has no title"], noted["it has no judgment, and is left out"]) == (30, 1)


def test_data_sets_tasks_and_lists_of_gold_come_from_columns(tmp_path, workspace):
    queries = [
        {"question": "a", "gold": "['1', \"2\", 3]", "dataset": "../My Set", "task": "Fact checking"},
        {"question": "a", "gold": "4", "dataset": "../My Set", "task": "fact_checking"},
        {"question": "b", "gold": "5", "dataset": "other", "task": ""},
    ]
    benchmark = make_run(workspace, "bm25", folder_of(tmp_path, queries=queries), split__sessions=1).benchmark
    assert benchmark.store.manifest.tasks == {"my_set": "fact_checking", "other": "generic"}
    gold = [[benchmark.page_id(page) for [page] in item.evidence] for item in benchmark.judged("test", 0)]
    assert gold == [["1", "2", "3", "4"], ["5"]]


def test_corpusbrain_runs_without_titles_anchors_or_training_queries(tmp_path, workspace):
    documents = changed(DOCUMENTS, "title", lambda title: "" if title[-1] in "02468" else "Same")
    folder = folder_of(tmp_path, documents=documents, queries=QUERIES[20:])
    record = make_run(workspace, "corpusbrainpp", folder, split__sessions=2, evaluation__depth=20).execute()
    assert record.summary("recall@20").ap == 100
    assert sum(result.measures["renamed_docids"] for result in record.sessions) == 9


CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff"), max_size=12)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8-sig", "utf-16", "utf-8"]),
)
def test_any_cells_come_back_from_any_csv(tmp_path_factory, cells, delimiter, encoding):
    rows = [{"id": f"#{name}", "text": text} for name, text in cells]
    file = tmp_path_factory.mktemp("csv") / "t.csv"
    file.write_bytes(delimited(rows, delimiter, "\r\n").encode(encoding))
    table = InputTable(file, {name: ColumnRole([name], True) for name in rows[0]}, {}, None)
    assert [row for _, row in table.rows(lambda amount: None)] == rows
