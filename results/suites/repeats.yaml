# The declared comparison, with the two naive variants beside it.
data: wiki-mini
seeds: [0, 1, 2]
split_seeds: [0, 1, 2]
settings: {evaluation.depth: 1}
runs: [corpusbrainpp, graft, sequential, direct]
report: {reference: corpusbrainpp}
