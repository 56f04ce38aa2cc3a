# Trial 6 of corpusbrainpp: fwt 79.8983 with evaluation.queries=validation.
method: corpusbrainpp
ablation: null
data: wiki-mini
profile: laptop
evaluation:
  depth: 1
adapter:
  rank: 8
  learning_rate: 0.00015
