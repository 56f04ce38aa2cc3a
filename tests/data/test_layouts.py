import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data import page_batches
from harness.data.catalog import Catalog, Sample
from harness.data.kilt_records import parse_page, parse_query
from harness.data.lines import BadRecordError, read_records
from harness.data.tables import Role, Table
from harness.errors import FileError, UserError
from tests.builders import Listener, benchmark_of, kilt_folder, make_run, page, query, write_lines
from tests.data.test_tables import delimited


def test_the_authors_layout_keeps_its_split(tmp_path, workspace):
    folder, sessions = tmp_path / "kilt++", [["a", "b", "c"], ["d"], ["e", "f"]]
    link = {"href": "Page e", "paragraph_id": 1, "start": 0, "end": 3}
    for t, ids in enumerate(sessions):
        write_lines(folder / f"D{t}.jsonl", [page(name, anchors=[link]) for name in ids])
    asked = [[query("0", "x", ["a"]), query("early", "x", ["f"])], [], [query("1", "x", ["e"]), query("2", "x", ["b"])]]
    for t, queries in enumerate(asked):
        write_lines(folder / "kilt++-test" / "nq-dev-kilt" / f"Q{t}.jsonl", queries)
    write_lines(
        folder / "kilt++-train" / "nq-train-kilt" / "R0.jsonl", [query("t", "x", ["c"]), query("u", "x", ["d"])]
    )
    for seed in (0, 1):
        benchmark = make_run(workspace, "bm25", folder, split__seed=seed, split__validation_share=0).benchmark
        assert [sorted(map(benchmark.page_id, benchmark.new_pages(t))) for t in benchmark.sessions] == sessions
        assert [[item.id for item in benchmark.judged("test", t)] for t in range(3)] == [["0"], [], ["1", "2"]]
        assert len(benchmark.labels().train) == 1
        assert [sum(len(each.anchors) for each in benchmark.corpus(t)) for t in range(3)] == [0, 0, 5]
    assert [tally.file for tally in benchmark.store.manifest.dropped if tally.unit == "query"] == [
        "Q0.jsonl",
        "R0.jsonl",
    ]
    write_lines(folder / "D1.jsonl", [page("d"), page("a")])
    with pytest.raises(FileError, match=r"D1.jsonl, line 2: page id 'a' was already used on line 1 of D0.jsonl"):
        Catalog(workspace).open(str(folder))


def squad(count=50):
    def paragraph(n):
        text = f"Dr. Who{n} was born. He owns cat{n}."
        answers = [{"text": f"cat{n}", "answer_start": text.index("cat")}, {"text": "Dr. Who", "answer_start": 0}]
        return {
            "context": text,
            "qas": [{"id": f"{n}-{k}", "question": f"cat{n}?", "answers": answers[: k + 1]} for k in (0, 1)],
        }

    return {"data": [{"title": "T", "paragraphs": [paragraph(n) for n in range(count)]}]}


def test_a_squad_file_is_one_session_of_sentences_with_nested_splits(tmp_path, workspace):
    (file := tmp_path / "cats.en.json").write_text(json.dumps(squad(), indent=1), encoding="utf-16")
    runs = [
        make_run(workspace, "bm25", file, **given) for given in ({}, *({"split__train_share": s} for s in (0.05, 0.01)))
    ]
    tested = [{item.id: item for item in run.benchmark.judged("test", 0)} for run in runs]
    assert list(map(len, tested)) == [20, 95, 99] and tested[0].keys() < tested[1].keys() < tested[2].keys()
    labels = runs[0].benchmark.labels()
    assert len(labels.train) + len(labels.validation) == 80 and 0 < len(labels.validation) < 16
    corpus = runs[2].benchmark.corpus(0)
    gold = [[corpus[number].title for [number] in tested[2][name].evidence] for name in ("7-0", "7-1")]
    assert gold == [["He owns cat7."], ["Dr. Who7 was born.", "He owns cat7."]]
    record = runs[0].execute()
    assert (len(corpus), len(record.sessions), record.data.metric, record.depth) == (100, 1, "recall@10", 100)
    assert record.summary("recall@100").ap == 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-9], "line 1: not one JSON value.*cut short"),
        (lambda text: text.replace('"answer_start": 0', '"answer_start": 2'), "no 'Dr. Who' at its answer_start"),
        (lambda text: text.replace('"context"', '"body"'), "data.0.paragraphs.0.context: Field required"),
        (lambda text: "[" * 100_000, "nested too deeply"),
    ],
)
def test_a_faulty_squad_file_is_refused(change, message, tmp_path, workspace):
    (file := tmp_path / "cats.json").write_text(change(json.dumps(squad(2))))
    with pytest.raises(FileError, match=message):
        Catalog(workspace).open(str(file))


def test_a_huge_file_is_not_read_as_one_value(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr("harness.data.lines.MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(FileError, match=r"too large for one JSON value. Give the folder"):
        Catalog(workspace).open(str(kilt_folder(tmp_path / "data") / "knowledgesource.jsonl"))


def test_a_squad_file_on_one_line_may_be_longer_than_a_record(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr("harness.data.lines.MAX_LINE_BYTES", 100)
    (file := tmp_path / "cats.json").write_text(json.dumps(squad(3)))
    assert len(Catalog(workspace).open(str(file)).store) == 6


def test_max_pages_keeps_every_task_and_each_query_with_its_gold(workspace):
    small = Catalog(workspace).sample(Sample(of="demo", max_pages=60, seed=0))
    part, whole = (benchmark_of(name, workspace, sessions=1) for name in (small.name, "demo"))

    def content(benchmark):
        gold = {
            (i.dataset, i.id, i.query, tuple(map(benchmark.page_id, i.evidence[0])))
            for i in benchmark.judged("test", 0)
        }
        pages = {(each.id, each.title, each.paragraphs) for each in benchmark.corpus(0)}
        links = {(each.id, a.start, benchmark.page_id(a.target)) for each in benchmark.corpus(0) for a in each.anchors}
        return gold, pages, links

    assert all(set() < ours < theirs for ours, theirs in zip(content(part), content(whole), strict=True))
    assert len(part.store) == 60 and len(set(part.store.gold_rows.values)) <= 30
    assert len({item.query.task for item in part.judged("test", 0)}) == len({q.task for q in part.labels().train}) == 5
    with pytest.raises(UserError, match="Raise --max-pages"):
        Catalog(workspace).sample(Sample(of="demo", max_pages=3, seed=0))


def test_workers_give_the_same_store_and_report_the_right_line(tmp_path, workspace, monkeypatch):
    folder = kilt_folder(tmp_path / "data", [page(str(n)) for n in range(60)])
    alone = Catalog(workspace).open(str(folder)).store.manifest.files
    monkeypatch.setattr(page_batches, "_PAGES_AT_ONCE", 3)
    monkeypatch.setattr(page_batches, "usable_cores", lambda: 2)
    assert Catalog(workspace).open(str(folder), force=True).store.manifest.files == alone
    with (folder / "knowledgesource.jsonl").open("a") as file:
        file.write("{}\n")
    with pytest.raises(FileError, match="line 61: 'wikipedia_id' is missing"):
        Catalog(workspace).open(str(folder))


def test_one_wrong_byte_in_any_file_of_a_store_is_noticed_and_mended(workspace):
    store = Catalog(workspace).open("demo-24").store
    for name in ["manifest.json", *store.manifest.files]:
        whole, listener = (file := store.folder / name).read_bytes(), Listener()
        file.write_bytes(whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:])
        Catalog(workspace, listener).open("demo-24")
        assert file.read_bytes() == whole and "was damaged" in listener.notices[0]


def test_every_sample_of_kilt_loads_or_gets_its_message(reference, tmp_path, workspace):
    samples = reference / "kilt-samples"
    for file in sorted(samples.glob("*-kilt.jsonl")):
        ids = {name for _, record in read_records(file, parse_query) for names in record.evidence_ids for name in names}
        folder = kilt_folder(tmp_path / file.stem, [page(name) for name in sorted(ids | {"0"})], train=[])
        (folder / "nq-dev-kilt.jsonl").rename(folder / "cweb-dev-kilt.jsonl")
        (folder / file.name).symlink_to(file)
        if "triviaqa" in file.name and "test" not in file.name:
            with pytest.raises(FileError, match=r"line 1: .*TriviaQA without its questions.*data fetch kilt"):
                Catalog(workspace).open(str(folder))
            continue
        store = Catalog(workspace).open(str(folder)).store
        dropped = [(tally.reason, tally.count) for tally in store.manifest.dropped]
        loaded = len(store.queries) - len(store)
        if "test" in file.name:
            assert dropped == [("it has no labels", 1)]
        else:
            assert dropped == [("it has no provenance", 5 - loaded)] * (loaded < 5)
            assert loaded or "eli5-train" in file.name
    pages = [record for _, record in read_records(samples / "kilt_knowledgesource.json", parse_page)]
    assert [len(record.links) for record in pages] == [146, 304, 319]
    assert pages[0].links[0].target_title == "English alphabet"


CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff"), max_size=12)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8-sig", "utf-16", "utf-8"]),
)
def test_any_cells_come_back_from_any_csv(tmp_path_factory, cells, delimiter, encoding):
    rows = [{"id": f"#{name}", "text": text} for name, text in cells]
    (file := tmp_path_factory.mktemp("csv") / "t.csv").write_bytes(delimited(rows, delimiter, "\r\n").encode(encoding))
    table = Table(file, {name: Role([name], True) for name in rows[0]}, {}, None)
    assert [row for _, row in table.rows(lambda amount: None)] == rows


KEYS = st.sampled_from(
    "id input output provenance wikipedia_id wikipedia_title text anchors start href meta bleu_score".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_record_is_read_or_refused_with_a_remedy(changes):
    for parse, record, key in ((parse_page, page("1"), "wikipedia_id"), (parse_query, query("1", "x", ["1"]), "id")):
        try:
            assert parse(record | changes).id == "1" or key in changes
        except BadRecordError as error:
            assert str(error).endswith(("Mend the record.", "Add it."))
