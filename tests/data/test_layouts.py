import json

import pytest

from harness.api.data import prepare
from harness.data.catalog import Catalog, Sample
from harness.errors import FileError
from tests.builders import benchmark_of, make_run
from tests.data.hashed import FORMATS
from tests.files import kilt_folder, page, query, write_lines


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
    write_lines(folder / "D1.jsonl", [page("d"), page("d") | {"wikipedia_title": "Other"}])
    with pytest.raises(FileError, match=r"D1.jsonl, line 2: page id 'd' was already used on line 1, in the same"):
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
    file = tmp_path / "cats.en.json"
    file.write_text(json.dumps(squad(), indent=1), encoding="utf-16")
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
        (lambda text: "9" * 5000, "a number too long"),
    ],
)
def test_a_faulty_squad_file_is_refused(change, message, tmp_path, workspace):
    file = tmp_path / "cats.json"
    file.write_text(change(json.dumps(squad(2))))
    with pytest.raises(FileError, match=message):
        Catalog(workspace).open(str(file))


def test_a_huge_file_is_not_read_as_one_value(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr("harness._support.lines.MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(FileError, match=r"too large for one JSON value. Give the folder"):
        Catalog(workspace).open(str(kilt_folder(tmp_path / "data") / "knowledgesource.jsonl"))


def test_a_squad_file_on_one_line_may_be_longer_than_a_record(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr("harness._support.lines.MAX_LINE_BYTES", 100)
    file = tmp_path / "cats.json"
    file.write_text(json.dumps(squad(3)))
    assert len(Catalog(workspace).open(str(file)).store) == 6


@pytest.mark.parametrize(("metric", "depth"), [("recall@20", 100), ("recall@200", 200)])
def test_a_metric_raises_the_depth_of_a_squad_file_and_never_lowers_it(metric, depth, tmp_path, workspace):
    file = tmp_path / "cats.json"
    file.write_text(json.dumps(squad()))
    for source in (file, "cats"):
        prepare(source, metric=metric, workspace=workspace.root)
        assert make_run(workspace, "bm25", "cats").plan.depth == depth


def test_an_answer_that_starts_at_a_space_is_in_the_sentence_of_its_first_word(tmp_path, workspace):
    text = "It rained all day. Paris was wet."
    question = {"id": "q", "question": "where?", "answers": [{"text": " Paris", "answer_start": text.index(" Paris")}]}
    file = tmp_path / "rain.json"
    file.write_text(json.dumps({"data": [{"paragraphs": [{"context": text, "qas": [question]}]}]}))
    store = Catalog(workspace).open(str(file)).store
    assert [store.titles.text(row) for row in store.gold_rows[0]] == ["Paris was wet."]


def test_a_span_counts_the_paragraphs_of_text_with_or_without_the_title_among_them(tmp_path, workspace):
    texts = {"a": ["Page a", "Lead.", "Cited."], "b": ["Cited.", "Rest."], "c": ["Old title", "Cited.", "Rest."]}
    provenance = []
    for name, text in texts.items():
        place = text.index("Cited.")
        span = {"start_paragraph_id": place, "start_character": 0, "end_paragraph_id": place, "end_character": 6}
        provenance.append({"wikipedia_id": name, **span})
    pages = [page(name) | {"text": text} for name, text in texts.items()]
    train = [{"id": "t", "input": "x", "output": [{"provenance": provenance}]}]
    folder = kilt_folder(tmp_path / "data", pages, train=train)
    sample = Catalog(workspace).sample(Sample(of=str(folder), max_pages=3, seed=0))
    for data in (folder, sample.name):
        benchmark = benchmark_of(data, workspace, sessions=1, validation_share=0)
        [evidence] = benchmark.labels().train[0].evidence
        assert [cited.span for cited in evidence] == [(1, 0, 1, 6), (0, 0, 0, 6), (1, 0, 1, 6)]
        assert {benchmark.corpus(0)[cited.page].paragraphs[cited.span[0]] for cited in evidence} == {"Cited."}


@pytest.mark.parametrize("name", FORMATS)
def test_the_marker_makes_data_of_any_layout_synthetic(name, tmp_path, workspace):
    path = FORMATS[name](tmp_path / name)
    assert not Catalog(workspace).open(str(path)).store.manifest.synthetic
    folder = path if path.is_dir() else path.parent
    (folder / "SYNTHETIC").touch()
    assert Catalog(workspace).open(str(path)).title.endswith("(synthetic)")
