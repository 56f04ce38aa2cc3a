"""A record's tables as pandas DataFrames."""

import math
from pathlib import Path

import pandas as pd
import pyarrow as pa

from harness._support.storage import replacing
from harness.errors import FileError, UserError
from harness.metrics.continual import Matrix
from harness.records.record import Cost, RunRecord

QUERY_KEY = ["dataset", "query_id"]
SCORE_KEY = [*QUERY_KEY, "query_session", "after_session"]
GOLD_COLUMNS = ["evidence", "judged_ids", "grades"]

NO_SCORE = -math.inf
"""The score of a hit of which only the rank was kept. No method may give it."""


def read_table(folder: Path, name: str, after_session: int | None = None) -> pd.DataFrame:
    """`queries`, `changes`, `rankings` or `scores`, as stored. `after_session` picks rows of the last two."""
    filters = None if after_session is None else [("after_session", "==", after_session)]
    file = folder / f"{name}.parquet"
    try:
        return pd.read_parquet(file, filters=filters, page_checksum_verification=True)
    except (OSError, pa.ArrowException) as error:
        raise FileError(file, None, "missing or damaged. Copy the run's whole folder, or repeat it.") from error


def missing_rankings(folder: Path) -> UserError:
    """The error for a record that has the score of a query, and not its ranking."""
    return UserError(f"{folder} lacks the rankings of some queries. Copy the run's whole folder, or repeat it.")


def write_table(folder: Path, name: str, table: pd.DataFrame) -> None:
    with replacing(folder / f"{name}.parquet") as temporary:
        table.to_parquet(temporary, index=False, compression="zstd", write_page_checksum=True)


def matrix_frame(matrix: Matrix) -> pd.DataFrame:
    """A row for each session learned and a column for each session's queries. Cells without a score are NaN."""
    square = [[*row, *[None] * (len(matrix) - len(row))] for row in matrix]
    frame = pd.DataFrame(square, dtype=float)
    return frame.rename_axis(index="after_session", columns="query_session")


def hits_frame(rankings: pd.DataFrame) -> pd.DataFrame:
    """From a row for each ranking to a row for each hit, with its `rank` from 1."""
    names = {"page_ids": "page_id", "page_sessions": "page_session", "scores": "score"}
    hits = (
        rankings.loc[rankings["page_ids"].map(len) > 0, [*SCORE_KEY, *names]].explode(list(names)).rename(columns=names)
    )
    hits.insert(hits.columns.get_loc("page_id"), "rank", hits.groupby(level=0).cumcount().to_numpy() + 1)
    return hits.astype({"page_id": str, "page_session": int, "score": float}).reset_index(drop=True)


def cost_frame(record: RunRecord) -> pd.DataFrame:
    frame = pd.DataFrame([cost.model_dump() for cost in record.costs], columns=list(Cost.model_fields))
    return frame.rename_axis(index="session")
