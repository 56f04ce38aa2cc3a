"""The paper's Table 1."""

from reports.comparison import Comparison
from reports.names import TASK_NAMES
from reports.table import Cell, Column, Figure, Section, Table


def benchmark_statistics(comparison: Comparison) -> Table:
    sizes = {repeat.split_seed: repeat.record.data.size for repeat in comparison.rows[0].repeats}
    tested = comparison.ground.queries == "test"
    sections = []
    for seed, size in sizes.items():
        counts = {
            name: [part.train, *(part.test if tested else part.validation)] for name, part in size.datasets.items()
        }
        lines: list[list[Cell]] = [
            [name, TASK_NAMES[size.datasets[name].task], *(Figure(count or None) for count in row)]
            for name, row in counts.items()
        ]
        totals: list[list[Cell]] = [
            ["All queries", "", *(Figure(sum(column)) for column in zip(*counts.values(), strict=True))],
            ["New pages", "", "", *map(Figure, size.pages)],
        ]
        heading = f"Split seed {seed}" if len(sizes) > 1 else ""
        sections += [Section(lines, heading), Section(totals, heading and f"{heading}, totals")]
    caption = f"Training queries (R0) and each session's {comparison.ground.queries} queries in {comparison.title}."
    columns = [Column("Data set"), Column("Task"), Column("R0", 0), *(Column(f"Q{t}", 0) for t in comparison.sessions)]
    return Table("benchmark", "The benchmark", caption, columns, sections)
