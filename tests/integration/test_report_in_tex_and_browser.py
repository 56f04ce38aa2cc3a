import re
import shutil

import pytest

from harness.data.catalog import Catalog
from harness.workspace import Workspace
from reports.authored.schema import ReportFile
from reports.formats import latex
from reports.report import ReportOptions, build_report
from reports.rows import Repeat
from reports.table import Column, Number, Section, Table
from reports.writing import write_report
from tests.builders import make_run
from tests.files import kilt_folder, page, query
from tests.processes import HARNESS, ROOT, call, program, succeed
from tests.reports.hostile import HOSTILE, SIGNS

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A report in which the rows, the data, the titles and the queries all have hostile names."""
    root = tmp_path_factory.mktemp("hostile")
    pages = [page(str(n), f"{SIGNS} </script> t{n}", f"word{n}") for n in range(40)]
    dev = [
        query(str(n), f"{HOSTILE[1]} word{n}" if n % 2 else pages[n]["wikipedia_title"], [str(n)]) for n in range(40)
    ]
    data, workspace = kilt_folder(root / "my_data", pages, dev), Workspace.at(root / "workspace")
    runs = [
        make_run(workspace, "bm25", data),
        make_run(workspace, "title_match", data),
        make_run(workspace, "bm25", data, b=1),
    ]
    repeats = [Repeat(run.execute(label=label), run.folder) for run, label in zip(runs, HOSTILE, strict=True)]
    table = {"benchmarks": [{"name": SIGNS}], "rows": [{"group": HOSTILE[1], "rows": HOSTILE}], "caption": SIGNS}
    file = ReportFile.read({"tables": {"main": table}, "figures": {"own": {"kind": "vp", "caption": SIGNS}}})
    options = ReportOptions(with_paper=True, file=file)
    write_report(build_report(repeats, options, Catalog(workspace).find), root / "report")
    return root / "report"


def test_the_latex_compiles_and_shows_the_names(folder):
    compiled = typeset("report", folder)
    assert compiled.returncode == 0, compiled.stdout[-3000:]
    assert "Float too large" not in compiled.stdout
    assert "Overfull" not in compiled.stdout
    text = succeed(program("pdftotext"), "-layout", folder / "report.pdf", "-").stdout
    for shown in ("& 5% #1 $x$ {y}", HOSTILE[1], HOSTILE[2], "DongJing", "(quoted)"):
        assert shown in text


def typeset(name, folder):
    return call(program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", name, cwd=folder, errors="replace")


def test_a_columns_digits_line_up_whatever_follows_them(tmp_path):
    numbers = [
        Number(71.1),
        Number(72.2, mark="▼"),
        Number(73.3, spread=1),
        Number(74.4, spread=12, mark="▼"),
        Number(75.5, interval=(70, 80)),
    ]
    table = Table("name", "Title", "Caption.", [Column("AP", 2)], [Section([[number] for number in numbers])])
    (tmp_path / "table.tex").write_text(latex.document([latex.render(table, "label")]))
    assert typeset("table", tmp_path).returncode == 0
    words = succeed(program("pdftotext"), "-bbox", tmp_path / "table.pdf", "-").stdout
    left_edges = [float(edge) for edge in re.findall(r'xMin="([\d.]+)"[^>]*>7[1-5]\.\d\d', words)]
    assert left_edges == pytest.approx([left_edges[0]] * len(numbers), abs=0.05)


@pytest.mark.parametrize(("key", "exit_code"), [("main/1p1/final", 0), ("main/gone/final", 1)])
def test_a_result_that_the_report_lacks_stops_latex(folder, key, exit_code):
    source = r"\documentclass{article}\input{macros}\begin{document}\result{%s}\end{document}"
    (folder / "prose.tex").write_text(source % key)
    compiled = typeset("prose", folder)
    assert (compiled.returncode, "The report has no result" in compiled.stdout) == (exit_code, bool(exit_code))


def test_the_example_paper_compiles_in_acms_two_columns_without_an_overfull_box(tmp_path):
    example = ROOT / "examples" / "paper"
    shutil.copy(example / "paper.tex", tmp_path)
    report = ["report", ROOT / "results" / "runs", "--file", example / "report.yaml", "--out", tmp_path / "report"]
    succeed(*HARNESS, *report, "--workspace", tmp_path / "workspace")
    typeset("paper", tmp_path)
    succeed(program("bibtex"), "paper", cwd=tmp_path)
    compiled = [typeset("paper", tmp_path) for _ in range(3)][-1]
    assert compiled.returncode == 0, compiled.stdout[-3000:]
    for complaint in ("Overfull", "Float too large", "undefined references", "Citation", "image without description"):
        assert complaint not in compiled.stdout
    extracted = succeed(program("pdftotext"), tmp_path / "paper.pdf", "-")
    text = " ".join(extracted.stdout.split())
    assert "reaches 74.2 on wiki-tasks" in text
    assert all(f"{kind} {number}:" in text for kind in ("Table", "Figure") for number in (1, 2))
    assert extracted.stderr == ""  # where it would complain of a badly embedded font


def test_the_page_works_offline_sorts_and_keeps_names_as_text(folder, tab):
    events = []
    tab.on("request", lambda request: request.url.startswith(("data:", "file:")) or events.append(request.url))
    tab.on("pageerror", lambda error: events.append(error))
    tab.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    tab.goto((folder / "report.html").as_uri())

    table = tab.locator("#my-data-split-0-overall table")
    measured = table.locator("tbody").first
    assert sorted(measured.locator("td:first-child").all_text_contents()) == sorted(HOSTILE)
    for descending in (True, False):
        table.get_by_text("AP ↑").click()
        scores = [float(cell.get_attribute("data-value")) for cell in measured.locator("td:nth-child(7)").all()]
        assert (scores, len(set(scores)) > 1) == (sorted(scores, reverse=descending), True)
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7

    section = tab.locator(".disagreements")
    section.locator("select").last.select_option(label=HOSTILE[1])
    assert section.locator("output").text_content() == "A is better on 20 queries, and B on 0."
    assert section.locator("tbody td").nth(2).text_content().startswith(HOSTILE[1])
    section.locator("select").last.select_option(label=SIGNS)
    assert section.locator("tbody tr").count() == 0
    assert events == []
