import tracemalloc

import numpy as np
import pytest
import torch
from transformers import DataCollatorForSeq2Seq

from harness._support.arrays import Ragged
from harness._support.reporter import Reporter
from harness.documents import LabelledQuery, Provenance, Task
from harness.errors import DivergedError, UserError
from harness.neural.fast.forward import sequence_loss
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.pretrained import load_pretrained
from harness.neural.training import examples as examples_module
from harness.neural.training.examples import Examples
from harness.neural.training.loop import TrainingPhase, TrainingSettings
from harness.neural.training.pairs import Pair, labelled_pairs
from harness.neural.weights import trainable_copy, trainable_weights
from harness.retriever import Context
from tests.doubles import Listener
from tests.neural.models import SHAPES, TREE_PAIRS, TREES, backbone_of, nudged_adapter, search


@pytest.mark.parametrize("trained", ["full", "low_rank", "lora"])
@pytest.mark.parametrize("shape", SHAPES)
def test_loss_and_gradients_equal_those_of_the_usual_collator_and_forward_pass(shape, trained):
    backbone = backbone_of(shape, TREES)
    model = trainable_copy(backbone.model, embeddings=True) if trained == "full" else nudged_adapter(backbone, trained)
    examples, _ = backbone.examples(TREE_PAIRS)
    rows = zip(examples.sources.tolist(), examples.targets.tolist(), strict=True)
    batch = DataCollatorForSeq2Seq(backbone.tokenizer, model)([{"input_ids": x, "labels": y} for x, y in rows])
    ours, theirs = sequence_loss(model, examples.sources, examples.targets), model(**batch).loss
    torch.testing.assert_close(ours, theirs)
    weights = list(trainable_weights(model).values())
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (ours, theirs)), atol=2e-5, rtol=1e-3)


class CutShortError(Exception):
    pass


class Interrupter(Listener):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def curve(self, name, step, value):
        super().curve(name, step, value)
        if step == self.step:
            raise CutShortError


def fitted(folder, reporter, pairs=TREE_PAIRS, seed=0, **settings):
    backbone = backbone_of("t5", TREES)
    model = trainable_copy(backbone.model, embeddings=False)
    settings = TrainingSettings(**{"learning_rate": 1e-2, "batch_tokens": 100, "epochs": 3} | settings)
    backbone.fit(model, pairs, settings, TrainingPhase("job", seed, folder, Context(reporter, checkpoint_seconds=0)))
    return model.state_dict()


def test_training_resumes_from_its_checkpoint_to_the_same_bits(tmp_path):
    whole, rest, idle = Listener(), Listener(), Listener()
    expected = fitted(tmp_path / "whole", whole)
    with pytest.raises(CutShortError):
        fitted(tmp_path / "cut", Interrupter(step=6))
    torch.testing.assert_close(fitted(tmp_path / "cut", rest, pairs=[]), expected, atol=0, rtol=0)
    assert rest.curves == {key: loss for key, loss in whole.curves.items() if key[1] >= 6}
    torch.testing.assert_close(fitted(tmp_path / "cut", idle, pairs=[]), expected, atol=0, rtol=0)
    assert (len(rest.curves) > 2, idle.curves) == (True, {})


def test_frozen_embeddings_stay_and_the_seed_moves_the_rest(tmp_path):
    first, second = (fitted(tmp_path / str(seed), Reporter(), seed=seed) for seed in (0, 1))
    same = {name for name in first if torch.equal(first[name], second[name])}
    assert same == {"shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight"}


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(DivergedError, match="Lower its learning rate"):
        fitted(tmp_path, Reporter(), learning_rate=1e30)


def test_the_schedule():
    settings = TrainingSettings(learning_rate=4, warmup=0.4, epochs=1.5, min_steps=5, max_steps=12)
    assert [settings.steps(per_epoch) for per_epoch in (0, 1, 5, 100)] == [0, 5, 8, 12]
    assert [settings.rate_at(step, 5) for step in range(5)] == [2, 4, 3, 2, 1]


def test_an_epoch_holds_each_example_once_in_batches_of_the_budget(monkeypatch):
    monkeypatch.setattr(examples_module, "_BLOCKS_PER_WINDOW", 4)
    lengths = np.random.default_rng(0).integers(1, 20, 1000)
    examples = Examples(Ragged.of([[0] * length for length in lengths]), Ragged.of([[0]] * 1000))
    batches = list(examples.epoch(200, np.random.default_rng(0)))
    assert sorted(np.concatenate(batches)) == list(range(1000))
    assert all(160 < (lengths[rows] + 1).sum() < 220 for rows in batches)


def test_memory_does_not_grow_with_the_number_of_examples(tmp_path):
    part = Examples(Ragged.of([[1] * 20] * 4096), Ragged.of([[1]] * 4096))

    def peak(parts):
        tracemalloc.start()
        examples = Examples.spool([part] * parts, tmp_path / str(parts), Reporter())
        assert sum(map(len, examples.epoch(4096, np.random.default_rng(0)))) == 4096 * parts
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(512) < 1.2 * peak(128)


def test_fine_tuning_targets_are_the_well_aligned_pages_of_each_set():
    evidence = ((Provenance(4), Provenance(2, 0.9), Provenance(4), Provenance(7, 0.5)), (Provenance(8, 0.1),))
    query = LabelledQuery("asked", Task.SLOT_FILLING, evidence * 2, paraphrases=("reworded",))
    assert list(labelled_pairs([query])) == [Pair("asked", (4, 2)), Pair("reworded", (4, 2))]


def test_a_target_joins_docids_and_takes_only_pages_that_have_arrived():
    backbone = backbone_of("t5", TREES)
    assert backbone.tokenizer.decode(backbone.docids.target([2, 0], backbone.special_tokens)) == "A|Oak</s>"
    for pages in ([3], [-1], []):
        with pytest.raises(UserError):
            backbone.docids.target(pages, backbone.special_tokens)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_saved_backbone_searches_as_before(shape, tmp_path):
    backbone = backbone_of(shape, TREES)
    backbone.save(tmp_path)
    loaded = Backbone.load(tmp_path, BackboneSettings(leading_space=False), Context())
    assert search(loaded, ["query"]) == search(backbone, ["query"])


def test_a_checkpoint_with_missing_parts_is_refused(tmp_path):
    model = backbone_of("t5", TREES).model
    model.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="tokenizer"):
        load_pretrained(tmp_path, "AutoModelForSeq2SeqLM", torch.device("cpu"))
    backbone_of("t5", TREES).tokenizer.save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"lacks \d+ weights"):
        load_pretrained(tmp_path, "AutoModelForSeq2SeqLM", torch.device("cpu"), num_layers=3)
