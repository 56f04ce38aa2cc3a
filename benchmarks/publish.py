"""Rebuilds the tables of the README and the docs, and the package's published runs, from results/.

A page asks for a table between two comments:

    <!-- own NAME -->
    <!-- end -->

NAME is a table of results/report.yaml. `typeset SLUG/NAME of RUNS against ROW` in place of `own NAME` shows a standard
table as LaTeX sets it, which needs pdflatex and pdftoppm. RUNS are patterns within results/runs.
"""

import bz2
import os
import re
import tempfile
from collections.abc import Iterable
from functools import cache, partial
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.timing import run_command
from harness._support.storage import empty_folder
from harness.data.benchmarks.built_in import benchmark_names
from harness.exchange import published
from harness.records.frames import NO_SCORE, read_table, write_table
from harness.records.record import RunRecord
from reports.authored.schema import ReportFile
from reports.comparison import compare
from reports.formats import latex, markdown
from reports.report import Chapter, ReportOptions, build_report, chapter_of
from reports.sources import Runs
from reports.table import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "results"

_BASELINE_ABLATIONS = {("fusion", "with_dpr")}  # so strong that no comparison should lack them

_REQUEST = re.compile(
    r"(?P<opening><!-- typeset (?P<slug>\S+)/(?P<name>\S+) of (?P<runs>[^\n]+) "
    r"against (?P<reference>\S+) -->).*?<!-- end -->",
    re.DOTALL,
)
_OWN_REQUEST = re.compile(r"(?P<opening><!-- own (?P<name>\S+) -->).*?<!-- end -->", re.DOTALL)


def pages_as_generated(pages: Iterable[Path], *, pictures: bool) -> dict[Path, str]:
    """The text of each page with its tables up to date. With `pictures`, the typeset ones are drawn too."""
    texts = {}
    for page in pages:
        fill = partial(_filled_request, page=page, pictures=pictures)
        texts[page] = _OWN_REQUEST.sub(_filled_own_request, _REQUEST.sub(fill, page.read_text(encoding="utf-8")))
    return texts


def _filled_own_request(request: re.Match[str]) -> str:
    return f"{request['opening']}\n\n{markdown.render(_own_tables()[request['name']])}\n<!-- end -->"


@cache
def _own_tables() -> dict[str, Table]:
    options = ReportOptions(file=ReportFile.read(RESULTS / "report.yaml"))
    report = build_report(Runs.read(sorted((RESULTS / "runs").iterdir())).repeats, options)
    return {table.name: table for table in report.own_tables}


def _filled_request(request: re.Match[str], page: Path, pictures: bool) -> str:
    chapter = _chapter(request["slug"], request["runs"], request["reference"])
    name = request["name"]
    image_file = ROOT / "docs" / "images" / f"{request['slug']}-{name}.png"
    [table] = [table for table in chapter.tables if table.name == name]
    if pictures:
        image_file.write_bytes(_typeset(table))
    text = _image_link(f"{table.title}, as LaTeX sets it", image_file, page)
    return f"{request['opening']}\n\n{text}\n<!-- end -->"


@cache
def _chapter(slug: str, patterns: str, reference: str) -> Chapter:
    folders = []
    for pattern in patterns.split():
        folders += sorted((RESULTS / "runs").glob(pattern))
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


def _on_named_benchmarks() -> list[Path]:
    folders = sorted((RESULTS / "runs").iterdir())
    return [folder for folder in folders if RunRecord.read(folder).data.name in benchmark_names()]


def packed_runs() -> dict[Path, bytes]:
    """By file, what the package ships: the runs on named benchmarks that change no setting.

    To keep the wheel small, only each method's first seed has its rankings.
    """
    contents = {}
    for folder in _on_named_benchmarks():
        record = RunRecord.read(folder)
        if record.changed.keys() <= {"seed"}:
            is_main_row = record.ablation is None or (record.method, record.ablation) in _BASELINE_ABLATIONS
            content = published.packed(folder, with_rankings=is_main_row and record.settings["seed"] == 0)
            contents[published.FOLDER / f"{folder.name}{published.SUFFIX}"] = content
    return contents


def _drop_hit_scores(folder: Path) -> None:
    """They are four fifths of a record. Only drift needs them, and that is stored under each recorded metric."""
    rankings = read_table(folder, "rankings")
    if not any(NO_SCORE in scores for scores in rankings["scores"]):
        rankings["scores"] = [np.full(len(scores), NO_SCORE) for scores in rankings["scores"]]
        write_table(folder, "rankings", rankings)


def main() -> None:
    for folder in _on_named_benchmarks():
        _drop_hit_scores(folder)
    empty_folder(published.FOLDER)
    for file, content in packed_runs().items():
        file.write_bytes(bz2.compress(content))
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    for page, text in pages_as_generated(pages, pictures=True).items():
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
