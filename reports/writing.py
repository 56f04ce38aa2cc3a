"""A report as files: a folder for each comparison, and one document of each format around them."""

import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from harness._support.storage import replacing
from harness.errors import UserError, require_known
from reports.drawing import Picture
from reports.formats import bibtex, csv, html, latex, macros, markdown
from reports.report import Report
from reports.table import Table

Files = Iterator[tuple[str, str | bytes]]
"""Each file's path within the report's folder, and its content."""

_INDEX = ".harness-report.json"  # lists the files that the last report in a folder wrote
_BIBLIOGRAPHY = "references.bib"
_MACROS = "macros.tex"
_SECOND_NAME = "harness-{}"  # of those two, in a folder where the user keeps a file of that name
_OWN_TABLES = "tables"
_OWN_FIGURES = "figures"


class _Part(NamedTuple):
    """The tables and figures under one heading: the author's own, or a chapter's."""

    title: str
    notes: list[str]
    tables: list[Table]
    pictures: list[Picture]
    table_folder: str
    figure_folder: str
    label_prefix: str = ""


def _latex_paragraphs(notes: list[str]) -> list[str]:
    return [latex.escape(note) + r"\par" for note in notes]


def _parts(report: Report) -> Iterator[_Part]:
    if report.own_tables or report.own_pictures:
        yield _Part("Your tables and figures", [], report.own_tables, report.own_pictures, _OWN_TABLES, _OWN_FIGURES)
    for chapter in report.chapters:
        slug = chapter.comparison.slug
        yield _Part(chapter.comparison.title, chapter.notes, chapter.tables, chapter.pictures, slug, slug, f"{slug}:")


def _latex_files(report: Report) -> Files:
    body = _latex_paragraphs(report.notes)
    for part in _parts(report):
        body.append(rf"\section*{{{latex.escape(part.title)}}}")
        body += _latex_paragraphs(part.notes)
        for table in part.tables:
            yield f"{part.table_folder}/{table.name}.tex", latex.render(table, part.label_prefix + table.name)
            body.append(rf"\input{{{part.table_folder}/{table.name}}}")
        for picture in part.pictures:
            float_source = latex.figure_file(picture, part.label_prefix + picture.name)
            yield f"{part.figure_folder}/{picture.name}.tex", float_source
            body.append(rf"\input{{{part.figure_folder}/{picture.name}.tex}}")
        body.append(r"\clearpage")
    yield "report.tex", latex.document(body)
    yield _MACROS, macros.render(report)
    bibliography = bibtex.render(report)
    if bibliography:
        yield _BIBLIOGRAPHY, bibliography


def _markdown_files(report: Report) -> Files:
    paragraphs = ["# Report", *map(markdown.escape, report.notes)]
    for part in _parts(report):
        paragraphs.append(f"## {markdown.escape(part.title)}")
        paragraphs += map(markdown.escape, part.notes)
        for table in part.tables:
            text = markdown.render(table).rstrip()
            yield f"{part.table_folder}/{table.name}.md", text + "\n"
            paragraphs.append(text)
        for picture in part.pictures:
            paragraphs += [f"![]({part.figure_folder}/{picture.name}.png)", markdown.escape(picture.caption)]
    yield "report.md", "\n\n".join(paragraphs) + "\n"


def _csv_files(report: Report) -> Files:
    for part in _parts(report):
        for table in part.tables:
            yield f"{part.table_folder}/{table.name}.csv", csv.render(table)
        notes = [*report.notes, *part.notes, *dict.fromkeys(note for table in part.tables for note in table.notes)]
        if notes and part.tables:
            yield f"{part.table_folder}/notes.csv", csv.render_notes(notes)


def _html_files(report: Report) -> Files:
    yield "report.html", html.render(report)


def _picture_files(report: Report) -> Files:
    for part in _parts(report):
        for picture in part.pictures:
            yield f"{part.figure_folder}/{picture.name}.pdf", picture.render("pdf")
            yield f"{part.figure_folder}/{picture.name}.png", picture.render("png")


FORMATS: dict[str, Callable[[Report], Files]] = {
    "latex": _latex_files,
    "markdown": _markdown_files,
    "csv": _csv_files,
    "html": _html_files,
}


def check_formats(formats: Collection[str]) -> None:
    require_known("format", formats, FORMATS)


def write_report(report: Report, folder: Path, formats: Collection[str] = tuple(FORMATS)) -> list[Path]:
    """Write a report's figures, and its tables in each of the formats.

    Files of an earlier report that this one lacks are removed, or a paper would go on including them.

    Args:
        report: What `build_report` gave.
        folder: Where to write. It is made if need be.
        formats: Any of latex, markdown, csv and html. With latex come references.bib and macros.tex, whose names
            begin with `harness-` if the user has files of those names there.

    Returns:
        The files that were written.
    """
    check_formats(formats)
    files = dict(_picture_files(report))
    for format_name in formats:
        files.update(FORMATS[format_name](report))

    index = folder / _INDEX
    written_before = set(json.loads(index.read_text())) if index.exists() else set()
    users_files = [name for name in files if (folder / name).exists() and name not in written_before]
    for name in users_files:
        if name in (_BIBLIOGRAPHY, _MACROS):
            files[_SECOND_NAME.format(name)] = files.pop(name)
        else:
            raise UserError(
                f"{folder / name} was not written by a report, and would be lost. Move it, or choose another folder "
                "with --out. A table or figure of a report file may also be given another name."
            )

    _write_file(index, json.dumps(sorted({*files, *written_before})))  # a report that is cut off can be repeated
    for name, content in files.items():
        _write_file(folder / name, content)
    _write_file(index, json.dumps(sorted(files)))
    _remove_files(folder, written_before - files.keys())
    return [folder / name for name in files]


def _write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def _remove_files(folder: Path, names: Collection[str]) -> None:
    # Going by the folder's listing, a name in a damaged index cannot lead outside it.
    for path in [*folder.glob("*"), *folder.glob("*/*")]:
        if path.relative_to(folder).as_posix() in names:
            path.unlink()
