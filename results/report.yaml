# The tables of the README and of docs/results.md.
standard: false

tables:
  final:
    caption: Final (%), in each benchmark's own metric.
    benchmarks:
      - {benchmark: attack, name: attack}
      - {benchmark: wiki-tasks, name: wiki-tasks}
      - {benchmark: tomt-movies, name: tomt-movies}
    columns: [final, final_new]
    rows: [bm25, Fusion, rerank, incdsi, murr, dpr, fusion/with_dpr, CorpusBrain++, Relabel, Graft 2 (hybrid)]
    reference: bm25
    marks: none
    note: none

  attack:
    caption: nDCG@10 (%) on attack. ▲ and ▼ are against DPR.
    benchmarks: [attack]
    columns: &columns [final, final_old, final_new, drift, ap, fwt, train_minutes, storage_mb]
    rows: [title_match, bm25, embedding, Fusion, rerank, incdsi, murr, dpr, fusion/with_dpr, {row: genre, name: GENRE (on a GPU)}, direct, Sequential, CorpusBrain++, Relabel, Graft 2 (hybrid)]
    reference: dpr
    note: none

  wiki_tasks:
    caption: R-precision (%) on wiki-tasks. ▲ and ▼ are against IncDSI.
    benchmarks: [wiki-tasks]
    columns: *columns
    rows: [title_match, bm25, embedding, Fusion, rerank, incdsi, murr, dpr, fusion/with_dpr, genre, dsipp, direct, sequential, CorpusBrain++, Graft (hybrid), Graft 2 (hybrid)]
    reference: incdsi
    note: none

  tomt_movies:
    caption: nDCG@10 (%) on tomt-movies. ▲ and ▼ are against fusion with DPR.
    benchmarks: [tomt-movies]
    columns: [final, final_old, final_new, ap, fwt, train_minutes, storage_mb]
    rows: [bm25, embedding, Fusion, rerank, dpr, fusion/with_dpr, Graft 2 (hybrid)]
    reference: fusion/with_dpr
    note: none

  graft2:
    caption: Final (%) of Graft 2's ablations, and its difference from the whole method's, all with seed 0.
    benchmarks:
      - {benchmark: attack, name: attack}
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

  corpusbrainpp:
    caption: R-precision (%) of CorpusBrain++'s ablations on wiki-tasks. ▲ and ▼ are against the whole method.
    benchmarks: [wiki-tasks]
    columns: &scores [final, final_old, final_new, drift, ap, fwt]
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

  graft:
    caption: R-precision (%) of the first Graft's two halves on wiki-tasks. ▲ and ▼ are against the whole method.
    benchmarks: [wiki-tasks]
    columns: *scores
    rows: [Graft (hybrid), graft/no_training, graft/no_index, direct]
    reference: Graft (hybrid)
    note: none

  relabel:
    caption: nDCG@10 (%) on attack by the budget of a session, in tokens. ▲ and ▼ are against BM25.
    benchmarks: [attack]
    columns: [final, final_old, final_new, drift]
    rows:
      - bm25
      - {row: direct, name: "Direct, no training"}
      - &sequential_50 {row: Sequential (update.budget=50000), name: "Sequential, 50k"}
      - &sequential_200 {row: Sequential, name: "Sequential, 200k"}
      - &corpusbrainpp_50 {row: CorpusBrain++ (update.budget=50000), name: "CorpusBrain++, 50k"}
      - &corpusbrainpp_200 {row: CorpusBrain++, name: "CorpusBrain++, 200k"}
      - &relabel_50 {row: Relabel (update.budget=50000), name: "Relabel, 50k"}
      - &relabel_200 {row: Relabel, name: "Relabel, 200k"}
      - {row: relabel/no_teacher, name: "Relabel −Teacher, 200k"}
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
    benchmark: attack
    rows: [bm25, direct, *sequential_50, *sequential_200, *corpusbrainpp_50, *corpusbrainpp_200, *relabel_50, *relabel_200]
