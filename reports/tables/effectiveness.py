"""The tables of scores (Tables 2 to 5 of the CorpusBrain++ paper), and the table of the tests behind their marks.

The measures are vertical performance (VP), average performance (AP), backward transfer (BWT), forward transfer (FWT)
and Final. `formulas` defines them.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.data.scored_cells import ScoredCells
from harness.metrics.continual import vertical_performance
from reports import published, statistics
from reports.analysis import Analysis
from reports.comparison import Comparison
from reports.measures import MEASURES
from reports.rows import Repeat, Row
from reports.table import P_VALUE_DIGITS, Cell, Column, Number, PValue, Section, Table, estimate_line, float_or_none

_LOSSES = [measure.header for measure in MEASURES.values() if measure.better == "lower"]


def formulas(cells: ScoredCells) -> str:
    earlier_score = "P(i,i)" if cells == "ends" else "the best P(t,i) for i ≤ t < T"
    return (
        "P(t,i) is the mean over data sets on the queries of session i after session t, and T the last session. "
        "VPt = P(t,t); AP is the mean of P(T,i); FWT the mean of VPt for t > 0; and BWT the mean over i < T of "
        f"{earlier_score}, less P(T,i). Final is the score after session T on all queries, pooled within each "
        "data set."
    )


FORMULAS = formulas("all")


def measure_columns(names: Sequence[str]) -> list[Column]:
    """Columns of scores. Higher is better in all but BWT and its parts, which are losses."""
    return [Column(name, digits=2, better="lower" if name in _LOSSES else "higher") for name in names]


def overall(
    analysis: Analysis, with_paper: bool = False, *, tested: bool = True, other_splits: Sequence[Analysis] = ()
) -> Table:
    """Every measure for every row (Table 4). If `tested`, significant differences from the reference are marked.

    `other_splits` are the comparisons that differ from this one only in their split seeds.
    """
    rows = analysis.rows
    sentences = [analysis.comparison.seeds_note()]
    if tested and len(rows) > 1:
        marks = analysis.marks(rows, analysis.reference, analysis.inference)
        sections = [Section(_marked_lines(analysis, rows, marks))]
        sentences.append(analysis.test_note(analysis.reference))
    else:
        sections = [Section(_unmarked_lines(analysis, rows))]
    strongest = [section for other in other_splits if (section := _missing_strongest(analysis, other))]
    if strongest:
        sections += strongest
        sentences.append("The strongest row ran on other splits, so it is not tested, and has a section of its own.")
    if with_paper:
        sections.append(published.quoted_section(len(analysis.measures)))
        sentences.append(published.NOTE)
    legend = " ".join([*sentences, formulas(analysis.comparison.record.cells)])
    columns = [Column("Method"), *measure_columns(analysis.measures)]
    return Table("overall", "Overall performance", f"{analysis.subject}.", columns, sections, legend=legend)


def _missing_strongest(analysis: Analysis, other: Analysis) -> Section | None:
    """The strongest row of `other`, if the table would lack it, beside the best there of the rows that it has."""
    shown = {row.name for row in analysis.rows}
    ranked = other.by_strength()
    if ranked[0].name in shown:
        return None
    best_shown = [row for row in ranked if row.name in shown][:1]
    depth = f", at depth {other.common_depth}" if other.common_depth else ""
    heading = f"Strongest on {other.comparison.seeds_title}{depth}"
    return Section(_unmarked_lines(other, [ranked[0], *best_shown]), heading, ranked=False)


def _unmarked_lines(analysis: Analysis, rows: Sequence[Row]) -> list[list[Cell]]:
    return [estimate_line(row.name, analysis.estimates(row)) for row in rows]


def _marked_lines(analysis: Analysis, rows: Sequence[Row], marks: Sequence[Sequence[str]]) -> list[list[Cell]]:
    lines: list[list[Cell]] = []
    for row, row_marks in zip(rows, marks, strict=True):
        numbers = map(Number.of, analysis.estimates(row), row_marks)
        lines.append([row.name, *numbers])
    return lines


def naive_variants(analysis: Analysis) -> Table | None:
    """The rows of the methods that declare `is_naive`, if there are at least two (Table 2)."""
    rows = [row for row in analysis.comparison.standard_rows() if row.display.is_naive]
    if len(rows) < 2:
        return None
    legend = analysis.comparison.seeds_note(rows)
    columns = [Column("Method"), *measure_columns(analysis.measures)]
    sections = [Section(_unmarked_lines(analysis, rows))]
    return Table("naive", published.NAIVE_TABLE_TITLE, f"{analysis.subject}.", columns, sections, legend=legend)


def by_dataset(analysis: Analysis) -> Table:
    """The VP of each data set, with a section for each session (Table 3)."""
    datasets = analysis.comparison.record.data.size.datasets

    def vp_and_mean(session: int, repeat: Repeat) -> list[float | None]:
        matrices = repeat.record.dataset_matrices(analysis.metric)
        scores = [vertical_performance(matrices[name])[session] for name in datasets]
        return [*scores, analysis.summary(repeat).vp[session]]

    sections = []
    for session in analysis.comparison.sessions:
        lines = [estimate_line(row.name, row.estimates(partial(vp_and_mean, session))) for row in analysis.rows]
        sections.append(Section(lines, f"Session {session}"))
    caption = f"{analysis.subject}, on each session's own queries (VP)."
    legend = (
        f"{analysis.comparison.seeds_note()} A dash: the data set has no query in that session under some split, and "
        "is left out of that split's mean."
    )
    columns = [Column("Method"), *measure_columns([*datasets, "Mean"])]
    return Table("datasets", "Performance by data set", caption, columns, sections, legend=legend)


def forward_transfer(analysis: Analysis, with_paper: bool = False) -> Table | None:
    """The VP of a method against that of its `no_transfer_ablation`, which learns each session alone (Table 5)."""
    rows = _transfer_pair(analysis.comparison)
    if not rows:
        return None
    no_transfer = rows[0]
    sessions = len(analysis.comparison.sessions)
    marks = analysis.marks(rows, no_transfer, analysis.infer(rows, no_transfer))
    name_and_vp = [line[: 1 + sessions] for line in _marked_lines(analysis, rows, marks)]
    sections = [Section(name_and_vp)]
    sentences = [analysis.comparison.seeds_note(rows), analysis.test_note(no_transfer)]
    quoted = published.quoted_section(sessions, [row.variant for row in rows])
    if with_paper and quoted.rows:
        sections.append(quoted)
        sentences.append(published.NOTE)
    columns = [Column("Method"), *measure_columns(analysis.measures[:sessions])]
    return Table("transfer", "Forward transfer", f"{analysis.subject}.", columns, sections, legend=" ".join(sentences))


def _transfer_pair(comparison: Comparison) -> list[Row]:
    """The first ablation without transfer whose method is also there, and that method. Or else no rows."""
    for row in comparison.standard_rows():
        whole_method = comparison.find(row.record.method)
        if row.display.is_no_transfer and whole_method:
            return [row, whole_method]
    return []


def significance(analysis: Analysis) -> Table:
    """For AP, BWT, FWT and Final: each row's score and difference from the reference, with intervals and p-values."""
    has_later_sessions = len(analysis.comparison.sessions) > 1
    measures = ["AP", "BWT", "FWT", "Final"] if has_later_sessions else ["AP"]
    means = analysis.means(analysis.rows)
    sections = [_significance_section(analysis, means, measure) for measure in measures]
    caption = f"{analysis.subject}, and differences from {analysis.reference.name}."
    legend = (
        f"In brackets, 95% intervals from {statistics.RESAMPLES:,} bootstrap samples of the {len(analysis.pages):,} "
        "gold pages. The p-values are two-sided, paired, clustered by gold page and Holm-corrected within each "
        f"measure; the randomisation test draws {statistics.PERMUTATIONS:,} permutations. "
        f"{analysis.comparison.seeds_note()} Intervals and tests cover the choice of queries, not of seeds."
    )
    columns = [Column("Method"), Column("Score", digits=2), Column("Difference", digits=2)]
    columns += [Column(f"p ({test})", P_VALUE_DIGITS) for test in ("randomisation", "t", "bootstrap")]
    return Table("significance", "Intervals and tests", caption, columns, sections, legend=legend)


def _significance_section(analysis: Analysis, means: np.ndarray, measure: str) -> Section:
    inference = analysis.inference
    column = analysis.measures.index(measure)
    scores = means[:, column]
    reference_score = scores[analysis.rows.index(analysis.reference)]
    randomisation_p = inference.corrected("randomisation")[:, column]
    t_p = inference.corrected("t")[:, column]
    dash = Number(None)
    lines: list[list[Cell]] = []
    for index, row in enumerate(analysis.rows):
        score = _with_interval(scores[index], inference.draws[index, :, column])
        gap = np.nan if row is analysis.reference else scores[index] - reference_score
        difference = _with_interval(gap, inference.difference_draws[index, :, column])
        if measure == "BWT":
            p_values = [dash, dash, _p_value(randomisation_p[index])]  # for BWT, both tests hold the bootstrap's
        else:
            p_values = [_p_value(randomisation_p[index]), _p_value(t_p[index]), dash]
        lines.append([row.name, score, difference, *p_values])
    return Section(lines, measure)


def _with_interval(value: float, draws: np.ndarray) -> Number:
    return Number(float_or_none(value), interval=statistics.interval(draws))


def _p_value(p: float) -> PValue:
    return PValue(float_or_none(p))
