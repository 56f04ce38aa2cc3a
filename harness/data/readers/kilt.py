"""Reads KILT's layout, and that of KILT++, which the authors of CorpusBrain++ have cut into sessions already."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness._support.lines import Advance, parse_record, read_lines, read_records
from harness.data.readers.folder import JSONL, kilt_tasks, matching, sole, task_files, unread
from harness.data.readers.kilt_records import parse_page, parse_query
from harness.data.readers.records import PageRecord, QueryRecord
from harness.data.readers.source import PageFile, QueryFile, Source, Split
from harness.errors import FileError, UserError

SYNTHETIC_MARKER = "SYNTHETIC"
"""A file of this name marks a folder's data as generated."""

# Patterns of file names, in lower case.
KILT_PAGES = rf"(kilt_)?knowledgesource{JSONL}"
SESSION_PAGES = rf"d(\d+){JSONL}"
_SESSION_PAGE_IDS = rf"d\d+-id{JSONL}"  # the authors' script leaves these, which say nothing that the pages do not
_QUERIES = r"(?P<dataset>.+)-(?P<split>train|dev)(?P<ids_only>_id)?-kilt"
_ANY_JSON = r".*\.json.*"


@dataclass(frozen=True)
class _FoundQueries:
    """A file of queries, with what its path says about them."""

    path: Path
    dataset: str
    split: Split
    session: int | None = None


def scan_kilt(folder: Path) -> Source:
    """A folder with knowledgesource.jsonl, <dataset>-dev-kilt.jsonl and perhaps <dataset>-train-kilt.jsonl."""
    page_path = sole(matching(folder, KILT_PAGES))
    candidates = matching(folder, _QUERIES + JSONL)
    found = _one_file_per_split(candidates)
    if not _has_test_queries(found):
        raise UserError(f"{folder} has no test queries. Add at least one <dataset>-dev-kilt.jsonl.")
    query_files = _query_files(folder, found)
    files = [page_path, *(queries.path for queries in found), *task_files(folder)]
    return Source(
        folder,
        files,
        pages=lambda: [_page_file(page_path)],
        queries=lambda: query_files,
        synthetic=is_marked_synthetic(folder),
        dropped=unread(matching(folder, _ANY_JSON), used=[*files, *candidates]),
    )


def scan_kilt_sessions(folder: Path) -> Source:
    """A folder with D0.jsonl, D1.jsonl and so on, and the queries of each session.

    They lie in kilt++-test/<dataset>-dev-kilt/Q0.jsonl, ... and kilt++-train/<dataset>-train-kilt/R0.jsonl, ...
    The split decides what R1 and the later ones are for: validation, or their sessions' labels.
    """
    page_paths = _files_by_session(folder, SESSION_PAGES)
    last_session = max(page_paths)
    missing = set(range(last_session)) - page_paths.keys()
    if missing:
        raise UserError(f"{folder} has D{last_session} but no D{min(missing)}.jsonl. Add it.")

    found = []
    json_files = list(matching(folder, _ANY_JSON))
    for parent in matching(folder, r"kilt\+\+-(test|train)"):
        for dataset_folder, match in matching(parent, _QUERIES).items():
            json_files += matching(dataset_folder, _ANY_JSON)
            split = _split_of(match)
            letter = "r" if split == "train" else "q"
            for session, path in _files_by_session(dataset_folder, rf"{letter}(\d+){JSONL}").items():
                if session not in page_paths:
                    raise FileError(path, None, f"there is no D{session}.jsonl for its session. Add it.")
                found.append(_FoundQueries(path, match["dataset"], split, session))
    if not _has_test_queries(found):
        raise UserError(f"{folder} has no test queries. Add kilt++-test/<dataset>-dev-kilt/Q0.jsonl and so on.")

    query_files = _query_files(folder, found)
    files = [*page_paths.values(), *(queries.path for queries in found), *task_files(folder)]
    return Source(
        folder,
        files,
        pages=lambda: [_page_file(path, str(session)) for session, path in page_paths.items()],
        queries=lambda: query_files,
        arrival=lambda: "sessions",
        dropped=unread(json_files, used=[*files, *matching(folder, _SESSION_PAGE_IDS)]),
    )


def is_marked_synthetic(path: Path) -> bool:
    """Whether the marker lies in this folder, or beside this file."""
    folder = path.parent if path.is_file() else path
    return (folder / SYNTHETIC_MARKER).is_file()


def _split_of(match: re.Match[str]) -> Split:
    return "train" if match["split"] == "train" else "dev"


def _has_test_queries(found: list[_FoundQueries]) -> bool:
    return any(queries.split == "dev" for queries in found)


def _one_file_per_split(candidates: dict[Path, re.Match[str]]) -> list[_FoundQueries]:
    paths_by_split: dict[tuple[str, Split], list[Path]] = defaultdict(list)
    for path, match in candidates.items():
        paths_by_split[match["dataset"], _split_of(match)].append(path)
    found = []
    for (dataset, split), paths in paths_by_split.items():
        # TriviaQA's files of ids stay beside the files that were made from them.
        with_text = [path for path in paths if not candidates[path]["ids_only"]]
        found.append(_FoundQueries(sole(with_text or paths), dataset, split))
    return found


def _files_by_session(folder: Path, pattern: str) -> dict[int, Path]:
    """The files that fit `pattern`, by the number in its first group."""
    paths: dict[int, list[Path]] = defaultdict(list)
    for path, match in matching(folder, pattern).items():
        paths[int(match[1])].append(path)
    return {session: sole(paths[session]) for session in sorted(paths)}


def _page_file(path: Path, session: str = "") -> PageFile:
    return PageFile(path, read=partial(read_lines, path), parse=partial(_parse_page_line, session))


def _parse_page_line(session: str, line: str) -> PageRecord:
    return parse_page(parse_record(line), session)


def _query_files(folder: Path, found: list[_FoundQueries]) -> list[QueryFile]:
    tasks = kilt_tasks(folder, {queries.dataset for queries in found})
    files = []
    for dataset, task in tasks.items():
        for queries in found:
            if queries.dataset == dataset:
                files.append(QueryFile(queries.path, dataset, task, queries.split, partial(_read_queries, queries)))
    return files


def _read_queries(queries: _FoundQueries, advance: Advance) -> Iterator[tuple[int, QueryRecord]]:
    for line, query in read_records(queries.path, parse_query, advance):
        if query.text is None or not query.text.strip():
            raise FileError(
                queries.path,
                line,
                "the query has no 'input' text. Add it. KILT ships TriviaQA without its questions: "
                "`harness data fetch kilt --out FOLDER` joins them from TriviaQA's own release.",
            )
        if queries.session is not None:
            query = replace(query, session=queries.session)
        yield line, query
