# The tables of the README and of docs/results.md.
standard: false

tables:
  final:
    caption: Final (%), in each benchmark's own metric.
    benchmarks:
      - {benchmark: &attack attack-order-given-sessions-7-split-0, name: attack}
      - {benchmark: wiki-tasks, name: wiki-tasks}
      - {benchmark: tomt-movies, name: tomt-movies}
    columns: [final, final_new]
    rows: [bm25, Fusion, rerank, incdsi, murr, dpr, fusion/with_dpr, CorpusBrain++, Relabel, Graft 2 (hybrid)]
    reference: bm25
    marks: none
    note: none

  attack:
    caption: nDCG@10 (%) on attack. ▲ and ▼ are against DPR.
    benchmarks: [*attack]
    columns: &scores [final, final_old, final_new, drift, ap, fwt]
    rows: [title_match, bm25, embedding, Fusion, rerank, two_tower, incdsi, murr, dpr, fusion/with_dpr, genre, seal, dsipp, clever, direct, retrain, Sequential, CorpusBrain++, Relabel, {row: Relabel (update.budget=800000), name: Relabel at 4× the budget}, Graft (hybrid), Graft 2 (hybrid)]
    reference: dpr
    note: none

  wiki_tasks:
    caption: R-precision (%) on wiki-tasks. ▲ and ▼ are against IncDSI.
    benchmarks: [wiki-tasks]
    columns: *scores
    rows: [title_match, bm25, embedding, Fusion, rerank, two_tower, incdsi, murr, dpr, fusion/with_dpr, genre, seal, dsipp, clever, direct, retrain, sequential, CorpusBrain++, Relabel, Graft (hybrid), Graft 2 (hybrid)]
    reference: incdsi
    note: none

  tomt_movies:
    caption: nDCG@10 (%) on tomt-movies. ▲ and ▼ are against fusion with DPR.
    benchmarks: [tomt-movies]
    columns: [final, final_old, final_new, ap, fwt]
    rows: [bm25, embedding, Fusion, rerank, dpr, fusion/with_dpr, direct, Graft 2 (hybrid)]
    reference: fusion/with_dpr
    note: none

  ceiling:
    caption: nDCG@10 (%) on attack by the sessions that have labels, with seed 0.
    benchmarks:
      - {benchmark: *attack, name: Base session}
      - {benchmark: attack-labels-every-session-order-given-sessions-7-split-0, name: Every session}
    columns: [final, final_old, final_new]
    seeds: [0]
    rows: [dpr]
    reference: dpr
    marks: none
    note: none

  costs:
    caption: Minutes of training on one core, and megabytes of storage, with seed 0.
    benchmarks:
      - {benchmark: *attack, name: attack}
      - {benchmark: wiki-tasks, name: wiki-tasks}
      - {benchmark: tomt-movies, name: tomt-movies}
    columns: [{measure: train_minutes, name: min}, {measure: storage_mb, name: MB}]
    seeds: [0]
    rows: [bm25, embedding, Fusion, rerank, two_tower, incdsi, murr, dpr, fusion/with_dpr, seal, dsipp, clever, direct, retrain, Sequential, CorpusBrain++, Relabel, Graft (hybrid), Graft 2 (hybrid)]
    reference: bm25
    marks: none
    note: none

  graft2:
    caption: Final (%) of Graft 2's ablations, and its difference from the whole method's, all with seed 0.
    benchmarks:
      - {benchmark: *attack, name: attack}
      - {benchmark: wiki-tasks, name: wiki-tasks}
      - {benchmark: tomt-movies, name: tomt-movies}
    columns: [final, {measure: final, difference: true}]
    seeds: [0]
    rows:
      - Graft 2 (hybrid)
      - graft2/no_lexical
      - graft2/no_classifier
      - graft2/no_listed
      - graft2/no_votes
      - graft2/no_heirs
      - graft2/no_hold_out
      - graft2/with_names
      - graft2/with_links
      - graft2/with_demand
    reference: Graft 2 (hybrid)
    note: none

  swept:
    caption: R-precision (%) on wiki-tasks with the best settings of each sweep, and seed 0. ▲ and ▼ are against IncDSI.
    benchmarks: [wiki-tasks]
    columns: [final, {measure: final, difference: true}, final_old, final_new]
    seeds: [0]
    rows:
      - {row: incdsi, name: "IncDSI, the default rate"}
      - {row: dpr, name: "DPR, the default rate"}
      - {row: Graft 2 (hybrid) (classifier.training.learning_rate=0.0003), name: "Graft 2, its classifier at 3× the rate"}
    reference: incdsi
    note: none

  corpusbrainpp:
    caption: R-precision (%) of CorpusBrain++'s ablations on wiki-tasks, with seed 0. ▲ and ▼ are against the whole method.
    benchmarks: [wiki-tasks]
    columns: *scores
    seeds: [0]
    rows:
      - CorpusBrain++
      - direct
      - sequential
      - corpusbrainpp/no_adapter_st
      - corpusbrainpp/no_adapter_mt
      - corpusbrainpp/original_pretraining
      - corpusbrainpp/random_rehearsal
      - corpusbrainpp/no_rehearsal
      - corpusbrainpp/individual
    reference: CorpusBrain++
    note: none

  corpusbrainpp_attack:
    caption: nDCG@10 (%) of CorpusBrain++'s ablations on attack, with seed 0. ▲ and ▼ are against the whole method.
    benchmarks: [*attack]
    columns: *scores
    seeds: [0]
    rows: [CorpusBrain++, direct, Sequential, corpusbrainpp/no_adapter_mt, corpusbrainpp/random_rehearsal, corpusbrainpp/no_rehearsal]
    reference: CorpusBrain++
    note: none

  graft:
    caption: R-precision (%) of the first Graft's two halves on wiki-tasks. ▲ and ▼ are against the whole method.
    benchmarks: [wiki-tasks]
    columns: *scores
    rows: [Graft (hybrid), graft/no_training, graft/no_index, direct]
    reference: Graft (hybrid)
    note: none

  relabel:
    caption: nDCG@10 (%) of Relabel's ablations on attack. ▲ and ▼ are against the whole method.
    benchmarks: [*attack]
    columns: *scores
    rows: [Relabel, relabel/no_pseudo_queries, relabel/no_teacher, relabel/no_labels]
    reference: Relabel
    note: none

  by_budget:
    caption: nDCG@10 (%) on attack by a session's budget of tokens. ▲ and ▼ are against BM25.
    benchmarks: [*attack]
    columns: [final, final_old, final_new, drift, crowding]
    rows: &budgets
      - bm25
      - direct
      - {row: Sequential (update.budget=12500), name: "Sequential, 12.5k"}
      - {row: Sequential (update.budget=50000), name: "Sequential, 50k"}
      - {row: Sequential, name: "Sequential, 200k"}
      - {row: CorpusBrain++ (update.budget=12500), name: "CorpusBrain++, 12.5k"}
      - {row: CorpusBrain++ (update.budget=50000), name: "CorpusBrain++, 50k"}
      - {row: CorpusBrain++, name: "CorpusBrain++, 200k"}
      - {row: Relabel (update.budget=12500), name: "Relabel, 12.5k"}
      - {row: Relabel (update.budget=50000), name: "Relabel, 50k"}
      - {row: Relabel, name: "Relabel, 200k"}
      - {row: Relabel (update.budget=800000), name: "Relabel, 800k"}
    reference: bm25
    note: none

  reqa:
    caption: Recall (%) on XQuAD. ▲ and ▼ are against MLM alone.
    benchmarks: [xquad]
    columns:
      - {metric: recall@1, name: R@1}
      - {metric: recall@10, name: R@10}
      - {metric: recall@100, name: R@100}
    reference: two_tower/mlm
    note: none

figures:
  budgets:
    kind: old_new
    caption: Final on old against new pages of attack. A line joins one method's budgets.
    benchmark: *attack
    rows: *budgets
