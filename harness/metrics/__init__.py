"""Where every score is computed. Read in this order:

1. `measures.py` names the measures of a ranking, such as nDCG (normalised discounted cumulative gain), MRR (mean
   reciprocal rank) and MAP (mean average precision). To offer another of ir_measures', add it to `FAMILIES`.
2. `per_query.py` scores rankings by them. It calls ir_measures, and `ranking.py` for KILT's measures of evidence sets.
3. `continual.py` sums up a matrix of mean scores across sessions: vertical performance (VP), average performance
   (AP), backward transfer (BWT) and forward transfer (FWT).
4. `drift.py` tells how much of BWT is forgetting, by comparing two rankings of a query on the pages that both share.
5. `predictions.py` scores rankings against gold by query id, for `harness evaluate`.

During a run, `harness/records/scoring.py` calls `per_query.py` and averages the results into the matrix. At its
end, `harness/records/final_measures.py` adds Final and drift.
"""
