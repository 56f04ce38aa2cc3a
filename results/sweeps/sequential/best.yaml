# Trial 7 of sequential: fwt 80.8739 with evaluation.queries=validation.
method: sequential
ablation: null
data: wiki-mini
profile: laptop
evaluation:
  depth: 1
update:
  training:
    batch_tokens: 1536
    learning_rate: 0.0003
