# The tables and figures of paper.tex. From the repository's root:
#   harness report results/runs --file examples/paper/report.yaml --out examples/paper/report
venue: acm
standard: false

tables:
  main:
    caption: Retrieval over a corpus that changes (attack) and over one that only grows (wiki-tasks), in percent.
    benchmarks:
      - benchmark: &attack attack-order-given-sessions-7-split-0
        name: attack, nDCG@10
        columns: [final, final_old, final_new, bwt, {measure: storage_mb, name: MB}]
      - benchmark: wiki-tasks
        name: wiki-tasks
        columns:
          - {name: R-precision}
          - {metric: recall@10, name: R@10}
    rows:
      - group: With an index
        rows: [bm25, fusion, murr, dpr, {row: Graft 2 (hybrid), key: graft2, name: {latex: '\textsc{Graft}~2'}}]
      - group: Without one
        rows: [incdsi, {row: CorpusBrain++, key: corpusbrainpp}, Relabel]
    reference: bm25
    decimals: 1
    underline_second: true
    marks: daggers

  ablations:
    caption: {latex: 'Ablations of \textsc{Graft}~2 on attack. Table~\ref{tab:main} has the baselines.'}
    width: column
    benchmarks: [*attack]
    seeds: [0]
    first_header: Variant
    rows:
      - {row: graft2, name: {latex: '\textsc{Graft}~2'}}
      - - {row: graft2/no_heirs, name: without heirs, key: no-heirs}
        - {row: graft2/no_lexical, name: without BM25}
        - {row: graft2/no_classifier, name: without the classifier}
        - {row: graft2/no_votes, name: without votes}
    reference: graft2
    columns:
      - {measure: final_old, name: Old}
      - {measure: final_old, difference: true}
      - {measure: final_new, name: New}
      - {measure: final_new, difference: true}
    decimals: 1
    marks: stars
    note: {latex: 'nDCG@10 (\%) on old and on new gold pages; $\Delta$ before rounding. $^*$: $p < 0.05$, with Holm''s correction.'}

figures:
  forgetting:
    kind: forgetting
    benchmark: wiki-tasks
    width: page
    rows: [murr, dpr, corpusbrainpp, {row: Graft 2 (hybrid), name: Graft 2}]

  ages:
    kind: old_new
    benchmark: *attack
    highlight: [bm25, fusion, incdsi, dpr, Relabel, graft2]
