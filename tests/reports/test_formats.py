import csv as csv_module
import io
import re

import numpy as np
from markdown_it import MarkdownIt
from rich.console import Console

from reports.formats import csv, latex, markdown, terminal
from reports.table import Column, Number, PValue, Section, Table
from tests.reports.hostile import HOSTILE, SIGNS

TABLE = Table(
    "name",
    "Title",
    "Caption.",
    [Column("Method"), Column("AP", 2, "higher"), Column("BWT", 2, "lower")],
    [
        Section(
            [
                [HOSTILE[0], Number(50.004, spread=1), Number(-0.001)],
                [HOSTILE[1], Number(49.996, mark="▲"), Number(None)],
                [HOSTILE[2], Number(49.99, interval=(1, 2)), Number(-3)],
            ]
        )
    ],
)


def test_the_best_is_bold_in_its_direction_and_figures_that_print_alike_tie():
    [section] = TABLE.marked_sections()
    assert [[cell.bold for cell in row[1:]] for row in section.rows] == [[True, False], [True, False], [False, True]]


def test_latex():
    text = latex.render(TABLE, "label")
    assert r"Method & \multicolumn{1}{c}{AP $\uparrow$} & BWT $\downarrow$ \\" in text
    assert r"\rlap{~\scriptsize $\pm$1.00}" in text
    assert r"a\_b \& 5\% \#1 \$x\$ \{y\} \textasciitilde{} \textasciicircum{} \textbackslash{} \L{}\'{o}d\'{z}" in text
    assert text.isascii()


def test_in_latex_each_number_leaves_room_for_its_columns_widest_mark_and_detail():
    text = latex.render(TABLE, "label")
    assert r"\textbf{50.00}\rlap{$^{\bigtriangleup}$}\hphantom{$^{\bigtriangleup}$}\phantom{" in text
    assert text.count(r"\phantom{~\scriptsize {[}1.00, 2.00{]}} &") == 3
    assert r" & 0.00 \\" in text  # a column without details needs none


def test_a_table_longer_than_a_page_is_continued_without_losing_a_row():
    sections = [Section([["row", Number(n)] for n in range(size)], "part") for size in (30, 30, 100)]
    text = latex.render(Table("name", "Title", "", [Column("Method"), Column("AP", 0)], sections), "label")
    assert (text.count("row &"), text.count("continued"), text.count(r"\label")) == (160, 4, 1)


def test_names_stay_text_in_markdown():
    tokens = MarkdownIt().enable("table").parse(markdown.render(TABLE))
    cells = [token for token in tokens if token.type == "inline"][4::3]
    assert [[(child.type, child.content) for child in cell.children] for cell in cells] == [
        [("text", name)] for name in HOSTILE
    ]


def test_names_stay_text_and_figures_stay_numbers_in_csv():
    assert list(csv_module.reader(csv.render(TABLE).splitlines())) == [
        ["Method", "AP", "AP sd", "AP low", "AP high", "AP significant", "BWT"],
        [SIGNS, "50.004", "1", "", "", "", "-0.001"],
        [HOSTILE[1], "49.996", "", "", "", "higher", ""],
        ["'=1+1", "49.99", "", "1", "2", "", "-3"],
    ]


SMALL = Table(
    "name",
    "Title <1>",
    "Costs $1 or $2.",
    [Column("Method"), Column("Mean", 1, "higher"), Column("Mean", 0)],
    [
        Section([["A", Number(1 / 3, spread=0.25), Number(7)], ["東京", Number(12.0, mark="▲"), ""]], "First"),
        Section([["C", Number(None), Number(1000)]], "Second"),
    ],
)


def test_a_table_prints_in_aligned_columns():
    assert str(SMALL).splitlines() == [
        "Title <1>",
        "Method    Mean ↑   Mean",
        "-----------------------",
        "First",
        "A       0.3 ±0.2      7",
        "東京       12.0▲",
        "-----------------------",
        "Second",
        "C              –  1,000",
        "-----------------------",
        "Costs $1 or $2.",
    ]


def test_a_frame_holds_floats_at_full_precision_even_under_a_repeated_header():
    frame = SMALL.to_frame()
    assert list(frame.columns) == ["Section", "Method", "Mean", "Mean sd", "Mean significant", "Mean"]
    assert frame["Section"].tolist() == ["First", "First", "Second"]
    assert frame["Mean significant"].dropna().to_dict() == {1: "higher"}
    np.testing.assert_array_equal(
        frame.select_dtypes(float), [[1 / 3, 0.25, 7], [12, np.nan, np.nan], [np.nan, np.nan, 1000]]
    )


def test_a_notebook_shows_the_best_in_bold_with_marks_and_caption_in_the_themes_own_colours():
    page = SMALL._repr_html_()
    assert re.findall("<b>(.*?)</b>", page) == ["12.0"]
    for text in ("Title &lt;1&gt;", "▲", "±0.2", "Second", "Costs <span>$</span>1 or <span>$</span>2."):
        assert text in page
    assert not re.search("color|background|<style|<script|<link", page)


def test_a_p_value_is_rounded_up_in_print_and_whole_in_csv():
    p_values = [3e-12, 0.0001, 0.04991, 0.07]
    rows = [[PValue(p)] for p in p_values]
    table = Table("name", "Title", "", [Column("p", 4)], [Section(rows)])
    assert [cell.texts(4)[0] for [cell] in rows] == ["<0.0001", "0.0001", "0.0500", "0.0700"]
    assert list(map(float, csv.render(table).split()[1:])) == p_values
    assert r"\textless{}0.0001" in latex.render(table, "label")
    assert "&lt;0.0001" in table._repr_html_()


def test_no_control_character_reaches_the_terminal():
    name = "a\x1b[2Jb\x9bc\x07d\re"
    table = Table("name", name, name, [Column(name)], [Section([[name]], name)], notes=[name])
    screen = io.StringIO()
    Console(file=screen, width=200).print(terminal.render(table))
    for text in (screen.getvalue(), str(table)):
        assert text.replace("\n", "").isprintable()
        assert text.count(r"a\x1b[2Jb") == 6
