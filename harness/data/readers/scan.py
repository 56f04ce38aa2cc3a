"""Picks the reader for a path, by the names of its files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.data.readers.folder import matching
from harness.data.readers.kilt import KILT_PAGES, SESSION_PAGES, is_marked_synthetic, scan_kilt, scan_kilt_sessions
from harness.data.readers.reqa import scan_reqa
from harness.data.readers.source import ReadOptions, Source
from harness.data.readers.table_files import has_documents
from harness.data.readers.table_folder import scan_tables
from harness.errors import UserError

_Reader = Callable[[Path], Source]

_LAYOUTS: dict[str, _Reader] = {SESSION_PAGES: scan_kilt_sessions, KILT_PAGES: scan_kilt}
"""The readers of folders with a fixed layout, by a pattern of the file name that shows it. The first match wins."""


def scan(path: Path, options: ReadOptions) -> Source:
    """The benchmark at `path`, as a source. Next to nothing is read yet."""
    names_documents = "documents" in options.files
    reader = None if names_documents else _fixed_layout_reader(path)
    if reader:
        _refuse_table_options(path, options)
        source = reader(path)
    elif names_documents or _has_document_table(path, options):
        source = scan_tables(path, options)
    else:
        raise UserError(
            f"{path} has no pages. Add knowledgesource.jsonl in KILT's format, or a table named corpus or documents "
            "(.jsonl, .csv, .tsv or .parquet, or a folder of them), or name one: harness data prepare --documents FILE."
        )
    depth = max(options.depth or source.depth, options.cutoff or 0)
    metric = options.metric or source.metric
    return replace(source, options=options, metric=metric, depth=depth, synthetic=is_marked_synthetic(path))


def holds_pages(path: Path, options: ReadOptions) -> bool:
    """Whether some reader finds pages at `path`."""
    return _fixed_layout_reader(path) is not None or _has_document_table(path, options)


def _fixed_layout_reader(path: Path) -> _Reader | None:
    if path.is_file():
        return scan_reqa
    for pattern, reader in _LAYOUTS.items():
        if matching(path, pattern):
            return reader
    return None


def _has_document_table(path: Path, options: ReadOptions) -> bool:
    if "documents" in options.files:
        return (path / options.files["documents"]).exists()
    return has_documents(path)


def _refuse_table_options(path: Path, options: ReadOptions) -> None:
    given = options.for_tables()
    if given:
        problem = f"{path} is no folder of plain tables, so the option for its {given[0]} has no use"
        raise UserError(f"{problem}. Leave it out.")
