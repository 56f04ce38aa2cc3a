import pytest

from harness.documents import Query
from harness.errors import UserError
from harness.retriever import Labels
from tests.baselines.changing import WORDS, labelled, listening_retriever, sessions_of
from tests.builders import make_run

LONG = " ".join(WORDS)
GROUPS = {"dpr": "encoder__", "murr": "encoder__", "incdsi": ""}


def trained(method, texts, long_limit, folder):
    """A retriever with a usual limit that cuts LONG, loaded from what another has saved. And that one's listener."""
    group = GROUPS[method]
    overrides = {f"{group}query_tokens": 8, f"{group}long_query_tokens": long_limit}
    if method == "incdsi":
        overrides["queries__generated"] = 0
    [base] = sessions_of({word: (word, word) for word in WORDS}, scratch=folder)
    retriever, heard = listening_retriever(method, **overrides)
    retriever.learn_base(base, Labels([labelled(text, page) for page, text in enumerate(texts)]))
    (folder / "saved").mkdir()
    retriever.save(folder / "saved")
    loaded, _ = listening_retriever(method, **overrides)
    loaded.load(folder / "saved")
    return loaded, heard


def reads_the_end(retriever):
    [one], [other] = (retriever.search([Query(f"{LONG} {word}")], 3) for word in ("ant", "pig"))
    return one != other


@pytest.mark.parametrize("method", GROUPS)
def test_the_long_limit_holds_if_most_labelled_queries_need_it(method, tmp_path):
    retriever, heard = trained(method, [LONG, LONG, "ant"], 128, tmp_path)
    assert reads_the_end(retriever)
    assert any("up to 128 are read" in notice for notice in heard.notices)


@pytest.mark.parametrize("method", ["dpr", "incdsi"])
@pytest.mark.parametrize(("texts", "long_limit"), [([LONG, "ant"], 128), ([LONG, LONG], None)])
def test_otherwise_the_usual_limit_holds(method, texts, long_limit, tmp_path):
    retriever, _ = trained(method, texts, long_limit, tmp_path)
    assert not reads_the_end(retriever)


@pytest.mark.parametrize("method", ["dpr", "incdsi"])
def test_a_long_limit_beyond_the_model_is_refused(method, tmp_path):
    with pytest.raises(UserError, match="long_query_tokens"):
        trained(method, [LONG], 100_000, tmp_path)


@pytest.mark.parametrize(("tokens", "is_noticed"), [(8, True), (96, False)])
def test_a_run_that_cuts_most_queries_says_so(tokens, is_noticed, workspace):
    record = make_run(workspace, "embedding", tokens=tokens, split__sessions=2).execute()
    assert any("read only a part of most queries" in notice for notice in record.notices) == is_noticed
