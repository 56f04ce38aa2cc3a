"""Finds the benchmarks and the rows that a report file names. A name that fits several is refused, never guessed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from harness._support.file_schema import Place, at
from harness.errors import UserError, unknown
from reports.authored.schema import RowEntry
from reports.comparison import Comparison
from reports.rows import Row, require_row_called


@dataclass(frozen=True, eq=False)
class Line:
    """One row of the file, as it is on each of the table's benchmarks: None where it was not run.

    A table draws a rule wherever `section` changes.
    """

    entry: RowEntry
    rows: list[Row | None]
    section: int = 0
    heading: str = ""

    @property
    def name(self) -> str:
        return self.entry.name or next(filter(None, self.rows)).name


def comparison_named(name: str | None, comparisons: Sequence[Comparison]) -> Comparison:
    """By the name of its folder in a report, or by that of its data. None stands for the only one."""
    fitting = list(comparisons)
    if name is not None:
        fitting = [each for each in comparisons if each.slug.lower() == name.lower()]
        fitting = fitting or [each for each in comparisons if each.data_name.lower() == name.lower()]
        if not fitting:
            raise unknown("benchmark", name, [each.slug for each in comparisons])
    if len(fitting) > 1:
        choices = ", ".join(each.slug for each in fitting)
        raise UserError(f"The runs make several comparisons, whose scores cannot be mixed. Name one of: {choices}.")
    return fitting[0]


def lines_of(entries: Sequence[RowEntry], comparisons: Sequence[Comparison]) -> list[Line]:
    """Without entries, every row of the benchmarks."""
    if not entries:
        names = dict.fromkeys(row.name for comparison in comparisons for row in comparison.rows)
        by_name = [{row.name: row for row in comparison.rows} for comparison in comparisons]
        return [Line(RowEntry(row=[name]), [rows.get(name) for rows in by_name]) for name in names]

    lines: list[Line] = []
    for place, entry, section, heading in _flattened(entries):
        with at("rows", *place):
            rows = _rows_named(entry.row, comparisons)
            if any(row in line.rows for row in filter(None, rows) for line in lines):
                raise UserError(f"{entry.row[0]!r} is a row that is listed already. Remove one of the two.")
        lines.append(Line(entry, rows, section, heading))
    return lines


def with_seeds(line: Line, seeds: Sequence[int], comparisons: Sequence[Comparison]) -> Line:
    """The line with only the runs of these training seeds, which each of its rows must have on every split."""
    rows = []
    for row, comparison in zip(line.rows, comparisons, strict=True):
        rows.append(row and _row_with_seeds(row, seeds, comparison))
    return replace(line, rows=rows)


def _row_with_seeds(row: Row, seeds: Sequence[int], comparison: Comparison) -> Row:
    present = {(repeat.split_seed, repeat.seed) for repeat in row.repeats}
    for split_seed, seed in product(comparison.split_seeds, seeds):
        if (split_seed, seed) not in present:
            raise UserError(
                f"{row.name} has no run with seed {seed} on split {split_seed} of {comparison.data_name}. "
                "Run it, or leave out that row or that seed."
            )
    return replace(row, repeats=[repeat for repeat in row.repeats if repeat.seed in seeds])


def line_named(name: str, lines: Sequence[Line]) -> Line:
    """By what the file calls it, or else by any name of its rows."""
    fitting = [line for line in lines if name in (*line.entry.row, line.entry.key, line.name)]
    fitting = fitting or [line for line in lines if any(row.is_called(name) for row in filter(None, line.rows))]
    if not fitting:
        raise unknown("row", name, [line.entry.row[0] for line in lines], advice="It must be one of those listed.")
    if len(fitting) > 1:
        raise _ambiguous(name, [line.name for line in fitting])
    return fitting[0]


def require_session(session: int, comparison: Comparison) -> None:
    if session not in comparison.sessions:
        raise UserError(f"{comparison.title} has no session {session}. Choose from 0 to {comparison.sessions[-1]}.")


def _flattened(entries: Sequence[RowEntry]) -> Iterator[tuple[Place, RowEntry, int, str]]:
    """Each row's place and entry, and its section's number and heading. Rows between groups are a section too."""
    section = 0
    for index, entry in enumerate(entries):
        if entry.row:
            yield [index], entry, section, ""
            continue
        for position, member in enumerate(entry.rows):
            yield [index, "rows", position], member, section + 1, entry.group or ""
        section += 2


def _rows_named(names: Sequence[str], comparisons: Sequence[Comparison]) -> list[Row | None]:
    all_rows = [row for comparison in comparisons for row in comparison.rows]
    titles = " or ".join(comparison.title for comparison in comparisons)
    for name in names:
        require_row_called(name, all_rows, advice=f"No finished run on {titles} has that name.")
    return [_first_row(names, comparison) for comparison in comparisons]


def _first_row(names: Sequence[str], comparison: Comparison) -> Row | None:
    for name in names:
        fitting = [row for row in comparison.rows if row.name == name]
        fitting = fitting or [row for row in comparison.rows if row.is_called(name)]
        if len(fitting) > 1:
            raise _ambiguous(name, [row.name for row in fitting])
        if fitting:
            return fitting[0]
    return None


def _ambiguous(name: str, row_names: Sequence[str]) -> UserError:
    return UserError(f"{name!r} fits several rows. Name one of them, or a run's id: {'; '.join(row_names)}.")
