# The rows of Chang et al. 2020. On ReQA, name a corpus to pre-train on: --set pairs.corpus=FOLDER.
runs:
  - bm25
  - method: two_tower
    ablations: [bow_no_pretraining, bow, no_pretraining, mlm, ict, bfs, wlp, none]
report: {reference: two_tower, recall_by: [encoder.kind, pairs.tasks]}
