"""A report learns all that it knows of a method from the method's own class."""

import csv
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import reports
from harness.display import display_of, registered_display
from harness.registry import load_method, method_names
from reports.analysis import Analysis, default_reference
from reports.comparison import compare
from reports.figures import trade_off
from reports.formats import terminal
from reports.report import build_report
from reports.styles import line_style
from reports.tables import effectiveness
from reports.writing import write_report
from tests.reports.hostile import HOSTILE

SHARED_ENTRY = "@article{shared,\n  title = {Shared},\n  note = {a@b.org}\n}"
OWN_ENTRY = "@misc{own, title = {Own}}"


@pytest.fixture(scope="module")
def outside(finished):
    """A run that passes for one of an outside method, whose class has these attributes."""

    def repeat(method, ablation=None, **attributes):
        run = finished("bm25")
        run.record.method = f"theirs:{method}"
        run.record.ablation = ablation
        run.record.declared = display_of(run.record.method, ablation, attributes)
        return run

    return repeat


def comparison_of(repeats):
    [comparison], _ = compare(repeats)
    return comparison


def row_names(table):
    return [row[0] for section in table.sections for row in section.rows]


class TextsAndTags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.cells = []
        self.tags = []
        self._in_cell = False
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "td":
            self._in_cell = True
            self.cells.append("")

    def handle_endtag(self, tag):
        if tag == "td":
            self._in_cell = False

    def handle_data(self, data):
        if self._in_cell:
            self.cells[-1] += data


def test_no_registered_method_is_named_outside_the_quoted_figures():
    names = set(method_names())
    for method in method_names():
        for ablation in [None, *load_method(method).ablation_names]:
            names.add(registered_display(method, ablation).name)
    any_name = re.compile(rf"(?<![a-z0-9])({'|'.join(map(re.escape, names))})(?![a-z0-9])", re.IGNORECASE)
    package = Path(reports.__file__).parent
    naming = set()
    for file in package.rglob("*"):
        if file.suffix in (".py", ".html", ".js", ".css"):
            # Citing the paper that defines a table is not knowing a method.
            source = file.read_text(encoding="utf-8").replace("CorpusBrain++ paper", "paper")
            if any_name.search(source):
                naming.add(file.name)
    assert naming == {"published.py"}


@pytest.fixture(scope="module")
def hostile_report(outside):
    citations = [f"{SHARED_ENTRY}\n{OWN_ENTRY}", SHARED_ENTRY.replace("shared,", "Shared ,"), ""]
    runs = [
        outside(f"Method{index}", display_name=name, table_order=index, citation=citation)
        for index, (name, citation) in enumerate(zip(HOSTILE, citations, strict=True))
    ]
    return build_report(runs)


def test_an_outside_display_name_reaches_every_format_as_text(hostile_report, tmp_path):
    write_report(hostile_report, tmp_path)
    [chapter] = hostile_report.chapters
    table = chapter.tables[0]

    def read(name):
        return (tmp_path / name).read_text(encoding="utf-8")

    csv_rows = list(csv.reader(read("demo-split-0/overall.csv").splitlines()))
    assert [row[0] for row in csv_rows[1:]] == [*HOSTILE[:2], "'=1+1"]
    assert table.to_frame()["Method"].tolist() == HOSTILE

    from_markdown = TextsAndTags(MarkdownIt().enable("table").render(read("report.md")))
    in_notebook = TextsAndTags(table._repr_html_())
    page = TextsAndTags(read("report.html"))
    for parsed in (from_markdown, in_notebook, page):
        assert set(HOSTILE) <= set(parsed.cells)
    assert "script" not in from_markdown.tags + in_notebook.tags
    assert page.tags.count("script") == 2  # the page's own code, and its data

    tex = read("demo-split-0/overall.tex")
    assert r"a\_b \& 5\% \#1 \$x\$" in tex
    assert r"\textless{}script\textgreater{}alert(1)" in tex

    console = Console(width=300)
    with console.capture() as printed:
        console.print(terminal.render(table))
    for name in HOSTILE:
        assert name in printed.get()
        assert name in str(table)

    picture = chapter.pictures[0]
    assert [text.get_text() for text in picture.figure.legends[0].get_texts()] == HOSTILE
    assert picture._repr_png_() == (tmp_path / "demo-split-0" / f"{picture.name}.png").read_bytes()


def test_each_citation_is_listed_once_and_only_with_latex(hostile_report, tmp_path):
    write_report(hostile_report, tmp_path, ["latex"])
    assert (tmp_path / "references.bib").read_text() == f"{SHARED_ENTRY}\n\n{OWN_ENTRY}\n"
    assert tmp_path / "references.bib" in write_report(hostile_report, tmp_path, ["latex"])
    write_report(hostile_report, tmp_path, ["csv"])
    assert not list(tmp_path.glob("*.bib"))


def test_a_users_own_bibliography_is_never_overwritten(hostile_report, tmp_path):
    (tmp_path / "references.bib").write_text("mine")
    for _ in range(2):
        write_report(hostile_report, tmp_path, ["latex"])
        assert (tmp_path / "references.bib").read_text() == "mine"
        assert OWN_ENTRY in (tmp_path / "harness-references.bib").read_text()


def test_an_outside_method_takes_the_parts_that_it_declares(outside, finished):
    declared = {
        "display_name": "Ours",
        "table_order": 15,
        "ablation_names": {"alone": "Alone"},
        "reference_rank": 0,
        "plot_colour": "#123456",
        "is_naive": True,
        "is_cost_unit": True,
        "no_transfer_ablation": "alone",
    }
    ours = [outside("Ours", **declared), outside("Ours", "alone", **declared)]
    comparison = comparison_of([finished("bm25"), finished("title_match"), outside("Plain"), *ours])
    analysis = Analysis(comparison, "Rprec", default_reference(comparison))
    assert [row.name for row in comparison.rows] == ["Title match", "Alone", "Ours", "BM25", "Plain"]
    assert analysis.reference.name == "Ours"
    assert [row.name for row in comparison.rows if line_style(row)["color"] == "#123456"] == ["Ours"]
    assert row_names(effectiveness.naive_variants(analysis)) == ["Ours", "BM25"]
    assert row_names(effectiveness.forward_transfer(analysis, with_paper=True)) == ["Alone", "Ours"]
    assert trade_off(analysis).figure.axes[0].get_xlabel() == "Storage relative to Ours"


def test_every_built_in_row_keeps_its_own_style_whatever_stands_beside_it(finished, outside):
    runs = [outside("Plain")]
    for method in method_names():
        for ablation in [None, *load_method(method).ablation_names]:
            run = finished("bm25")
            run.record.method = method
            run.record.ablation = ablation
            run.record.declared = None
            runs.append(run)
    together = {row.name: line_style(row) for row in comparison_of(runs).rows}
    alone = {row.name: line_style(row) for run in runs for row in comparison_of([run]).rows}
    assert together == alone
    plain = together.pop("Plain")  # its style is drawn from its name, so it may differ from another only in its dashes
    assert plain not in together.values()
    assert len({(style["color"], style["marker"]) for style in together.values()}) == len(runs) - 1
