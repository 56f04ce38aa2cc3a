"""Reads the rows of a CSV, TSV, JSONL or Parquet file or of TREC's topics, and finds which column plays which role."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from harness._support.lines import Advance, damaged, read_lines, read_records
from harness.data.readers.delimited import SPACES, TAB, Header, delimited_rows, split_line
from harness.data.readers.headerless import is_numbered_by_pandas
from harness.data.readers.trec_topics import read_topics
from harness.errors import FileError

Row = dict[str, Any]
"""A row's cells, by role."""

Format = Literal["parquet", "delimited", "json", "topics"]

_DELIMITERS = (TAB, ",", ";", "|")
_DELIMITERS_WITH_SPACES = (",", ";", "|", SPACES, TAB)
_FORMAT_BY_SUFFIX: dict[str, Format] = {
    "parquet": "parquet",
    "csv": "delimited",
    "tsv": "delimited",
    "json": "json",
    "jsonl": "json",
    "ndjson": "json",
}
_FORMAT_BY_FIRST_CHARACTER: dict[str, Format] = {"{": "json", "<": "topics"}
_OTHER_KINDS = re.compile(r"\.(xlsx?|ods|zip|tar|tgz|zst|arrow|feather|pkl|pickle|pdf|docx?)\b")
_LINES_SEARCHED_FOR_HEADER = 20
_RECORDS_SEARCHED_FOR_KEYS = 1000
_PARQUET_ROWS_AT_ONCE = 1024
_PARQUET_ERRORS = (OSError, ValueError, OverflowError, pa.ArrowException)


@dataclass(frozen=True)
class ColumnRole:
    """What a column is for, such as the id or the text, with the `names` by which it is recognised.

    The first name wins over the others. Two columns that both have one of the other names are an error.
    `fallbacks` count only if no column has one of `names`. `advice` ends the error for a missing column.
    A role that `may_start_late` means the same whether a record lacks its key or leaves it blank.
    """

    names: Sequence[str]
    required: bool = False
    fallbacks: Sequence[str] = ()
    advice: str = ""
    may_start_late: bool = False


class InputTable:
    """A user's table. `columns` maps each role that it has to its column, and `unused` lists the other columns.

    Args:
        path: The file.
        roles: What to look for.
        given: The column that the user named for a role: its name, its position from 1 in a file that has no header,
            or an empty name to leave the role out.
        encoding: For a file whose start shows no other.
        headerless: Names the columns from the first row, if the file has no header.
        spaced: Whether spaces may separate the cells, as in TREC's qrels.
        all_keys: Whether to search every JSON record for keys, and not only the first ones. If not, a later key
            joins `columns` or `unused` as the rows are read, or is refused if the rows before it were misread.
    """

    def __init__(
        self,
        path: Path,
        roles: Mapping[str, ColumnRole],
        given: Mapping[str, str],
        encoding: str | None,
        *,
        headerless: Callable[[list[str]], list[str] | None] = lambda cells: None,
        spaced: bool = False,
        all_keys: bool = False,
    ) -> None:
        self.path = path
        self.format = format_of(path, encoding)
        self._encoding = encoding
        self._roles = _with_given_names(roles, given)
        self._headerless = headerless
        self._delimiters = _DELIMITERS_WITH_SPACES if spaced else _DELIMITERS
        self._records_searched = None if all_keys else _RECORDS_SEARCHED_FOR_KEYS
        self.has_guessed_columns = False
        self._header = self._read_header()
        self.lines_above_header = self._header.lines_above
        self.columns = self._assign_columns()
        self.unused = [name for name in self._header.names if name.strip() and name not in self.columns.values()]

    def rows(self, advance: Advance) -> Iterator[tuple[int, Row]]:
        """Each row, with the line on which it starts. Parquet has no lines, so its rows are counted."""
        if self.format == "parquet":
            return self._parquet_rows(advance)
        if self.format == "delimited":
            return self._delimited_rows(advance)
        return self._keyed_rows(advance)

    def cells_of(self, column: str) -> Iterator[tuple[int, Any]]:
        """The cells of any one column, each with its line."""
        view = copy(self)
        view.columns = {"cell": column}
        view.unused = []
        view._roles = {}
        return ((line, row["cell"]) for line, row in view.rows(lambda amount: None))

    def _read_header(self) -> Header:
        if self.format == "parquet":
            return Header(self._parquet_names())
        if self.format == "delimited":
            return self._delimited_header()
        spellings = {}
        for _, record in islice(self._records(), self._records_searched):
            for name in record:
                spellings[normalised(name)] = name
        if not spellings:
            raise _empty(self.path)
        return Header(list(spellings.values()))

    def _records(self, advance: Advance | None = None) -> Iterable[tuple[int, dict[str, Any]]]:
        if self.format == "topics":
            return read_topics(self.path, self._encoding)
        return read_records(self.path, dict, advance, self._encoding)

    def _delimited_header(self) -> Header:
        """The first line that names every required column, split by the delimiter that gives the most columns."""
        lines = list(islice(read_lines(self.path, encoding=self._encoding), _LINES_SEARCHED_FOR_HEADER))
        if not lines:
            raise _empty(self.path)
        readings_by_line = [self._readings(text, line, lines_above) for lines_above, (line, text) in enumerate(lines)]
        first_line = readings_by_line[0]
        if self._has_positions(_widest(first_line)):
            return _by_position(first_line)
        for readings in readings_by_line:
            complete = [header for header in readings if not self._missing_roles(header)]
            if complete:
                return _widest(complete)
        for reading in first_line:
            names = self._headerless(_without_blank_end(reading.names))
            if names and is_numbered_by_pandas(reading.names):
                raise self._header_or_data(reading)
            if names:
                self.has_guessed_columns = True
                return Header(names, reading.delimiter)
        # No line has all that is needed, so the error should quote the likeliest header.
        return _widest(first_line)

    def _readings(self, text: str, line: int, lines_above: int) -> list[Header]:
        """A line as a header, once for each delimiter."""
        quoted = '"' in text
        return [Header(split_line(text, each), each, line, lines_above, quoted) for each in self._delimiters]

    def _has_positions(self, first_line: Header) -> bool:
        """Whether the user gave the columns by position. pandas names columns by numbers too, but from 0."""
        numbered_by_pandas = is_numbered_by_pandas(first_line.names)
        required_names = [role.names[0] for role in self._roles.values() if role.required]
        return bool(required_names) and all(map(str.isdecimal, required_names)) and not numbered_by_pandas

    def _missing_roles(self, header: Header) -> list[str]:
        required = {name: role for name, role in self._roles.items() if role.required}
        return [name for name, role in required.items() if not _named(header.names, [*role.names, *role.fallbacks])]

    def _assign_columns(self) -> dict[str, str]:
        missing = self._missing_roles(self._header)
        if missing:
            raise self._missing_column(missing[0])
        columns: dict[str, str] = {}
        # Roles with fewer names choose first, and one that the user named has just one.
        for name in sorted(self._roles, key=lambda name: len(self._roles[name].names)):
            role = self._roles[name]
            self._assign(columns, name, role.names[:1])
            self._assign(columns, name, role.names)
        for name, role in self._roles.items():
            self._assign(columns, name, role.fallbacks)
            if role.required and name not in columns:
                raise self._unclear_column(name, "no other column")
        return columns

    def _assign(self, columns: dict[str, str], role: str, names: Sequence[str]) -> None:
        """Give the role the free column that has one of `names`, unless it has a column already."""
        if role in columns:
            return
        free = [column for column in self._header.names if column not in columns.values()]
        candidates = _named(free, names)
        if len(candidates) > 1:
            raise self._unclear_column(role, " and ".join(candidates))
        if candidates:
            columns[role] = candidates[0]

    def _missing_column(self, name: str) -> FileError:
        role = self._roles[name]
        sentences = [
            f"there is no column {' or '.join(role.names[:3])} among {self._header.names!r:.200}.",
            f"Add a header that has one, or name it: harness data prepare --column {name}=NAME.",
        ]
        if self.format == "delimited":
            sentences.append("A file without a header must start with its first row of data.")
            sentences.append(f"If it does, give each column's position, as in --column {name}=2.")
        return FileError(self.path, self._header.line or None, " ".join([*sentences, role.advice]).strip())

    def _header_or_data(self, first_line: Header) -> FileError:
        problem = f"{' '.join(first_line.names).strip()!r} may be pandas' default header or a row of data"
        remedy = "If it is a header, write the columns' names in its place. If not, add a header above it."
        return FileError(self.path, first_line.line, f"{problem}. {remedy}")

    def _unclear_column(self, role: str, candidates: str) -> FileError:
        problem = f"{candidates} could be the {role}. Say which: harness data prepare --column {role}=NAME."
        return FileError(self.path, self._header.line or None, problem)

    def _by_role(self, record: Mapping[str, Any]) -> Row:
        return {role: record[column] for role, column in self.columns.items()}

    def _keyed_rows(self, advance: Advance) -> Iterator[tuple[int, Row]]:
        wanted = set(self.columns.values())
        seen_keys = set(self._header.names)
        known_names = set(map(normalised, seen_keys))
        for line, record in self._records(advance):
            if not record.keys() <= seen_keys:
                for key in record:
                    if key not in seen_keys and normalised(key) not in known_names:
                        self._add_late_key(key, line)
                        known_names.add(normalised(key))
                seen_keys.update(record)
                wanted = set(self.columns.values())
            if not record.keys() >= wanted:  # it lacks a key, or spells one in another way
                values = {normalised(name): value for name, value in record.items()}
                record = {column: values.get(normalised(column)) for column in wanted}
            yield line, self._by_role(record)

    def _add_late_key(self, key: str, line: int) -> None:
        """Take in a key that the first records lack. This spares a huge corpus a second pass."""
        self._header = replace(self._header, names=[*self._header.names, key])
        could_fill_a_role = any(_named([key], [*role.names, *role.fallbacks]) for role in self._roles.values())
        columns = self._assign_columns() if could_fill_a_role else {}
        role = next((role for role, column in columns.items() if column == key), None)
        if role is None:
            self.unused.append(key)
        elif role not in self.columns and self._roles[role].may_start_late:
            self.columns[role] = key
        else:
            raise self._late_key(key, role, line)

    def _late_key(self, key: str, role: str, line: int) -> FileError:
        problem = f"the key {key} gives the {role}, but no earlier record has it"
        choice = f"{role}={self.columns.get(role, '')}"
        remedy = f"Add it to them, or leave it unread: harness data prepare --column {choice}"
        return FileError(self.path, line, f"{problem}. {remedy}")

    def _parquet_names(self) -> list[str]:
        try:
            return pq.ParquetFile(self.path).schema_arrow.names
        except _PARQUET_ERRORS as error:
            raise damaged(self.path, None, error) from error

    def _parquet_rows(self, advance: Advance) -> Iterator[tuple[int, Row]]:
        number = 0
        try:
            file = pq.ParquetFile(self.path)
            for batch in file.iter_batches(_PARQUET_ROWS_AT_ONCE, columns=list(self.columns.values())):
                for record in batch.to_pylist():
                    number += 1
                    yield number, self._by_role(record)
                advance(self.path.stat().st_size * len(batch) / max(file.metadata.num_rows, 1))
        except _PARQUET_ERRORS as error:
            raise damaged(self.path, None, error) from error

    def _delimited_rows(self, advance: Advance) -> Iterator[tuple[int, Row]]:
        positions = {role: self._header.names.index(column) for role, column in self.columns.items()}
        for line, cells in delimited_rows(self.path, self._header, self._encoding, advance):
            yield line, {role: cells[position] for role, position in positions.items()}


def format_of(path: Path, encoding: str | None) -> Format:
    """The format that the file's name shows, or else its start: TREC's files have names such as topics.301-350."""
    name = path.name.lower()
    suffixes = re.findall(rf"\.({'|'.join(_FORMAT_BY_SUFFIX)})\b", name)
    if suffixes:
        return _FORMAT_BY_SUFFIX[suffixes[-1]]
    if _OTHER_KINDS.search(name):
        raise FileError(path, None, "its kind is not known. Save it as .csv, .tsv, .jsonl or .parquet.")
    _, first_line = next(read_lines(path, encoding=encoding), (0, ""))
    return _FORMAT_BY_FIRST_CHARACTER.get(first_line.lstrip()[:1], "delimited")


def normalised(name: object) -> str:
    """A column's name without letter case or punctuation, so that "Doc ID" is doc_id."""
    return re.sub(r"[\W_]+", "", str(name).lower())


def _empty(path: Path) -> FileError:
    return FileError(path, None, "the file is empty. Download or copy it again.")


def _with_given_names(roles: Mapping[str, ColumnRole], given: Mapping[str, str]) -> dict[str, ColumnRole]:
    named_roles = {}
    for name, role in roles.items():
        if given.get(name):
            named_roles[name] = replace(role, names=[given[name]], required=True, fallbacks=())
        elif name not in given or role.required:
            named_roles[name] = role
    return named_roles


def _named(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    """The `columns` that have one of these `names`."""
    wanted = set(map(normalised, names))
    return [column for column in columns if column.strip() and normalised(column) in wanted]


def _widest(headers: list[Header]) -> Header:
    """The reading with the most columns. Names may hold spaces, so those separate only if nothing else does."""
    punctuated = [header for header in headers if header.delimiter != SPACES and len(header.names) > 1]
    return max(punctuated or headers, key=lambda header: len(header.names))


def _by_position(first_line: list[Header]) -> Header:
    """Columns named 1, 2 and so on. Text is full of commas, so a tab wins if there is one."""
    with_tabs = [reading for reading in first_line if reading.delimiter == TAB and len(reading.names) > 1]
    reading = _widest(with_tabs or first_line)
    return Header([str(position) for position in range(1, len(reading.names) + 1)], reading.delimiter)


def _without_blank_end(cells: list[str]) -> list[str]:
    width = max((position for position, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return cells[:width]
