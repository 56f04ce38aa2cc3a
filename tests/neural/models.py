"""Tiny backbones, and scores computed the slow way to compare with."""

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from harness._support.arrays import Ragged
from harness.documents import Query
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.generative.docids import Docids
from harness.neural.generative.search import SearchSettings
from harness.neural.pretrained import Pretrained
from harness.neural.tiny import byte_tokenizer, tiny_config
from harness.neural.training.pairs import Pair
from harness.neural.weights import trainable_weights
from harness.retriever import Context
from methods.corpusbrain.adapters import AdapterSettings, with_adapter
from tests.doubles import ListCorpus, pages_of, session_of

SHAPES = {
    "t5": ("t5", {}),
    "gated t5": ("t5", {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "bart": ("bart", {}),
    "scaled bart": ("bart", {"scale_embedding": True}),
    "pegasus": ("pegasus", {}),
}
TREES = ["Oak", "Elm tree", "A"]
TREE_PAIRS = [Pair("word " * length, (n % 3, *[1] * (n % 2))) for n, length in enumerate([9, 0, 1, 12, 2, 5, 12])]


def backbone_of(shape, titles, context=None, input_tokens=64, implementation="auto", alter=None):
    """A tiny backbone. `alter` is applied to its model before the backbone sees it."""
    torch.manual_seed(0)
    model = AutoModelForSeq2SeqLM.from_config(tiny_config(SHAPES[shape][0], **SHAPES[shape][1]))
    # Biases and norms start at 0 and 1, which would hide a pass that forgets them.
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1 or name == "final_logits_bias":
            tensor += 0.2 * torch.randn_like(tensor)
    if alter:
        alter(model)
    pretrained = Pretrained(model.eval().requires_grad_(False), byte_tokenizer())
    settings = BackboneSettings(input_tokens=input_tokens, leading_space=False, implementation=implementation)
    backbone = Backbone(pretrained, Docids.of(Ragged.of([])), settings, context or Context())
    backbone.add_titles(session_of(ListCorpus.of(*titles)))
    return backbone


def search(backbone, texts, k=10, model=None, **settings):
    searcher = backbone.searcher(SearchSettings(**settings), model)
    return searcher.search(backbone.inputs([Query(text) for text in texts]), backbone.docids.trie, k)


def teacher_forced(backbone, text, pages, length_penalty=0, last_allowed=True, vocabulary=None):
    """The log-probability of one sequence of docids, from transformers' own forward pass."""
    source = torch.tensor(backbone.inputs([Query(text)]).tolist())
    target = backbone.docids.target(pages, backbone.special_tokens)
    logits = backbone.model(source, labels=torch.tensor([target])).logits[0].double()
    scores = logits - (logits if vocabulary is None else logits[:, vocabulary]).logsumexp(1, keepdim=True)
    endings = [backbone.special_tokens.end]
    if last_allowed:
        endings.append(backbone.special_tokens.separator)
    total = scores[range(len(target) - 1), target[:-1]].sum() + scores[-1, endings].logsumexp(0)
    return total.item() / len(target) ** length_penalty


def assert_same_rankings(first, second):
    assert pages_of(first) == pages_of(second)
    for one, other in zip(first, second, strict=True):
        assert dict(one) == pytest.approx(dict(other), abs=1e-3)


def nudged_adapter(backbone, kind):
    model = with_adapter(backbone.model, AdapterSettings(kind=kind), None, seed=0)
    for weight in trainable_weights(model).values():
        weight.data += 0.1 * torch.randn_like(weight)
    return model
