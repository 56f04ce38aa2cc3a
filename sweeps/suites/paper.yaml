# Every row of the CorpusBrain++ paper's Tables 4 and 5.
runs:
  - bm25
  - dpr
  - dsipp
  - clever
  - direct
  - sequential
  - {method: corpusbrainpp, ablations: all}
report: {reference: corpusbrainpp, with_paper: true}
