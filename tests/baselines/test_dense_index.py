import numpy as np
import pytest

from baselines.dense.index import ExactIndex, FaissIndex, IndexSettings, Shard
from harness.errors import UserError
from tests.builders import make_run


def new_index(kind):
    return FaissIndex(IndexSettings(faiss=kind), 4) if kind else ExactIndex()


KINDS = [None, pytest.param("Flat", marks=pytest.mark.integration)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_scores_as_its_best_passage(kind):
    random, index = np.random.default_rng(0), new_index(kind)
    pages = np.repeat(np.arange(20), [60, *random.integers(1, 9, 19)])
    vectors, queries = random.random((len(pages), 4), np.float32), random.random((5, 4), np.float32)
    vectors[:60] += 1  # the first page's passages crowd out the others
    for part in (pages < 7, pages >= 7):
        index.append([Shard(pages[part], vectors[part])])
    for query, ranking in zip(queries, index.search(queries, 6), strict=True):
        best = sorted(((vectors[pages == page] @ query).max(), page) for page in range(20))[::-1][:6]
        assert ranking == [(page, pytest.approx(score)) for score, page in best]


@pytest.mark.parametrize("kind", [*KINDS, pytest.param("IVF2,Flat", marks=pytest.mark.integration)])
def test_padding_is_never_a_hit(kind):
    index, vectors = new_index(kind), np.eye(4, dtype=np.float32)
    index.append([Shard(np.arange(3), vectors[:3])])
    index.append([])
    pages = [hit.page for hit in index.search(vectors[:1], 10)[0]]
    assert pages[0] == 0 and len(set(pages)) == len(pages)
    assert len(pages) < 3 if kind == "IVF2,Flat" else len(pages) == 3


@pytest.mark.integration
def test_faiss_is_marked_approximate_and_a_wrong_factory_string_is_explained(workspace):
    assert make_run(workspace, "dpr", index__faiss="HNSW8").execute().remarks == ["synthetic", "approximate search"]
    with pytest.raises(UserError, match=r"FAISS refuses index.faiss=IVFx"):
        make_run(workspace, "dpr", index__faiss="IVFx").execute()
