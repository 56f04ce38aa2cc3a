"""Reads the rankings that another system made after each session, and checks them against the benchmark."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.data.benchmark import Benchmark, JudgedQuery
from harness.errors import FileError, UserError, require_known
from harness.exchange import trec
from harness.exchange.ids import id_in, known_id
from harness.exchange.kilt import read_predictions
from harness.exchange.layout import GOLD_SUFFIXES, RANKING_SUFFIXES, session_folder
from harness.exchange.prediction import Prediction
from harness.metrics.drift import stand_for_ranks
from harness.records.frames import NO_SCORE
from harness.retriever import Hit
from harness.running.exclusions import without_excluded
from harness.running.stale import as_current

_UNANSWERED = "queries have no ranking, and count as 0."
_SURPLUS = "rankings are for other queries, and are left out."
_REMOVED = "rankings hold pages that had been removed, which are taken out."
_EXCLUDED = "rankings hold pages that their query excludes, which are taken out."
_CUT = "rankings are deeper than the depth, and are cut. Raise evaluation.depth to score them whole."
_TIED = "rankings have ties, which go by the rank column. trec_eval breaks them by id, so its figures may differ."


@dataclass(frozen=True)
class ImportedSession:
    """A ranking for each query, and what the user should know about them."""

    rankings: list[list[Hit]]
    notices: list[str]


class _RankingFile(NamedTuple):
    """A file's rankings under the benchmark's ids, and the queries whose pages trec_eval would order otherwise."""

    path: Path
    predictions: dict[str, Prediction]
    tied_queries: set[str]

    @property
    def has_scores(self) -> bool:
        return not stand_for_ranks(prediction.scores for prediction in self.predictions.values())


class SessionReader:
    """Reads a folder of sessions.

    Args:
        file_format: The only format to read, or None for whichever is there.
        escaped_ids: As the folder's description has them.
    """

    def __init__(
        self,
        folder: Path,
        benchmark: Benchmark,
        depth: int,
        file_format: str | None,
        escaped_ids: Mapping[str, str] | None,
    ) -> None:
        self._formats = [file_format] if file_format else list(RANKING_SUFFIXES)
        require_known("format", self._formats, RANKING_SUFFIXES)
        self._folder = folder
        self._benchmark = benchmark
        self._depth = depth
        self._escaped_ids = escaped_ids
        # A page that has had several numbers goes by its first.
        self._number_by_id = {benchmark.page_id(number): number for number in reversed(range(benchmark.ends[-1]))}

    def read(self, session: int, queries: Sequence[JudgedQuery]) -> ImportedSession:
        by_dataset: dict[str, dict[str, JudgedQuery]] = {}
        for query in queries:
            by_dataset.setdefault(query.dataset, {})[query.id] = query

        corpus = self._benchmark.corpus(session)
        hits: dict[tuple[str, str], list[Hit]] = {}
        remarks: Counter[str] = Counter()
        for dataset, query_by_id in by_dataset.items():
            file = self._read_dataset(session, dataset, set(query_by_id))
            remarks[_UNANSWERED] += len(query_by_id.keys() - file.predictions.keys())
            remarks[_SURPLUS] += len(file.predictions.keys() - query_by_id.keys())
            has_scores = file.has_scores
            for query_id, prediction in file.predictions.items():
                if query_id in query_by_id:
                    given = self._hits(file.path, session, prediction)
                    if not has_scores:
                        given = [Hit(hit.page, NO_SCORE) for hit in given]
                    present = as_current(given, corpus)
                    allowed = without_excluded(present, query_by_id[query_id], len(present))
                    hits[dataset, query_id] = allowed[: self._depth]
                    remarks[_REMOVED] += len(present) < len(given)
                    remarks[_EXCLUDED] += len(allowed) < len(present)
                    remarks[_CUT] += len(allowed) > self._depth
                    remarks[_TIED] += query_id in file.tied_queries

        notices = [f"After session {session}, {count} {remark}" for remark, count in remarks.items() if count]
        rankings = [hits.get((query.dataset, query.id), []) for query in queries]
        return ImportedSession(rankings, notices + self._unread_notices(session))

    def _read_dataset(self, session: int, dataset: str, query_ids: set[str]) -> _RankingFile:
        folder = session_folder(self._folder, session)
        files = []
        for file_format in self._formats:
            name = (dataset + RANKING_SUFFIXES[file_format]).lower()
            for path in sorted(folder.glob("*")):
                if path.name.lower() == name:
                    files.append(self._read_file(path, file_format, query_ids))
        if not files:
            names = " or ".join(dataset + RANKING_SUFFIXES[file_format] for file_format in self._formats)
            raise UserError(f"{folder} has no rankings for {dataset}. Add {names}.")

        first, *others = files
        for other in others:
            _require_same_rankings(first, other)
        if first.predictions and query_ids.isdisjoint(first.predictions):
            problem = f"none of its query ids is one of {dataset}'s, such as {min(query_ids)!r}. Check them."
            raise FileError(first.path, None, problem)
        return next((file for file in files if file.has_scores), first)

    def _read_file(self, path: Path, file_format: str, query_ids: set[str]) -> _RankingFile:
        if file_format == "kilt":
            return self._read_kilt_file(path, query_ids)
        file = _RankingFile(path, {}, set())
        for field, prediction in trec.read_run(path).items():
            query_id = id_in(field, query_ids, self._escaped_ids)
            _require_new_query(file, field, query_id, prediction)
            if trec.trec_eval_order(prediction)[: self._depth] != prediction.page_ids[: self._depth]:
                file.tied_queries.add(query_id)
            if prediction.page_ids == [trec.NO_PAGE] and trec.NO_PAGE not in self._number_by_id:
                prediction = Prediction([], [], [])
            page_ids = [id_in(page_id, self._number_by_id, self._escaped_ids) for page_id in prediction.page_ids]
            file.predictions[query_id] = prediction._replace(page_ids=page_ids)
        return file

    def _read_kilt_file(self, path: Path, query_ids: set[str]) -> _RankingFile:
        file = _RankingFile(path, {}, set())
        for spelling, prediction in read_predictions(path).items():
            query_id = known_id(spelling, query_ids)
            _require_new_query(file, spelling, query_id, prediction)
            page_ids = [known_id(page_id, self._number_by_id) for page_id in prediction.page_ids]
            file.predictions[query_id] = prediction._replace(page_ids=page_ids)
        return file

    def _hits(self, file: Path, session: int, prediction: Prediction) -> list[Hit]:
        score_by_number: dict[int, float] = {}
        for page_id, line, score in zip(prediction.page_ids, prediction.lines, prediction.scores, strict=True):
            number = self._number_by_id.get(page_id)
            if number is None:
                raise FileError(file, line, f"page {page_id!r} is not in the corpus. Check --data.")
            if number >= self._benchmark.ends[session]:
                problem = f"page {page_id!r} has not arrived by session {session}. Check --split-seed"
                raise FileError(file, line, f"{problem}; `harness data sessions` writes each page's session.")
            score_by_number.setdefault(number, score)  # as in KILT's scorer, a repeated page keeps its best place
        return [Hit(number, score) for number, score in score_by_number.items()]

    def _unread_notices(self, session: int) -> list[str]:
        """A file under another name may hold the rankings that the user meant."""
        suffixes = [*RANKING_SUFFIXES.values(), *GOLD_SUFFIXES.values()]
        expected = {
            (dataset + suffix).lower() for dataset in self._benchmark.store.manifest.tasks for suffix in suffixes
        }
        folder = session_folder(self._folder, session)
        names = sorted(path.name for path in folder.glob("[!.]*") if path.name.lower() not in expected)
        if not names:
            return []
        usual = " or ".join(f"<data set>{suffix}" for suffix in RANKING_SUFFIXES.values())
        return [f"In {folder.name}, these are not read: {', '.join(names)}. Rankings are named {usual}."]


def _require_new_query(file: _RankingFile, spelling: str, query_id: str, prediction: Prediction) -> None:
    if query_id in file.predictions:
        problem = f"{spelling!r} is a second spelling of the query id {query_id!r}. Keep one."
        raise FileError(file.path, min(prediction.lines, default=None), problem)


def _require_same_rankings(first: _RankingFile, second: _RankingFile) -> None:
    for query_id in first.predictions | second.predictions:
        if _ranked_ids(first, query_id) != _ranked_ids(second, query_id):
            raise UserError(
                f"{first.path} and {second.path} disagree, first on the ranking of query {query_id!r}. "
                "Choose one with --format kilt or --format trec, or remove the other."
            )


def _ranked_ids(file: _RankingFile, query_id: str) -> list[str]:
    prediction = file.predictions.get(query_id)
    return list(dict.fromkeys(prediction.page_ids)) if prediction else []
