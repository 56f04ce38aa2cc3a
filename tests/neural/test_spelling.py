"""A checkpoint from elsewhere may write its titles without a leading space."""

import pytest

from harness.documents import Query
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.generative.search import SearchSettings
from harness.neural.pretrained import Pretrained
from harness.neural.training.loop import SMOKE_TRAINING, TrainingSettings
from harness.neural.training.pairs import Pair
from harness.retriever import Context
from tests.doubles import ListCorpus, Listener, pages_of, session_of

TITLES = ["Owl", "Newt", "Ibis", "Lark"]


@pytest.mark.parametrize("leading_space", [True, False])
def test_a_checkpoint_is_searched_in_the_spelling_that_it_was_trained_in(leading_space, tmp_path):
    session = session_of(ListCorpus.of(*TITLES), tmp_path)
    trained = Backbone.start(BackboneSettings(model="random:bart", leading_space=leading_space), Context())
    trained.add_titles(session)
    pairs = [Pair(title, (page,)) for page, title in enumerate(TITLES)]
    trained.train_on(pairs, TrainingSettings(**SMOKE_TRAINING | {"min_steps": 80}), session)
    Pretrained(trained.model, trained.tokenizer).save(tmp_path / "checkpoint")

    settings, heard = BackboneSettings(checkpoint=str(tmp_path / "checkpoint")), Listener()
    started = Backbone.start(settings, Context(heard))
    started.add_titles(session)
    started.save(tmp_path / "stage")
    loaded = Backbone.load(tmp_path / "stage", settings, Context())
    assert len(heard.notices) == (0 if leading_space else 1)
    for backbone in (started, loaded):
        assert backbone.settings.leading_space == leading_space
        assert backbone.docids.paths.tolist() == trained.docids.paths.tolist()
        inputs = backbone.inputs([Query(title) for title in TITLES])
        rankings = backbone.searcher(SearchSettings()).search(inputs, backbone.docids.trie, 1)
        assert pages_of(rankings) == [[0], [1], [2], [3]]
