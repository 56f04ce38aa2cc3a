"""`embedding`, against sentence-transformers used directly, and the prompts that it shares with `dpr`."""

import json

import pytest
import torch

from harness.documents import Query, Task
from harness.errors import UserError
from harness.neural.pretrained import load_pretrained, revision
from harness.neural.prompts import own_prompts, prompted_revision
from harness.retriever import Labels
from tests.baselines.changing import (
    QUERIES,
    labelled,
    listening_retriever,
    played,
    random_sessions,
    renumbered,
    sessions_of,
    snapshot_of,
)
from tests.builders import changed_sessions, make_run
from tests.doubles import Listener, retriever_of, teach

PAGES = [("Owl", "hunts at night"), ("Newt", "lives in ponds and ditches"), ("", "a page without a title")]
TEXTS = ["Owl hunts at night", "Newt lives in ponds and ditches", "a page without a title"]


def saved_model(folder, pooling="cls", **options):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    load_pretrained("random:bert", "AutoModel", torch.device("cpu"), initializer_range=0.5).save(folder)
    model = SentenceTransformer(modules=[Transformer(str(folder)), Pooling(32, pooling)], device="cpu", **options)
    model.save(str(folder), create_model_card=False)
    return model


@pytest.mark.parametrize("similarity", ["cosine", "dot"])
def test_scores_are_the_librarys_with_the_models_pooling_similarity_and_prompts(similarity, tmp_path):
    model = saved_model(tmp_path / "model", prompts={"query": "q: ", "passage": "p: "}, similarity_fn_name=similarity)
    retriever = teach(retriever_of("embedding", model=tmp_path / "model"), PAGES[:2], PAGES, scratch=tmp_path)
    [expected] = model.similarity(model.encode(["q: night"]), model.encode([f"p: {text}" for text in TEXTS]))
    [ranking] = retriever.search([Query("night")], 3)
    assert dict(ranking) == pytest.approx(dict(enumerate(expected.tolist())), abs=1e-4)


def test_another_pooling_in_a_models_folder_makes_another_stage(tmp_path, workspace):
    saved_model(tmp_path / "model")
    first = make_run(workspace, "embedding", model=tmp_path / "model")
    pooling = tmp_path / "model" / "1_Pooling" / "config.json"
    pooling.write_text(pooling.read_text().replace('"cls"', '"mean"'))
    training, _ = changed_sessions(first, make_run(workspace, "embedding", model=tmp_path / "model"))
    assert training[0] == 0


def test_a_model_that_compares_by_distance_is_refused(tmp_path):
    saved_model(tmp_path / "model", similarity_fn_name="euclidean")
    with pytest.raises(UserError, match="euclidean distance"):
        teach(retriever_of("embedding", model=tmp_path / "model"), PAGES, scratch=tmp_path)


def test_a_long_query_keeps_its_mention(tmp_path):
    retriever, heard = listening_retriever("embedding", tokens=40)
    teach(retriever, PAGES, scratch=tmp_path)
    texts = [f"{start * 200} {'x' * 30}[START_ENT] {name} [END_ENT]" for start, name in ("aA", "bA", "aB")]
    first, other_start, other_mention = retriever.search([Query(text, Task.ENTITY_LINKING) for text in texts], 3)
    assert dict(first) == pytest.approx(dict(other_start), abs=1e-6)
    assert dict(first) != pytest.approx(dict(other_mention), abs=1e-6)
    assert heard.measures["truncated_queries"] == 3


def test_after_each_session_it_ranks_as_on_that_snapshot_alone(tmp_path):
    def make():
        return retriever_of("embedding", passages=None, passage_words=5)

    for session, retriever in played(make, random_sessions(0, tmp_path), tmp_path):
        fresh = make()
        fresh.learn_base(snapshot_of(session, tmp_path / f"fresh-{session.index}"), Labels([]))
        expected = renumbered(fresh.search(QUERIES, 12), session)
        for ours, theirs in zip(retriever.search(QUERIES, 12), expected, strict=True):
            assert dict(ours) == pytest.approx(dict(theirs), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "declaration", "expected"),
    [
        ("e5-small-v2", None, ("query: ", "passage: ")),
        ("Multilingual-E5-Large", {"prompts": {"query": "", "document": ""}}, ("query: ", "passage: ")),
        ("multilingual-e5-large-instruct", None, ("", "")),
        ("mine", {"prompts": {"query": "ask ", "document": "", "passage": "read "}}, ("ask ", "read ")),
        ("mine", {"prompts": {"any": "text "}, "default_prompt_name": "any"}, ("text ", "text ")),
    ],
)
def test_prompts_are_those_that_a_model_declares_or_is_known_to_need(name, declaration, expected, tmp_path):
    (folder := tmp_path / name).mkdir()
    if declaration:
        (folder / "config_sentence_transformers.json").write_text(json.dumps(declaration))
    assert own_prompts(str(folder)) == expected
    assert (prompted_revision(str(folder)) == revision(str(folder))) == (expected == ("", ""))


def test_dpr_puts_the_prompts_before_queries_and_passages_and_keeps_them(tmp_path):
    model = saved_model(tmp_path / "model", "mean", prompts={"query": "q: ", "document": "p: "})
    settings = {"encoder__model": tmp_path / "model", "encoder__normalise": True, "finetuning__epochs": 0}
    retriever = teach(retriever_of("dpr", **settings), PAGES[:1], scratch=tmp_path)
    (tmp_path / "saved").mkdir()
    retriever.save(tmp_path / "saved")
    loaded = retriever_of("dpr", **settings)
    loaded.load(tmp_path / "saved")
    expected = model.similarity(model.encode("q: night"), model.encode("p: Owl</s>hunts at night")).item()
    for each in (retriever, loaded):
        assert each.search([Query("night")], 1) == [[(0, pytest.approx(expected, abs=1e-5))]]


@pytest.mark.integration
@pytest.mark.parametrize("model", ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"])
def test_a_model_of_the_hub_scores_as_its_card_says(model, tmp_path):
    from sentence_transformers import SentenceTransformer

    query, passage = ("query: ", "passage: ") if "e5" in model else ("", "")
    vectors = SentenceTransformer(model).encode([query + "nocturnal bird", *(passage + text for text in TEXTS)])
    retriever = teach(retriever_of("embedding", model=model), PAGES, scratch=tmp_path)
    [ranking] = retriever.search([Query("nocturnal bird")], 3)
    assert dict(ranking) == pytest.approx(dict(enumerate(vectors[1:] @ vectors[0])), abs=1e-5)
    assert ranking[0].page == 0


def test_each_query_is_encoded_once_in_a_run(workspace, monkeypatch):
    from baselines.dense.embedding import Embedding

    encoded, encode = [], Embedding._encode_queries
    monkeypatch.setattr(Embedding, "_encode_queries", lambda self, each: encoded.extend(each) or encode(self, each))
    make_run(workspace, "embedding", split__sessions=3).execute()
    assert len(encoded) == len(set(encoded)) > 0


def test_a_hub_out_of_reach_is_not_taken_in_silence_for_a_model_without_prompts(monkeypatch, tmp_path):
    repository = tmp_path / "models--me--cached"
    commit = "a" * 40
    for name, text in {"refs/main": commit, f"snapshots/{commit}/config.json": "{}"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(text)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    heard = Listener()
    assert own_prompts("me/cached", heard) == ("", "")
    [notice] = heard.notices
    assert "me/cached is used without its config_sentence_transformers.json" in notice


@pytest.mark.parametrize("method", ["embedding", "incdsi", "dpr"])
def test_a_long_query_counts_as_cut_in_every_search(method, tmp_path):
    retriever, heard = listening_retriever(method)
    [base] = sessions_of({title: (title, text) for title, text in PAGES[:2]}, scratch=tmp_path)
    retriever.learn_base(base, Labels([labelled("hunts", 0), labelled("ponds", 1)]))
    heard.measures.clear()
    for _ in range(2):
        retriever.search([Query("long " * 100), Query("short")], 1)
    assert heard.measures["truncated_queries"] == 2


@pytest.mark.parametrize(("method", "settings"), [("embedding", {"passages": 4}), ("dpr", {"finetuning__epochs": 0})])
@pytest.mark.parametrize(("text", "is_noticed"), [("北京是中国的首都。" * 50, True), ("It is large. " * 50, False)])
def test_a_page_that_cannot_be_split_into_passages_gets_a_notice(method, settings, text, is_noticed, tmp_path):
    retriever, heard = listening_retriever(method, **settings)
    teach(retriever, [("City", text)], scratch=tmp_path)
    assert any("hardly any spaces" in notice for notice in heard.notices) == is_noticed
