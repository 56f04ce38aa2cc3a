"""Rebuilds the tables of the README and the docs, and the package's published runs, from results/.

A page asks for a table between two comments:

    <!-- own NAME -->
    <!-- end -->

NAME is a table or a figure of results/report.yaml. `typeset SLUG/NAME of RUNS against ROW` in place of `own NAME` shows
a standard table as LaTeX sets it, which needs pdflatex and pdftoppm. RUNS are patterns within results/runs.
"""

import os
import re
import tempfile
from collections.abc import Iterable
from functools import cache, partial
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.packing import RUNS, pack_runs
from benchmarks.timing import run_command
from reports.authored.schema import ReportFile
from reports.comparison import compare
from reports.drawing import Picture
from reports.formats import latex, markdown
from reports.report import Chapter, ReportOptions, build_report, chapter_of
from reports.sources import Runs
from reports.table import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"
IMAGES = ROOT / "docs" / "images"

_TYPESET_REQUEST = re.compile(
    r"(?P<opening><!-- typeset (?P<slug>\S+)/(?P<name>\S+) of (?P<runs>[^\n]+) "
    r"against (?P<reference>\S+) -->).*?<!-- end -->",
    re.DOTALL,
)
_OWN_REQUEST = re.compile(r"(?P<opening><!-- own (?P<name>\S+) -->).*?<!-- end -->", re.DOTALL)


def pages_as_generated(pages: Iterable[Path], *, pictures: bool) -> dict[Path, str]:
    """The text of each page with its tables up to date. With `pictures`, its images are drawn too."""
    texts = {}
    for page in pages:
        text = page.read_text(encoding="utf-8")
        text = _TYPESET_REQUEST.sub(partial(_filled_typeset_request, page=page, pictures=pictures), text)
        texts[page] = _OWN_REQUEST.sub(partial(_filled_own_request, page=page, pictures=pictures), text)
    return texts


def _filled(request: re.Match[str], text: str) -> str:
    return f"{request['opening']}\n\n{text}\n<!-- end -->"


def _filled_own_request(request: re.Match[str], page: Path, pictures: bool) -> str:
    item = _own_tables_and_figures()[request["name"]]
    if isinstance(item, Table):
        return _filled(request, markdown.render(item))
    image_file = IMAGES / f"{item.name}.png"
    if pictures:
        image_file.write_bytes(item.render("png"))
    return _filled(request, _image_link(item.caption, image_file, page))


@cache
def _own_tables_and_figures() -> dict[str, Table | Picture]:
    options = ReportOptions(file=ReportFile.read(RESULTS / "report.yaml"))
    report = build_report(Runs.read(sorted(RUNS.iterdir())).repeats, options)
    items: list[Table | Picture] = [*report.own_tables, *report.own_pictures]
    return {item.name: item for item in items}


def _filled_typeset_request(request: re.Match[str], page: Path, pictures: bool) -> str:
    chapter = _chapter(request["slug"], request["runs"], request["reference"])
    name = request["name"]
    image_file = IMAGES / f"{request['slug']}-{name}.png"
    [table] = [table for table in chapter.tables if table.name == name]
    if pictures:
        image_file.write_bytes(_typeset(table))
    return _filled(request, _image_link(f"{table.title}, as LaTeX sets it", image_file, page))


@cache
def _chapter(slug: str, patterns: str, reference: str) -> Chapter:
    folders = []
    for pattern in patterns.split():
        folders += sorted(RUNS.glob(pattern))
    comparisons, _ = compare(Runs.read(folders).repeats)
    [comparison] = [comparison for comparison in comparisons if comparison.slug == slug]
    chapter = chapter_of(comparison, ReportOptions(reference=reference), None, comparisons)
    if reference not in chapter.reference.aliases:
        raise ValueError(f"{patterns} has no row {reference} in {slug}")
    return chapter


def _image_link(caption: str, image_file: Path, page: Path) -> str:
    relative = Path(os.path.relpath(image_file, page.parent)).as_posix()
    return f"![{markdown.escape(caption)}]({relative})\n"


def _typeset(table: Table) -> bytes:
    """The table as LaTeX sets it, as a PNG file with a narrow margin."""
    source = latex.document([r"\pagestyle{empty}", latex.render(table, table.name)])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "table.tex").write_text(source)
        run_command(["pdflatex", "-interaction=nonstopmode", "table.tex"], folder)
        run_command(["pdftoppm", "-png", "-r", "150", "-singlefile", "table.pdf", "page"], folder)
        page = Image.open(Path(folder, "page.png")).convert("L")
    printed_area = ImageOps.invert(page).getbbox()
    image = ImageOps.expand(page.crop(printed_area), border=20, fill="white")
    file = BytesIO()
    image.save(file, "png")
    return file.getvalue()


def main() -> None:
    pack_runs()
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    for page, text in pages_as_generated(pages, pictures=True).items():
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
