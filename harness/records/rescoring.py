"""Computes metrics that a run did not record, from its stored rankings and judgments. It needs no data."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from harness.errors import UserError
from harness.metrics import measures
from harness.metrics.per_query import score_queries
from harness.records.frames import SCORE_KEY, missing_rankings, read_table
from harness.records.gold import judged_rankings
from harness.records.record import RunRecord
from harness.records.scoring import mean_scores

_FAMILIES_THAT_READ_NON_RELEVANT_PAGES = ("judged", "bpref", "infap")


class Rescored(NamedTuple):
    """A copy of a record, and its table of scores: a row for each query after each session, from 0 to 1."""

    record: RunRecord
    scores: pd.DataFrame


def with_metrics(record: RunRecord, folder: Path, names: Iterable[str], depth: int | None = None) -> Rescored:
    """The record and its scores with these metrics too, under their canonical names. Nothing is written.

    Args:
        record: The record in `folder`.
        folder: Holds the record's tables.
        names: Metrics, in any spelling.
        depth: Where to cut the rankings. If they are deeper, every metric is computed anew, those with a deeper
            cut-off are left out, and the copy has this depth.
    """
    wanted = measures.canonical_names(names)
    if depth is None:
        depth = record.depth
    if depth > record.depth:
        raise UserError(
            f"The rankings of {record.id} are {record.depth} deep, not {depth}. "
            f"Run it with --set evaluation.depth={depth}."
        )
    for name in wanted:
        measures.require_depth(name, depth, record.id)

    copy = record.model_copy(deep=True, update={"depth": depth})
    scores = read_table(folder, "scores")
    recorded = list(scores.columns.drop(SCORE_KEY))
    if depth < record.depth:
        wanted = [name for name in dict.fromkeys([*recorded, *wanted]) if measures.fits(name, depth)]
        recorded = []
        scores = scores[SCORE_KEY]
        copy.final_measures = {}
        for result in copy.sessions:
            result.scores = {}
    missing = [name for name in wanted if name not in recorded]
    if not missing:
        return Rescored(copy, scores)

    computed = _score_stored_rankings(record, folder, missing, depth)
    scores = scores.merge(computed, on=SCORE_KEY, how="left", validate="one_to_one")
    if scores[missing].isna().any(axis=None):
        raise missing_rankings(folder)
    for result in copy.sessions:
        after_session = scores[scores["after_session"] == result.session]
        result.scores |= mean_scores(after_session, missing, record.data.size.datasets, result.session)
        result.notices += _notices(record, missing)
    return Rescored(copy, scores)


def _score_stored_rankings(record: RunRecord, folder: Path, names: list[str], depth: int) -> pd.DataFrame:
    rankings = judged_rankings(folder)
    has_grades = any(gold.grades is not None for gold in rankings["gold"])
    for name in names:
        measures.require_grades(name, has_grades or record.data.judgments == "qrels", record.id)

    tables = []
    for _, rows in rankings.groupby("after_session"):  # a session at a time bounds the memory
        ranked_ids = [list(page_ids[:depth]) for page_ids in rows["page_ids"]]
        tables.append(rows[SCORE_KEY].assign(**score_queries(ranked_ids, list(rows["gold"]), names)))
    return pd.concat(tables) if tables else rankings.reindex(columns=[*SCORE_KEY, *names])


def _notices(record: RunRecord, names: list[str]) -> list[str]:
    """The first release kept only the relevant pages of a table of judgments, which changes some measures."""
    if record.data.judgments is not None:
        return []
    notices = []
    for measure in map(measures.parse, names):
        if measure.judged_only or measure.family in _FAMILIES_THAT_READ_NON_RELEVANT_PAGES:
            notices.append(
                f"{measure.name} takes only gold pages for judged, since this record keeps no other judgments. "
                "If the data has some, prepare it again and repeat the run."
            )
    return notices
