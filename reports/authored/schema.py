"""A report file as it is written. docs/report-file.md explains each key."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pylatexenc.latex2text import LatexNodes2Text
from pylatexenc.latexwalker import LatexWalker, LatexWalkerError

from harness._support.config_file import read_mapping
from harness._support.file_schema import FileSection, Mistake, as_list, as_value_error, normal_key
from harness.errors import UserError, unknown
from harness.metrics.measures import canonical
from reports.drawing import Venue
from reports.measures import measure_named
from reports.names import TASK_NAMES
from reports.statistics import Test
from reports.table import Latex, MarkStyle
from reports.tables.cost import COST_COLUMNS

ALL_SESSIONS_VP = "vp"

FigureKind = Literal["vp", "tasks", "forgetting", "matrix", "old_new", "drift", "pareto"]
Width = Literal["column", "page"]


class _RawText(FileSection):
    latex: str
    text: str | None = None


def _as_text(value: Any) -> str:
    """Plain text, or LaTeX if it is marked as such."""
    if isinstance(value, str):
        return value
    if not isinstance(value, dict):
        raise ValueError("Expected text, or {latex: ...}. Put quotes around text that begins with a bracket")
    raw = _RawText.model_validate(value)
    if re.search(r"(?<!\\)%", raw.latex):
        raise ValueError(r"In LaTeX a % begins a comment, which would swallow the rest of the line. Write \%")
    if re.search(r"[\x00-\x09\x0b-\x1f]", raw.latex):
        raise ValueError(r"Within double quotes, YAML reads \t as a tab. Put LaTeX in single quotes")
    try:
        nodes, _, _ = LatexWalker(raw.latex, tolerant_parsing=False).get_latex_nodes()
    except LatexWalkerError as error:
        raise ValueError("This LaTeX has a brace or a $ without its partner") from error
    return Latex.of(raw.latex, raw.text or LatexNodes2Text().nodelist_to_text(nodes))


def _one_of(kind: str, *choices: str) -> BeforeValidator:
    def known(value: Any) -> str:
        if normal_key(str(value)) not in choices:
            raise ValueError(str(unknown(kind, str(value), choices)))
        return normal_key(str(value))

    return BeforeValidator(known)


def _matching(pattern: str, signs: str) -> AfterValidator:
    def matches(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} cannot be used here. Use only letters, digits and {signs}")
        return value

    return AfterValidator(matches)


def _short_for(key: str) -> BeforeValidator:
    """`x` means the same as `{key: x}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _as_measure(name: str) -> str:
    name = normal_key(name).replace(" ", "_")
    if name != ALL_SESSIONS_VP and name not in COST_COLUMNS:
        with as_value_error():
            measure_named(name)
    return name


Text = Annotated[str, PlainValidator(_as_text)]
Name = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,80}", "hyphens")]
Label = Annotated[str, _matching(r"[A-Za-z0-9:_./+-]+", "the signs : _ . / + -")]
Metric = Annotated[str, AfterValidator(as_value_error()(canonical))]
MeasureName = Annotated[str, AfterValidator(_as_measure)]
Decimals = Annotated[int, Field(ge=0, le=10)]
# A row's name may hold a comma, so a single one is not split.
RowNames = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class RowEntry(FileSection):
    """One row, or a group of `rows`. Of several names in `row`, each benchmark takes the first that it has."""

    row: RowNames = []
    name: Text | None = None
    key: Name | None = None
    group: Text | None = None
    rows: "Rows" = []

    @model_validator(mode="after")
    def _is_row_or_group(self) -> Self:
        is_row = bool(self.row) and not self.model_fields_set & {"group", "rows"}
        is_group = bool(self.rows) and self.model_fields_set <= {"group", "rows"}
        if not (is_row or is_group):
            raise ValueError("Give `row`, with `name` and `key` if you like; or `rows`, with `group` if you like")
        if any(entry.rows for entry in self.rows):
            raise ValueError("A group cannot hold another. List them one after the other")
        return self


def _as_row_entry(value: Any) -> Any:
    """`a` is short for `{row: a}`, and `[a, b]` for `{rows: [a, b]}`."""
    if isinstance(value, list):
        return {"rows": value}
    return {"row": value} if isinstance(value, str) else value


Rows = list[Annotated[RowEntry, BeforeValidator(_as_row_entry)]]
RowEntry.model_rebuild()


class ColumnEntry(FileSection):
    measure: MeasureName = "final"
    metric: Metric | None = None
    task: Annotated[str, _one_of("task", *TASK_NAMES)] | None = None
    dataset: str | None = None
    difference: bool = False
    name: Text | None = None
    decimals: Decimals | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.task and self.dataset:
            raise ValueError("Name a task or a data set, and not both")
        if self.measure in COST_COLUMNS and (self.metric or self.task or self.dataset):
            raise ValueError("A cost is that of a whole run, so it has no metric, task or data set")
        if self.measure == ALL_SESSIONS_VP and self.name:
            raise ValueError("vp is a column for each session, so it takes no name. List vp0, vp1 and so on")
        return self


Columns = Annotated[list[Annotated[ColumnEntry, _short_for("measure")]], BeforeValidator(as_list), Field(min_length=1)]


class BenchmarkEntry(FileSection):
    """`metric` and `columns` take the place of the table's."""

    benchmark: str | None = None
    name: Text | None = None
    metric: Metric | None = None
    columns: Columns | None = None


class TableEntry(FileSection):
    benchmarks: Annotated[list[Annotated[BenchmarkEntry, _short_for("benchmark")]], BeforeValidator(as_list)] = []
    rows: Rows = []
    seeds: Annotated[list[NonNegativeInt], BeforeValidator(as_list)] = []
    columns: Columns = [ColumnEntry(measure=name) for name in ("final", "ap", "bwt", "fwt")]
    metric: Metric | None = None
    reference: str | None = None
    test: Annotated[Test, _one_of("test", *get_args(Test))] | None = None
    marks: Annotated[MarkStyle | Literal["none"], _one_of("style", *get_args(MarkStyle), "none")] = "triangles"
    bold_best: bool = True
    underline_second: bool = False
    spread: bool = True
    decimals: Decimals = 2
    width: Annotated[Width, _one_of("width", *get_args(Width))] = "page"
    first_header: Text = "Method"
    caption: Text | None = None
    note: Text | None = None
    label: Label | None = None


# The keys that only some kinds of figure have.
_KINDS_BY_KEY = {
    "sessions": ["forgetting"],
    "costs": ["pareto"],
    "measure": ["pareto"],
    "highlight": [kind for kind in get_args(FigureKind) if kind != "matrix"],
}


class FigureEntry(FileSection):
    kind: Annotated[FigureKind, _one_of("kind of figure", *get_args(FigureKind))]
    benchmark: str | None = None
    rows: Rows = []
    highlight: RowNames = []
    metric: Metric | None = None
    sessions: Annotated[list[NonNegativeInt], BeforeValidator(as_list)] = []
    costs: Annotated[list[Annotated[str, _one_of("cost", *COST_COLUMNS)]], BeforeValidator(as_list)] = ["train_minutes"]
    measure: MeasureName = "final"
    width: Annotated[Width, _one_of("width", *get_args(Width))] = "column"
    caption: Text | None = None
    label: Label | None = None

    @model_validator(mode="after")
    def _has_only_its_own_keys(self) -> Self:
        for key, kinds in _KINDS_BY_KEY.items():
            if key in self.model_fields_set and self.kind not in kinds:
                raise ValueError(f"A figure of the kind {self.kind} has no {key}. Remove that key")
        if self.measure == ALL_SESSIONS_VP or self.measure in COST_COLUMNS:
            raise ValueError("`measure` must be one score, such as final or vp4. Costs go under `costs`")
        if not self.costs or len(set(self.costs)) < len(self.costs):
            raise ValueError("List at least one cost, and each once")
        return self


class Content(FileSection):
    """With `standard`, the report also has the tables and figures that it would have without a file."""

    venue: Annotated[Venue, _one_of("venue", *get_args(Venue))] | None = None
    standard: bool = True
    tables: dict[Name, Annotated[TableEntry, BeforeValidator(lambda value: value or {})]] = {}
    figures: dict[Name, Annotated[FigureEntry, _short_for("kind")]] = {}

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not (self.standard or self.tables or self.figures):
            raise ValueError("Without the standard tables the report would be empty. List `tables` or `figures`")
        if "notes" in map(str.lower, self.tables):
            raise ValueError("A table cannot be called notes, since notes.csv has the tables' notes. Rename it")
        return self


@dataclass(frozen=True)
class ReportFile:
    """`path` is None for content that was given as a mapping."""

    content: Content
    path: Path | None = None

    @classmethod
    def read(cls, source: Path | Mapping[str, Any]) -> Self:
        if isinstance(source, Mapping):
            return cls(_validated(source))
        if not source.is_file():
            raise UserError(f"There is no report file {source}. `harness report --init` writes one.")
        with naming_the_file(source):
            return cls(_validated(read_mapping(source)), source)


def _validated(content: Mapping[str, Any]) -> Content:
    try:
        return Content.model_validate(dict(content))
    except ValidationError as error:
        raise Mistake.first_of(error) from error


@contextmanager
def naming_the_file(path: Path | None) -> Iterator[None]:
    """A mistake within the block is given the file and the line, if there is a file."""
    try:
        yield
    except Mistake as error:
        if path is None:
            raise
        raise error.in_file(path) from error
