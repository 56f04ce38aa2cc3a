"""Rebuilds the tables and figures of the README and the docs from the records in results/.

A page asks for one between two comments, as `harness report RUNS --reference ROW` would write it:

    <!-- table wiki-mini-split-0/overall of RUNS against ROW -->
    <!-- end -->

RUNS are patterns within results/runs. `rows` in place of `table` leaves out the caption, `typeset` shows the table as
LaTeX sets it (which needs pdflatex and pdftoppm), and `figure` takes a figure.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from reports.comparison import compare
from reports.formats import latex, markdown
from reports.report import Chapter, ReportOptions, chapter_of
from reports.sources import Runs
from reports.table import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"

_REQUEST = re.compile(
    r"(?P<opening><!-- (?P<kind>table|rows|typeset|figure) (?P<slug>\S+)/(?P<name>\S+) of (?P<runs>[^\n]+) "
    r"against (?P<reference>\S+) -->).*?<!-- end -->",
    re.DOTALL,
)


@cache
def _chapter(slug: str, patterns: str, reference: str) -> Chapter:
    folders = [folder for pattern in patterns.split() for folder in sorted((RESULTS / "runs").glob(pattern))]
    [comparison] = [each for each in compare(Runs.read(folders).repeats)[0] if each.slug == slug]
    chapter = chapter_of(comparison, ReportOptions(reference=reference), store=None)
    if reference not in chapter.reference.aliases:
        raise ValueError(f"{patterns} has no row {reference} in {slug}")
    return chapter


def _typeset(table: Table) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source = latex.document([r"\pagestyle{empty}", latex.render(table, table.name)])
        Path(folder, "table.tex").write_text(source)
        for command in (
            "pdflatex -interaction=nonstopmode table.tex",
            "pdftoppm -png -r 150 -singlefile table.pdf page",
        ):
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        page = Image.open(Path(folder, "page.png")).convert("L")
    ImageOps.expand(page.crop(ImageOps.invert(page).getbbox()), 20, "white").save(picture := BytesIO(), "png")
    return picture.getvalue()


def _answer(page: Path, pictures: bool, request: re.Match[str]) -> str:
    chapter, name = _chapter(request["slug"], request["runs"], request["reference"]), request["name"]

    def shown(caption: str, render: Callable[[], bytes]) -> str:
        file = ROOT / "docs" / "images" / f"{request['slug']}-{name}.png"
        if pictures:
            file.write_bytes(render())
        return f"![{markdown.escape(caption)}]({Path(os.path.relpath(file, page.parent)).as_posix()})\n"

    if request["kind"] == "figure":
        [picture] = [each for each in chapter.pictures if each.name == name]
        text = shown(picture.caption, partial(picture.render, "png"))
    else:
        [table] = [each for each in chapter.tables if each.name == name]
        text = markdown.render(table)
        if request["kind"] == "rows":
            text = text.partition("\n\n")[2]
        elif request["kind"] == "typeset":
            text = shown(f"{table.title}, as LaTeX sets it", partial(_typeset, table))
    return f"{request['opening']}\n\n{text}\n<!-- end -->"


def pages_as_generated(pages: Iterable[Path], *, pictures: bool) -> dict[Path, str]:
    """With `pictures`, the figures' files are written too."""
    return {page: _REQUEST.sub(partial(_answer, page, pictures), page.read_text(encoding="utf-8")) for page in pages}


def main() -> None:
    for page, text in pages_as_generated([ROOT / "README.md", *ROOT.glob("docs/*.md")], pictures=True).items():
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
