"""Rebuilds the tables and figures of the README and the docs from the records in results/.

A page asks for one between two comments, as `harness report RUNS --reference ROW` would write it:

    <!-- table wiki-mini-split-0/overall of RUNS against ROW -->
    <!-- end -->

RUNS are patterns within results/runs. `rows` in place of `table` leaves out the caption, and `figure` takes a figure.
"""

import os
import re
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from reports.comparison import compare
from reports.formats import markdown
from reports.report import Chapter, ReportOptions, chapter_of
from reports.sources import Runs

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"

_REQUEST = re.compile(
    r"(?P<opening><!-- (?P<kind>table|rows|figure) (?P<slug>\S+)/(?P<name>\S+) of (?P<runs>[^\n]+) "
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


def _answer(page: Path, pictures: bool, request: re.Match[str]) -> str:
    chapter = _chapter(request["slug"], request["runs"], request["reference"])
    if request["kind"] == "figure":
        [picture] = [each for each in chapter.pictures if each.name == request["name"]]
        file = ROOT / "docs" / "images" / f"{request['slug']}-{picture.name}.png"
        if pictures:
            file.write_bytes(picture.render("png"))
        text = f"![{markdown.escape(picture.caption)}]({Path(os.path.relpath(file, page.parent)).as_posix()})\n"
    else:
        [table] = [each for each in chapter.tables if each.name == request["name"]]
        text = markdown.render(table)
        text = text.partition("\n\n")[2] if request["kind"] == "rows" else text
    return f"{request['opening']}\n\n{text}\n<!-- end -->"


def pages_as_generated(pages: Iterable[Path], *, pictures: bool) -> dict[Path, str]:
    """With `pictures`, the figures' files are written too."""
    return {page: _REQUEST.sub(partial(_answer, page, pictures), page.read_text(encoding="utf-8")) for page in pages}


def main() -> None:
    for page, text in pages_as_generated([ROOT / "README.md", *ROOT.glob("docs/*.md")], pictures=True).items():
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
