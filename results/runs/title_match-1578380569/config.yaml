method: title_match
ablation: null
data: wiki-tasks@cf9af248b55b3621
profile: laptop
seed: 0
split:
  order: random
  seed: 0
  sessions: 5
  base_share: 0.6
  shares: null
  validation_share: 0.1
  train_share: 0.0
evaluation:
  queries: test
  depth: null
