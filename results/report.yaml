# The tables of the README and the docs that span benchmarks.
standard: false

tables:
  final:
    caption: Final (%), in each benchmark's own metric.
    benchmarks:
      - {benchmark: attack, name: attack}
      - {benchmark: wiki-tasks, name: wiki-tasks}
    columns: [final, final_new]
    rows: [bm25, fusion, rerank, incdsi, murr, dpr, graft2]
    reference: dpr
    marks: none
    note: none
