"""Streams pages into the store, and then checks their ids, orders their arrivals and resolves their links."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness._support.arrays import Ragged, RaggedWriter
from harness._support.lines import Advance
from harness.data.prepare.anchors import write_anchors
from harness.data.prepare.lookup import AMBIGUOUS, EMPTY_NAME_HASH, RowLookup
from harness.data.prepare.page_batches import COLUMNS, page_batches
from harness.data.prepare.versions import Place, Versions, place_from, write_versions
from harness.data.readers.arrivals import BadArrivalError, arrival_ranks
from harness.data.readers.records import Moment
from harness.data.readers.source import PageFile
from harness.data.split import MAX_SESSIONS
from harness.data.store import ARRIVALS, Arrival
from harness.errors import FileError

_NO_SHARED_SESSION = "no query or judgment names any page's session, so check that both write them alike"


@dataclass(frozen=True)
class WrittenPages:
    """What the queries and the manifest need to know of the stored pages.

    `arrivals` ranks each page's session or date, if it has one, and `settings` are the defaults that follow from them.
    `dropped_anchors` and `noted` count by (file name, reason). `time_by_label` has the rank of each session or date
    that a query or a judgment names. `versions` is None if each id has one row. `without_title_paragraph` has the
    rows of the pages whose spans do not count the title.
    """

    count: int
    text_bytes: int
    by_id: RowLookup
    arrivals: np.ndarray
    settings: dict[str, Any]
    anchors: int
    dropped_anchors: Counter[tuple[str, str]]
    noted: Counter[tuple[str, str]]
    time_by_label: Mapping[str, int] = field(default_factory=dict)
    versions: Versions | None = None
    without_title_paragraph: frozenset[int] = frozenset()


@dataclass(frozen=True)
class _PageKeys:
    """The few bytes of each page that stay in memory, by row. An arrival code is an index into `arrival_texts`."""

    paths: list[Path]
    file_ends: list[int]
    lines: np.ndarray
    id_hashes: np.ndarray
    title_hashes: np.ndarray
    arrival_codes: np.ndarray
    arrival_texts: list[str]
    removes: np.ndarray
    without_text: list[int]
    without_title_paragraph: list[int]
    text_bytes: int

    def place(self, row: int) -> tuple[Path, int]:
        file_number = int(np.searchsorted(self.file_ends, row, side="right"))
        return self.paths[file_number], int(self.lines[row])


def write_pages(
    files: Sequence[PageFile],
    folder: Path,
    advance: Advance,
    arrival: Arrival,
    date_format: str | None,
    moments: Sequence[Moment] = (),
) -> WrittenPages:
    """Write the pages of `files` into the store's `folder`, with their arrivals, versions and anchors.

    The `moments` of queries and judgments are put in one order with the pages' sessions or dates.
    """
    keys = _write_columns(files, folder, advance)
    arrivals = keys.arrival_codes
    time_by_label: dict[str, int] = {}
    settings: dict[str, Any] = {}
    if arrival != "random":
        arrivals, time_by_label = _rank_times(keys, moments, date_format)
        settings["split.order"] = "given"
        if arrival == "sessions":
            _require_pages_first(arrivals, moments, time_by_label)
            settings["split.sessions"] = _count_sessions([arrivals.max(), *time_by_label.values()], files[0].path)
        (folder / ARRIVALS).write_bytes(arrivals.tobytes())

    by_id = RowLookup(keys.id_hashes)
    by_title = RowLookup(keys.title_hashes)
    first_rows = np.arange(len(keys.lines))
    versions = None
    if by_id.repeats and arrival == "random":
        raise _repeated_id_error(folder, keys.id_hashes, by_id, keys.place)
    if by_id.repeats or keys.removes.any():
        versions = write_versions(folder, keys.id_hashes, keys.removes, arrivals, keys.place)
        first_rows = versions.first_rows
        by_id = RowLookup(keys.id_hashes, first_rows)
        by_title = RowLookup(keys.title_hashes[~keys.removes], first_rows[~keys.removes])

    anchors = write_anchors(folder, by_id, by_title, first_rows)
    is_untitled = (keys.title_hashes == EMPTY_NAME_HASH) & ~keys.removes
    notes = _title_notes(len(np.unique(first_rows[is_untitled])), by_title)
    notes["it has no text"] = len(np.unique(first_rows[keys.without_text]))
    if arrival == "sessions" and moments and not np.isin(list(time_by_label.values()), arrivals).any():
        notes[_NO_SHARED_SESSION] = len(arrivals)
    return WrittenPages(
        count=len(keys.lines),
        text_bytes=keys.text_bytes,
        by_id=by_id,
        arrivals=arrivals,
        settings=settings,
        anchors=anchors.kept,
        dropped_anchors=_by_file_and_reason(files, anchors.dropped),
        noted=_by_file_and_reason(files, notes | dict(versions.idle if versions else {})),
        time_by_label=time_by_label,
        versions=versions,
        without_title_paragraph=frozenset(keys.without_title_paragraph),
    )


def _write_columns(files: Sequence[PageFile], folder: Path, advance: Advance) -> _PageKeys:
    lines = []
    id_hashes = []
    title_hashes = []
    arrival_codes = []
    code_by_text: dict[str, int] = {}
    removal_rows = []
    without_text = []
    without_title_paragraph = []
    file_ends = []
    page_count = 0
    text_bytes = 0
    with ExitStack() as stack:
        writers = [stack.enter_context(RaggedWriter(folder / name)) for name in COLUMNS]
        hash_file = stack.enter_context((folder / "page_hashes.values").open("wb"))
        for file in files:
            pages_before = page_count
            for batch in page_batches(file, advance):
                for writer, column in zip(writers, batch.columns, strict=True):
                    writer.append(column)
                hash_file.write(batch.content_hashes.data)
                lines.append(batch.lines)
                id_hashes.append(batch.id_hashes)
                title_hashes.append(batch.title_hashes)
                for text in batch.arrivals:
                    code_by_text.setdefault(text, len(code_by_text))
                arrival_codes.append(np.array([code_by_text[text] for text in batch.arrivals], np.int32))
                removal_rows += [page_count + place for place in batch.removals]
                without_text += [page_count + place for place in batch.without_text]
                without_title_paragraph += [page_count + place for place in batch.without_title_paragraph]
                page_count += len(batch.lines)
                text_bytes += batch.text_bytes
            if page_count == pages_before:
                raise FileError(file.path, None, "there is no page in the file. Download or copy it again.")
            file_ends.append(page_count)
    removes = np.zeros(page_count, bool)
    removes[removal_rows] = True
    return _PageKeys(
        paths=[file.path for file in files],
        file_ends=file_ends,
        lines=np.concatenate(lines),
        id_hashes=np.concatenate(id_hashes),
        title_hashes=np.concatenate(title_hashes),
        arrival_codes=np.concatenate(arrival_codes),
        arrival_texts=list(code_by_text),
        removes=removes,
        without_text=without_text,
        without_title_paragraph=without_title_paragraph,
        text_bytes=text_bytes,
    )


def _repeated_id_error(folder: Path, id_hashes: np.ndarray, by_id: RowLookup, place: Place) -> FileError:
    is_repeated = by_id.find(id_hashes) == AMBIGUOUS
    repeated_hash = id_hashes[np.argmax(is_repeated)]
    first_row, second_row = np.flatnonzero(id_hashes == repeated_hash)[:2]
    page_id = Ragged.open(folder / "ids", np.uint8).text(first_row)
    file, line = place(second_row)
    problem = f"page id {page_id!r} was already used on {place_from(place, first_row, file)}"
    return FileError(file, line, f"{problem}. Give each page its own id, or if this is an edit, each row a session.")


def _rank_times(
    keys: _PageKeys, moments: Sequence[Moment], date_format: str | None
) -> tuple[np.ndarray, dict[str, int]]:
    """The rank of each page's session or date among the distinct ones, and that of each moment's label."""
    page_labels = keys.arrival_texts
    labels = [moment.label for moment in moments]
    try:
        ranks = arrival_ranks([*page_labels, *labels], date_format)
    except BadArrivalError as error:
        raise _unordered_error(keys, moments, date_format) from error
    return ranks[keys.arrival_codes], dict(zip(labels, ranks[len(page_labels) :].tolist(), strict=True))


def _unordered_error(keys: _PageKeys, moments: Sequence[Moment], date_format: str | None) -> FileError:
    """One odd label can make all others unreadable, so it looks for the first that does not fit the pages'."""
    try:
        arrival_ranks(keys.arrival_texts, date_format)
    except BadArrivalError as of_pages:
        faulty_row = int(np.argmax(keys.arrival_codes == of_pages.index))
        return FileError(*keys.place(faulty_row), str(of_pages))

    def is_unordered(count: int) -> bool:
        try:
            arrival_ranks([*keys.arrival_texts, *(moment.label for moment in moments[: count + 1])], date_format)
        except BadArrivalError:
            return True
        return False

    first_unordered = bisect_left(range(len(moments)), True, key=is_unordered)
    label, path, line = moments[first_unordered]
    problem = f"{label!r:.60} cannot be put in order with the documents' {keys.arrival_texts[0]!r:.60}"
    remedy = "Write both alike. To leave the column unread, give --column queries.time= or --column qrels.time="
    return FileError(path, line, f"{problem}. {remedy}")


def _require_pages_first(arrivals: np.ndarray, moments: Sequence[Moment], time_by_label: Mapping[str, int]) -> None:
    first_time = arrivals.min()
    for label, path, line in moments:
        if time_by_label[label] < first_time:
            problem = f"its session {label!r:.60} comes before any document's"
            raise FileError(path, line, f"{problem}. Check that both number their sessions alike.")


def _count_sessions(times: list[int], file: Path) -> int:
    sessions = int(max(times)) + 1
    if sessions > MAX_SESSIONS:
        problem = f"it names {sessions:,} sessions, and at most {MAX_SESSIONS:,} can be"
        raise FileError(file, None, f"{problem}. For dates, use --sessions date.")
    return sessions


def _title_notes(untitled: int, by_title: RowLookup) -> dict[str, int]:
    repeats_of_empty_title = max(0, untitled - 1)
    return {
        "it has no title": untitled,
        "an earlier page has the same title": by_title.repeats - repeats_of_empty_title,
    }


def _by_file_and_reason(files: Sequence[PageFile], counts: Mapping[str, int]) -> Counter[tuple[str, str]]:
    """Counts over all of `files`, under one name that stands for them."""
    name = files[0].path.name
    if len(files) > 1:
        name += ", ..."
    return Counter({(name, reason): count for reason, count in counts.items() if count})
