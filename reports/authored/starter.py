"""A first report file, with comments, for the runs that a user has."""

import sys
from collections.abc import Sequence

import yaml

from reports.analysis import default_reference
from reports.comparison import Comparison

_HEAD = r"""# Your own tables and figures. Write them with: harness report --file THIS_FILE --out report
# Then, in a paper: \input{report/tables/NAME}, \input{report/figures/NAME}, and \input{report/macros} for \result{KEY}.
# Text is escaped. For LaTeX, write {latex: '\textsc{Ours}'} in place of any name, caption or note.

venue: acm  # or acl: the sizes and the font of figures
standard: true  # false leaves out the tables and figures that a report has without a file
"""
_TABLE = r"""    columns:
      # Measures: final, final_old, final_new, ap, bwt, fwt, drift, crowding, vp (every session), vp0, vp1...
      # Costs: train_minutes, parallel_minutes, storage_mb, memory_mb, latency_ms
      - final
      - {measure: final, difference: true}  # from the reference
      - ap
      # - {measure: final, metric: mrr, task: dialogue, name: Dialogue, decimals: 1}
    marks: triangles  # or arrows, daggers, stars, none
    decimals: 2
    bold_best: true
    underline_second: true
    spread: true  # the standard deviation over seeds
    width: column  # or page
    # caption: Your words.
    # label: tab:main
    # note: none  # or your words, in place of the definitions under the table
"""
_FIGURE = """    width: column  # or page
    # rows: as in a table
    # highlight: [a row, another]  # the others are drawn in grey
"""


def starter(comparisons: Sequence[Comparison]) -> str:
    """A table for each comparison, and figures of the first. The first table and figure show every key."""
    lines = [_HEAD, "tables:"]
    for index, comparison in enumerate(comparisons):
        lines += _table(comparison, is_explained=index == 0)
    first = comparisons[0]
    cost_figure = [
        "  cost:",
        "    kind: pareto  # or vp, tasks, forgetting, old_new, drift, matrix",
        f"    benchmark: {first.slug}",
        "    costs: [train_minutes]",
        *_FIGURE.rstrip().splitlines(),
    ]
    if not any(row.record.costs for row in first.rows):  # imported runs have none
        cost_figure = [f"# {line}" for line in cost_figure]
    lines += ["", "figures:", *cost_figure]
    if len(first.sessions) > 1:
        lines += ["  forgetting:", "    kind: forgetting", f"    benchmark: {first.slug}"]
    return "\n".join(lines) + "\n"


def _table(comparison: Comparison, is_explained: bool) -> list[str]:
    lines = [f"  {'main' if is_explained else comparison.slug[-80:].lstrip('-')}:"]
    remark = "  # list several to set them side by side" if is_explained else ""
    lines += [f"    benchmarks: [{comparison.slug}]{remark}", "    rows:"]
    if is_explained:
        lines.append("      # - {row: a row, name: A name of your own}")
        lines.append("      # - {group: A heading, rows: [a row, another]}")
    lines += [f"      - {_quoted(row.name)}" for row in comparison.rows]
    lines.append(f"    reference: {_quoted(default_reference(comparison).name)}")
    return [*lines, _TABLE.rstrip()] if is_explained else lines


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).strip()
