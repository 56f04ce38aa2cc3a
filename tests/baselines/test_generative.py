"""What the baselines that generate docids offer to the methods that build on them, and on transformers' path."""

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from harness.documents import LabelledQuery, Provenance, Query, Task
from harness.errors import UserError
from harness.neural.fast.network import Stack
from harness.neural.training.loop import SMOKE_TRAINING, TrainingSettings
from harness.neural.training.pairs import Pair
from harness.retriever import Labels
from tests.doubles import ListCorpus, retriever_of, session_of
from tests.neural.models import assert_same_rankings

CORPUS = ListCorpus.of(*[(f"Page {n}", f"some text on number {n} " * 5) for n in range(6)])
QUERIES = [Query("number 3"), Query("a rather longer query about the text on number 5")]
PAIRS = [Pair("number 3", (3,))]
TRAINING = TrainingSettings(**SMOKE_TRAINING)


def trained(method, scratch, **overrides):
    labelled = [LabelledQuery(f"number {n}", Task.GENERIC, ((Provenance(n),),)) for n in range(6)]
    retriever = retriever_of(method, **overrides)
    retriever.learn_base(session_of(CORPUS, scratch), Labels(labelled))
    return retriever


def reloaded(method, retriever, folder, **overrides):
    folder.mkdir()
    retriever.save(folder)
    loaded = retriever_of(method, **overrides)
    loaded.load(folder)
    return loaded


@pytest.mark.parametrize("method", ["genre", "seal"])
def test_search_follows_a_backbone_that_was_trained_from_outside(method, tmp_path):
    retriever = trained(method, tmp_path / "0")
    before = retriever.search(QUERIES, 6)
    retriever.backbone.train_on(PAIRS, TRAINING, session_of(CORPUS, tmp_path / "1", index=1))
    after = retriever.search(QUERIES, 6)
    assert after != before
    assert after == reloaded(method, retriever, tmp_path / "saved").search(QUERIES, 6)


def test_a_second_training_of_one_name_in_a_session_is_refused(tmp_path):
    backbone = trained("genre", tmp_path / "0", backbone__checkpoint="random:t5").backbone
    session = session_of(CORPUS, tmp_path / "1", index=1)
    backbone.train_on(PAIRS, TRAINING, session)
    backbone.train_on(PAIRS, TRAINING, session, name="replay")
    with pytest.raises(UserError, match="another name"):
        backbone.train_on(PAIRS, TRAINING, session)


def test_plain_transformers_loads_an_exported_genre_and_gives_its_loss(tmp_path):
    retriever = trained("genre", tmp_path / "0")
    retriever.export_model(tmp_path / "exported")
    assert (tmp_path / "exported" / "text_format.json").exists()
    model = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "exported")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "exported")
    labels = [*tokenizer(" Page 3", add_special_tokens=False).input_ids, tokenizer.eos_token_id]
    loss = model(torch.tensor([tokenizer("number 3").input_ids]), labels=torch.tensor([labels])).loss
    assert loss.item() == pytest.approx(retriever.backbone.loss(retriever.backbone.model, PAIRS), abs=1e-5)


@pytest.mark.parametrize("model", ["random:t5", "random:bart"])
@pytest.mark.parametrize("method", ["seal", "dsipp", "clever"])
def test_one_trained_model_ranks_alike_on_both_paths(method, model, tmp_path, monkeypatch):
    retriever = trained(method, tmp_path / "0", backbone__model=model)
    expected = retriever.search(QUERIES, 6)
    forced = reloaded(method, retriever, tmp_path / "saved", backbone__implementation="transformers")
    monkeypatch.delattr(Stack, "residual")
    assert_same_rankings(forced.search(QUERIES, 6), expected)
