"""Constrained search against `generate` with `prefix_allowed_tokens_fn`, and CTranslate2: 10 beams, top 10."""

from collections.abc import Sequence
from itertools import cycle, islice
from statistics import fmean

import numpy as np

from benchmarks.agreement import agreement
from benchmarks.converted import ctranslate2_contenders
from benchmarks.peak import print_peak_shares
from benchmarks.peer import DictTrie
from benchmarks.searchers import our_search, search_contenders
from benchmarks.subject import Subject, subject_parser, trained_subject
from benchmarks.timing import Contender, print_machine, print_race, race
from harness._support.arrays import Ragged
from harness.data.benchmark import JudgedQuery
from harness.documents import Query, Task
from harness.metrics.ranking import r_precision
from harness.neural.generative.search import SearchSettings
from harness.retriever import Hit
from harness.text import mention_span

SHORT_TOKENS = 32
LONG_TOKENS = 384

# The batch sizes from which the peer gets its best.
_PEER_BATCHES_SHORT = (4, 8, 16, 32)
_PEER_BATCHES_LONG = (1, 2, 4)


def shuffled_queries(subject: Subject) -> list[JudgedQuery]:
    """Validation queries, which the model was not trained on. No choice here is to rest on test queries."""
    queries: list[JudgedQuery] = []
    for session in subject.benchmark.sessions:
        queries += subject.benchmark.judged("validation", session)
    order = np.random.default_rng(0).permutation(len(queries))
    return [queries[index] for index in order]


def short_inputs(subject: Subject, count: int) -> Ragged:
    """The tokens of up to `count` queries of at most 32 tokens."""
    inputs = subject.backbone.inputs([judged.query for judged in shuffled_queries(subject)])
    short = np.flatnonzero(inputs.lengths <= SHORT_TOKENS)
    return inputs.take(short[:count])


def long_inputs(subject: Subject, count: int) -> Ragged:
    """The tokens of up to `count` entity-linking queries, with a page's text on both sides, cut to 384 tokens."""
    corpus = subject.benchmark.corpus(0)
    all_texts = [judged.query.text for judged in shuffled_queries(subject)]
    with_mention = [text for text in all_texts if mention_span(text)]
    texts = with_mention or all_texts
    queries = []
    for index, text in enumerate(texts[:count]):
        page_words = corpus[index % len(corpus)].text.split()
        filler = " ".join(islice(cycle(page_words), LONG_TOKENS))
        queries.append(Query(f"{filler} {text} {filler}", Task.ENTITY_LINKING))
    return subject.backbone.inputs(queries)


def compare_searches(
    subject: Subject, dict_trie: DictTrie, inputs: Ragged, timed_count: int, peer_batches: Sequence[int], repeats: int
) -> None:
    """Print the speeds on the first `timed_count` inputs, and whether exact search agrees with the peer on all."""
    count = min(timed_count, len(inputs))
    if count == 0:
        return
    docids = subject.backbone.docids
    contenders = search_contenders(subject.backbone, docids.trie, dict_trie, inputs, peer_batches)
    contenders |= ctranslate2_contenders(subject.backbone, inputs, peer_batches)
    race(contenders, count, tuning_count=min(count, 2 * max(peer_batches)), repeats=repeats)
    mean_tokens = inputs.lengths[:count].mean()
    title = f"{subject.title}: {count} queries of {mean_tokens:.0f} tokens, {len(docids):,} titles"
    print_race(title, "queries", contenders)
    print_peak_shares({mode: contenders[mode] for mode in ("exact", "fast")}, count, subject.backbone.model.device)

    def all_rankings(contender: Contender) -> list[list[Hit]]:
        if count == len(inputs):
            return contender.result
        return contender.run(contender.batch, len(inputs))

    print(agreement(all_rankings(contenders["exact"]), all_rankings(contenders["generate"])), end="\n\n", flush=True)


def print_fast_mode_loss(subject: Subject, count: int) -> None:
    """Print the R-precision of exact and of fast search."""
    backbone = subject.backbone
    queries = shuffled_queries(subject)[:count]
    inputs = backbone.inputs([judged.query for judged in queries])
    scores = {}
    for mode in ("exact", "fast"):
        rankings = our_search(backbone, backbone.docids.trie, inputs, mode, SearchSettings().batch_tokens)
        precisions = []
        for ranking, judged in zip(rankings, queries, strict=True):
            precisions.append(r_precision([hit.page for hit in ranking], judged.evidence))
        scores[mode] = 100 * fmean(precisions)
    print(f"R-precision on {len(queries)} validation queries: exact {scores['exact']:.2f}, fast {scores['fast']:.2f}")
    print()


def main() -> None:
    parser = subject_parser(__doc__)
    parser.add_argument("--short", type=int, default=192, help="short queries to time; 0 skips them")
    parser.add_argument("--long", type=int, default=48, help="384-token queries to time")
    parser.add_argument("--agreement", type=int, default=0, help="further short queries to compare, untimed")
    parser.add_argument("--quality", type=int, default=1000, help="queries on which fast mode is scored")
    arguments = parser.parse_args()
    subject = trained_subject(arguments, LONG_TOKENS)
    backbone = subject.backbone
    current = backbone.docids.trie.pages
    dict_trie = DictTrie(backbone.docids.paths.take(current).tolist(), backbone.special_tokens.end, current.tolist())

    short = short_inputs(subject, max(arguments.short, arguments.agreement))
    compare_searches(subject, dict_trie, short, arguments.short, _PEER_BATCHES_SHORT, arguments.repeats)
    long = long_inputs(subject, arguments.long)
    compare_searches(subject, dict_trie, long, arguments.long, _PEER_BATCHES_LONG, arguments.repeats)
    if arguments.quality:
        print_fast_mode_loss(trained_subject(arguments), arguments.quality)
    print_machine()


if __name__ == "__main__":
    main()
