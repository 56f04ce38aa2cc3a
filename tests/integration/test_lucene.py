import pytest

from harness.documents import Query
from tests.builders import benchmark_of
from tests.doubles import ListCorpus, retriever_of, session_of, teach
from tests.processes import HARNESS, json_of

pytestmark = pytest.mark.integration


def indexed(*stages):
    return teach(retriever_of("bm25", engine="lucene"), *stages)


@pytest.fixture
def demo(workspace):
    benchmark = benchmark_of("demo-60", workspace, sessions=1)
    # Lucene stores a page's length exactly only below 40 terms.
    pages = [(page.title, " ".join(page.text.split()[: 10 + page.number % 25])) for page in benchmark.corpus(0)]
    return pages, [item.query for item in benchmark.judged("test", 0)]


def test_bm25s_scores_are_lucenes(demo):
    pages, queries = demo
    ours, lucene = (
        teach(retriever_of("bm25", engine=engine), pages).search(queries, 60) for engine in ("bm25s", "lucene")
    )
    assert sum(map(len, lucene)) > 1000
    for one, other in zip(ours, lucene, strict=True):
        assert dict(one) == pytest.approx(dict(other), abs=2e-4)  # Anserini rounds to four places


def test_an_index_appended_to_after_loading_equals_a_rebuilt_one(demo, tmp_path):
    pages, queries = demo
    indexed(pages[:20], pages[:40]).save(tmp_path)
    grown = indexed(pages[:1])
    grown.load(tmp_path)
    grown.learn(session_of(ListCorpus.of(*pages), first_new=40))
    assert grown.search(queries, 10) == indexed(pages).search(queries, 10)


def test_a_query_of_thousands_of_terms_and_a_long_tie():
    retriever = indexed(["Same"] * 300 + ["w7 same"])
    long, tied = retriever.search([Query(" ".join(f"w{n}" for n in range(3000))), Query("same")], 301)
    assert [hit.page for hit in long] == [300] and [hit.page for hit in tied] == list(range(301))
    assert [hit.score for hit in tied] == sorted((hit.score for hit in tied), reverse=True)


def test_lucene_keeps_the_contract_and_leaves_standard_output_to_the_result():
    assert json_of(*HARNESS, "check-method", "bm25", "--set", "engine=lucene")["passed"]
