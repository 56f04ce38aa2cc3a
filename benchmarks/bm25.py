"""BM25 against bm25s: search with its numba backend, and the whole command against indexing each snapshot."""

import tempfile
from argparse import ArgumentParser
from functools import partial

import bm25s
import Stemmer

from baselines.lexical.engines import ANSERINI_B, ANSERINI_K1, indexed_text
from benchmarks.timing import Contender, print_machine, print_race, python_seconds, race, timed
from harness.cli.output import print_table
from harness.config import resolve
from harness.documents import Query
from harness.running.runner import Run
from harness.workspace import Workspace

_tokenise = partial(bm25s.tokenize, stopwords="en", stemmer=Stemmer.Stemmer("porter"), show_progress=False)


def queries_so_far(run: Run, session: int) -> list[Query]:
    return [judged.query for judged in run.benchmark.judged_so_far("test", session)]


def peer_search(index: bm25s.BM25, queries: list[Query], depth: int) -> None:
    tokens = _tokenise([query.text for query in queries], return_ids=False)
    index.retrieve(tokens, k=min(depth, index.scores["num_docs"]), show_progress=False)


def plain_script(run: Run) -> bm25s.BM25:
    """What one would write without the harness, less its imports and its scoring. It returns the last index."""
    for session in run.benchmark.sessions:
        corpus = run.benchmark.corpus(session)
        texts = [indexed_text(corpus[page]) for page in corpus.current_numbers()]
        index = bm25s.BM25(k1=ANSERINI_K1, b=ANSERINI_B, backend="numba", csc_backend="scipy")
        index.index(_tokenise(texts), show_progress=False)
        peer_search(index, queries_so_far(run, session), run.plan.depth)
    return index


def compare_searches(run: Run, peer: bm25s.BM25, depth: int, repeats: int) -> None:
    """Both start from the queries' text, and have their weights from before the timing."""
    last = run.benchmark.sessions[-1]
    queries = queries_so_far(run, last)
    loop = run.loop()
    retriever = loop.trained(loop.train_all())
    contenders = {
        "bm25s with numba": Contender(lambda _, count: peer_search(peer, queries[:count], depth), [len(queries)]),
        "ours": Contender(lambda _, count: retriever.search(queries[:count], depth), [len(queries)]),
    }
    race(contenders, len(queries), tuning_count=1, repeats=repeats)
    title = f"The top {depth} of {peer.scores['num_docs']:,} pages for {len(queries):,} queries"
    print_race(title, "queries", contenders)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="demo")
    parser.add_argument("--repeats", type=int, default=3, help="of the searches")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = Run(resolve("bm25", data=arguments.data), Workspace.at(folder))  # prepares the data for both
        peer, peer_seconds = timed(partial(plain_script, run))
        command = ["harness", "run", "--method", "bm25", "--data", arguments.data, "--workspace", folder]
        seconds = python_seconds("-m", *command)
        rows = [
            ["bm25s on each snapshot", f"{peer_seconds:.1f}", ""],
            ["harness run, in a workspace with only the data", f"{seconds:.1f}", f"{seconds / peer_seconds:.2f}x"],
        ]
        print_table(f"All sessions of {run.data.title}", ["", "Seconds", "Ratio"], rows)
        for depth in sorted({10, run.plan.depth}):
            compare_searches(run, peer, depth, arguments.repeats)
    print_machine()


if __name__ == "__main__":
    main()
