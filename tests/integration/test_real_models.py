"""With pretrained weights and tokenizers, which are downloaded."""

import sys

import pytest
import torch

from harness.documents import Query, Task
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.retriever import Context
from tests.doubles import ListCorpus, session_of
from tests.neural.models import search, teacher_forced
from tests.neural.tries import AWKWARD, assert_distinct_and_reachable
from tests.processes import succeed

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("model", ["google-t5/t5-small", "google/flan-t5-small", "facebook/bart-base"])
def test_docids_truncation_and_scores_hold_for_a_real_model_and_after_saving_it(model, tmp_path):
    settings = BackboneSettings(model=model, input_tokens=48)
    backbone = Backbone.start(settings, Context())
    assert_distinct_and_reachable(backbone.tokenizer, [*AWKWARD, "Łódź", "Lodz", "<extra_id_0>", "<mask>"], 3)

    text = "Łódź " * 2000 + "[START_ENT] Vistula [END_ENT] " + "word " * 2000
    [tokens] = backbone.inputs([Query(text, Task.ENTITY_LINKING)]).tolist()
    assert "[START_ENT] Vistula [END_ENT]" in backbone.tokenizer.decode(tokens)

    backbone.add_titles(session_of(ListCorpus.of("Paris", "Paris Hilton", "Łódź", "京都")))
    [ranking] = search(backbone, ["the capital of France"])
    with torch.no_grad():
        expected = {page: teacher_forced(backbone, "the capital of France", [page]) for page in range(4)}
    assert dict(ranking) == pytest.approx(expected, abs=1e-3)
    backbone.save(tmp_path)
    assert search(Backbone.load(tmp_path, settings, Context()), ["the capital of France"]) == [ranking]


@pytest.mark.parametrize(
    ("script", "evidence"),
    [
        ("search --short 8 --long 2 --quality 8", "Same first page for 8 of 8"),
        ("training --pairs 16", "adapter: 16 pairs"),
        ("trie --titles 3000 --queries 4", "Same first page for 4 of 4"),
    ],
)
def test_the_benchmarks_run(script, evidence, tmp_path):
    options = ["--profile", "smoke", "--repeats", "1", "--workspace", tmp_path]
    outcome = succeed(sys.executable, "-m", *f"benchmarks.{script}".split(), *options)
    assert evidence in outcome.stdout
