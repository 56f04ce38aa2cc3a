"""An author's table: their rows, under the columns of one or more benchmarks side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from harness._support.file_schema import Mistake, at
from harness.errors import UserError
from reports.analysis import default_reference, marks_note
from reports.authored.columns import Block, ColumnFiller
from reports.authored.schema import BenchmarkEntry, TableEntry
from reports.authored.selection import Line, comparison_named, line_named, lines_of, with_seeds
from reports.comparison import Comparison
from reports.names import key_of
from reports.rows import Row
from reports.statistics import Test
from reports.table import Cell, Column, Section, Table, TableStyle
from reports.tables.cost import COST_COLUMNS, hardware_note

NO_NOTE = "none"


class OwnTable:
    """Makes one table of a report file. `metric` and `test` are for an entry that names none."""

    def __init__(
        self, name: str, entry: TableEntry, comparisons: Sequence[Comparison], metric: str | None, test: Test
    ) -> None:
        self._name = name
        self._entry = entry
        self._metric = entry.metric or metric
        self._test = entry.test or test
        self._benchmarks = entry.benchmarks or [BenchmarkEntry()]
        self._comparisons = []
        for position, benchmark in enumerate(self._benchmarks):
            with at("benchmarks", position) if entry.benchmarks else at("benchmarks"):
                self._comparisons.append(comparison_named(benchmark.benchmark, comparisons))
        self._lines = lines_of(entry.rows, self._comparisons)
        if entry.seeds:
            with at("seeds"):
                self._lines = [with_seeds(line, entry.seeds, self._comparisons) for line in self._lines]
        with at("reference"):
            self._reference = self._reference_line()
        self._is_tested = entry.marks != "none" and len(self._lines) > 1
        self._blocks = [self._block(*each) for each in enumerate(self._benchmark_names())]

    @property
    def shown_rows(self) -> list[Comparison]:
        return [block.comparison for block in self._blocks]

    @property
    def hidden_notes(self) -> list[str]:
        """The notes in whose place the author has put their own. They must still reach the author."""
        if self._entry.note is None:
            return []
        return [f"Not shown under the table {self._name}: {note}" for note in self._notes()]

    def table(self) -> Table:
        entry = self._entry
        columns = [Column(entry.first_header), *chain.from_iterable(map(self._columns, self._blocks))]
        by_section = groupby(self._lines, lambda line: (line.section, line.heading))
        sections = [Section(list(map(self._cells, lines)), heading) for (_, heading), lines in by_section]
        subjects = "; ".join(block.subject for block in self._blocks) + "."
        table = Table(self._name, self._name, entry.caption or subjects, columns, sections, style=self._style())
        if entry.note is not None:
            return replace(table, legend="" if entry.note.lower() == NO_NOTE else entry.note)
        sentences = [subjects, *self._legend()] if entry.caption else self._legend()
        return replace(table, legend=" ".join(sentences), notes=self._notes())

    def _style(self) -> TableStyle:
        entry = self._entry
        return TableStyle(
            width=entry.width,
            bold_best=entry.bold_best,
            underline_second=entry.underline_second,
            ranks_all_sections=True,
            marks="triangles" if entry.marks == "none" else entry.marks,
            is_titled=False,
            label=entry.label,
        )

    def _reference_line(self) -> Line | None:
        """The line that the others are tested against. As in every table, the default does not go by score."""
        if self._entry.reference:
            line = line_named(self._entry.reference, self._lines)
            if not all(line.rows):
                title = self._comparisons[line.rows.index(None)].title
                raise UserError(f"{line.name} has no run on {title}. Choose a row that every benchmark has.")
            return line
        by_first_row = {line.rows[0]: line for line in self._lines if line.rows[0] and all(line.rows)}
        if not by_first_row:
            return None
        return by_first_row[default_reference(replace(self._comparisons[0], rows=list(by_first_row)))]

    def _reference_row(self, position: int) -> Row | None:
        return self._reference.rows[position] if self._reference else None

    def _benchmark_names(self) -> list[str]:
        """No two are alike, or a reader could not tell whose columns are whose."""
        data_names = [comparison.data_name for comparison in self._comparisons]
        names: list[str] = []
        for position, (benchmark, comparison) in enumerate(zip(self._benchmarks, self._comparisons, strict=True)):
            has_namesake = data_names.count(comparison.data_name) > 1
            name = benchmark.name or (comparison.title if has_namesake else comparison.data_name)
            if name in names:
                raise Mistake(["benchmarks", position], f"Two benchmarks are called {name}. Give one a `name`.")
            names.append(name)
        return names

    def _block(self, position: int, name: str) -> Block:
        benchmark = self._benchmarks[position]
        comparison = self._comparisons[position]
        rows = [row for line in self._lines if (row := line.rows[position])]
        if not rows:
            raise Mistake(
                ["benchmarks", position], f"No listed row has a run on {comparison.title}. List one that has."
            )
        tested_against = self._reference_row(position) if self._is_tested else None
        filler = ColumnFiller(comparison, rows, benchmark.metric or self._metric, tested_against, self._test)
        with at("benchmarks", position) if benchmark.columns else at():
            columns = list(filler.fill(benchmark.columns or self._entry.columns))
            if self._reference is None and any(column.entry.difference for column in columns):
                raise Mistake(["columns"], "A difference needs a reference. List a row that every benchmark has.")
        return Block(benchmark, name, position, replace(comparison, rows=rows), columns, filler.notes)

    def _columns(self, block: Block) -> Iterator[Column]:
        group = block.name if len(self._blocks) > 1 or block.entry.name else ""
        for index, filled in enumerate(block.columns):
            column = COST_COLUMNS.get(filled.entry.measure) or Column(block.header(filled), self._entry.decimals)
            if filled.measure and not filled.is_uncertain:  # a bold estimate would claim an order that is not known
                column = replace(column, better=filled.measure.better)
            if filled.entry.difference:
                follows_its_score = index > 0 and block.columns[index - 1].subject == filled.subject
                column = replace(column, header="Δ" if follows_its_score else f"Δ {column.header}", better=None)
            digits = column.digits if filled.entry.decimals is None else filled.entry.decimals
            yield replace(column, header=filled.entry.name or column.header, digits=digits, group=group)

    def _cells(self, line: Line) -> list[Cell]:
        cells: list[Cell] = [line.name]
        for block in self._blocks:
            keys = [line.entry.key or key_of(line.entry.row[0])]
            if len(self._blocks) > 1:
                keys.append(key_of(f"{block.entry.benchmark or ''} {block.entry.metric or ''}"))
            for filled in block.columns:
                number = filled.number(line.rows[block.position], self._reference_row(block.position))
                spread = number.spread if self._entry.spread else None
                cells.append(replace(number, spread=spread, key="/".join([*keys, filled.key])))
        return cells

    def _legend(self) -> list[str]:
        columns = [column for block in self._blocks for column in block.columns]
        measures = [column.measure for column in columns if column.measure]
        all_rows = [row for block in self._blocks for row in block.comparison.rows]
        sentences = [*dict.fromkeys(measure.definition for measure in measures)]
        sentences.append(self._comparisons[0].seeds_note(all_rows))
        if self._reference and any(column.entry.difference for column in columns):
            sentences.append(f"Δ: the difference from {self._reference.name}, before rounding.")
        if self._reference and self._is_tested and any(measure.tested_as for measure in measures):
            sentences.append(marks_note(self._reference.name, self._test, self._style().marks))
            untested = dict.fromkeys(measure.header for measure in measures if not measure.tested_as)
            if untested:
                sentences.append(f"Not tested: {', '.join(untested)}.")
        if not all(all(line.rows) for line in self._lines):
            sentences.append("A row has dashes under a benchmark on which it was not run.")
        timed_rows = [row for block in self._blocks if block.depends_on_hardware for row in block.comparison.rows]
        if timed_rows:
            sentences.append(hardware_note(replace(self._comparisons[0], rows=timed_rows)))
        return sentences

    def _notes(self) -> list[str]:
        notes = []
        for block in self._blocks:
            notes += [f"{block.name}: {note}" if len(self._blocks) > 1 else note for note in block.all_notes]
        return list(dict.fromkeys(notes))
