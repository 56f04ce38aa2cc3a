# Two yardsticks, and three methods that share one base session.
runs: [title_match, bm25, direct, sequential, corpusbrainpp]
report: {reference: corpusbrainpp}
