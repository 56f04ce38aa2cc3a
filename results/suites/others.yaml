# Graft's ablations, and the methods that the paper's tables lack.
data: wiki-mini
settings: {evaluation.depth: 1}
runs:
  - {method: graft, ablations: all}
  - title_match
  - two_tower
  - genre
  - seal
  - retrain
report: {reference: graft}
