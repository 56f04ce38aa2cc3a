import pytest

from harness.data.catalog import Catalog
from harness.workspace import Workspace
from reports.report import ReportOptions, build_report
from reports.rows import Repeat
from reports.writing import write_report
from tests.builders import make_run
from tests.files import kilt_folder, page, query
from tests.processes import call, program, succeed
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
    write_report(build_report(repeats, ReportOptions(with_paper=True), Catalog(workspace).find), root / "report")
    return root / "report"


def test_the_latex_compiles_and_shows_the_names(folder):
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    compiled = call(*command, cwd=folder, errors="replace")
    assert compiled.returncode == 0, compiled.stdout[-3000:]
    assert "Float too large" not in compiled.stdout
    assert "Overfull" not in compiled.stdout
    text = succeed(program("pdftotext"), "-layout", folder / "report.pdf", "-").stdout
    for shown in ("& 5% #1 $x$ {y}", HOSTILE[1], HOSTILE[2], "DongJing", "(quoted)"):
        assert shown in text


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
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4

    section = tab.locator(".disagreements")
    section.locator("select").last.select_option(label=HOSTILE[1])
    assert section.locator("output").text_content() == "A is better on 20 queries, and B on 0."
    assert section.locator("tbody td").nth(2).text_content().startswith(HOSTILE[1])
    section.locator("select").last.select_option(label=SIGNS)
    assert section.locator("tbody tr").count() == 0
    assert events == []
