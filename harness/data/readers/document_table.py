"""Reads a user's table of documents as pages."""

from functools import partial
from pathlib import Path

from harness._support.lines import BadRecordError
from harness.data.readers.cells import id_of, is_blank, text_of
from harness.data.readers.headerless import document_columns
from harness.data.readers.records import PageRecord
from harness.data.readers.source import PageFile, ReadOptions
from harness.data.readers.tables import ColumnRole, InputTable, Row
from harness.data.store import Arrival

DOCUMENT_IDS = ("doc_id", "document_id", "corpus_id", "page_id", "pid", "docno", "wikipedia_id")
DOCUMENT_ROLES = {
    "id": ColumnRole(("id", *DOCUMENT_IDS), required=True),
    "title": ColumnRole(("title", "name", "headline", "wikipedia_title"), may_start_late=True),
    "text": ColumnRole(("text", "body", "content", "contents", "abstract", "passage", "document"), required=True),
    "session": ColumnRole(("session",)),
    "date": ColumnRole(("date", "timestamp", "published", "published_at", "created", "created_at", "year")),
    "op": ColumnRole(("op",), may_start_late=True),
}
_REMOVING = ("remove", "removed", "delete", "deleted")
_ADDING_OR_EDITING = ("", "add", "added", "insert", "create", "new", "edit", "edited", "update", "updated", "upsert")
_ROLE_BY_OPTION = {"random": None, "column": "session", "date": "date"}
_ARRIVAL_BY_ROLE: dict[str | None, Arrival] = {None: "random", "session": "sessions", "date": "dates"}


class Documents:
    """A table of documents, with its pages in `file`.

    Sessions come from the column that `options` asks for, else from a column `session`, else at random.
    With sessions or dates, a later row with a known id is an edit, or a removal if its `op` says so.
    """

    def __init__(self, path: Path, options: ReadOptions) -> None:
        sessions_option = _sessions_option(options)
        arrival_role = _ROLE_BY_OPTION[sessions_option or "column"]
        roles = {name: DOCUMENT_ROLES[name] for name in ("id", "title", "text", "op")}
        if arrival_role:
            roles[arrival_role] = ColumnRole(DOCUMENT_ROLES[arrival_role].names, required=sessions_option is not None)
        self.table = InputTable(path, roles, options.columns, options.encoding, headerless=document_columns)
        if arrival_role not in self.table.columns:
            arrival_role = None
        self.arrival = _ARRIVAL_BY_ROLE[arrival_role]
        self.time_role = _time_role(arrival_role, options)
        self.file = PageFile(path, self.table.rows, partial(_parse_row, arrival_role))

    def unused_columns(self) -> list[str]:
        """The columns that leave no trace in the pages. All are known only once every row has been read."""
        if self.arrival == "random" and "op" in self.table.columns:
            # It is read only to refuse a removal, and may mean something else.
            return [*self.table.unused, self.table.columns["op"]]
        return self.table.unused


def _sessions_option(options: ReadOptions) -> str | None:
    """Where the user wants sessions to come from. Naming a date's column or format asks for dates."""
    if options.sessions:
        return options.sessions
    date_column = options.columns.get("date")
    if date_column == "":  # the user wants it left unread
        return None
    if date_column or options.date_format:
        return "date"
    return None


def _time_role(arrival_role: str | None, options: ReadOptions) -> ColumnRole | None:
    """The column that gives queries and judgments a time on the documents' scale, if these have one."""
    if arrival_role is None:
        return None
    usual_names = ("session",) if arrival_role == "session" else ("date", "timestamp")
    named = options.columns.get(arrival_role)
    return ColumnRole((named, *usual_names) if named else usual_names)


def _removes(row: Row, has_time: bool) -> bool:
    operation = str(row["op"]).strip().lower() if not is_blank(row.get("op")) else ""
    if operation in _REMOVING and not has_time:
        raise BadRecordError("it removes a page, but no row has a time. Add a column session, or give --sessions date.")
    if has_time and operation not in _REMOVING + _ADDING_OR_EDITING:
        raise BadRecordError(
            f"the op must be add, edit, remove or empty, not {row['op']!r:.60}. Mend the row, or if the column means "
            "something else, leave it out: harness data prepare --column op="
        )
    return operation in _REMOVING


def _parse_row(arrival_role: str | None, row: Row) -> PageRecord:
    arrival = text_of(row, arrival_role) if arrival_role else ""
    if _removes(row, has_time=arrival_role is not None):
        return PageRecord(id_of(row["id"], "id"), "", [], [], arrival, removes=True)
    return PageRecord(
        id=id_of(row["id"], "id"),
        title=text_of(row, "title"),
        paragraphs=_paragraphs(row["text"]),
        links=[],
        arrival=arrival,
    )


def _paragraphs(cell: object) -> list[str]:
    """The lines that are not blank, in a cell that holds a text or a list of texts."""
    parts = cell if isinstance(cell, list) else [cell]
    paragraphs = []
    for part in parts:
        for line in text_of({"text": part}, "text").splitlines():
            if line.strip():
                paragraphs.append(line.strip())
    return paragraphs
