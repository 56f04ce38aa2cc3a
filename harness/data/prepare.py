"""Turns a folder in KILT's layout into a store."""

from collections import Counter
from pathlib import Path

from harness.data.kilt_folder import KiltFolder
from harness.data.prepare_pages import write_pages
from harness.data.prepare_queries import write_queries
from harness.data.store import MANIFEST, Manifest, Tally
from harness.hashing import digest, file_digest
from harness.reporter import Reporter
from harness.storage import write_json

# These cover all content, and unlike the compressed text they do not vary with a library's version.
_IDENTIFYING_FILES = ("page_hashes.values", "anchors.values", "anchors.offsets", "query_hashes.values")


def prepare(source: KiltFolder, folder: Path, reporter: Reporter) -> Manifest:
    """Write the store into the empty `folder`."""
    total_bytes = sum(file.stat().st_size for file in source.files)
    with reporter.progress(f"Preparing {source.path.name}", total_bytes) as advance:
        pages = write_pages(source.pages, folder, advance)
        queries = write_queries(source.queries, pages.by_id, folder, advance)

    page_file = source.pages.name
    anchors = Counter({(page_file, reason): count for reason, count in pages.dropped_anchors.items()})
    unused = Counter((name, "its name has no place in KILT's layout") for name in source.unused)
    titles = Counter({(page_file, "an earlier page has the same title"): pages.repeated_titles})
    splits = [(file.dataset, file.split, queries.kept[file]) for file in source.queries]
    content = [file_digest(folder / name) for name in _IDENTIFYING_FILES]
    manifest = Manifest(
        digest=digest(content, splits, source.tasks, source.synthetic),
        synthetic=source.synthetic,
        tasks=source.tasks,
        pages=pages.count,
        text_bytes=pages.text_bytes,
        anchors=pages.anchors,
        dropped=_tallies("file", unused) + _tallies("anchor", anchors) + _tallies("query", queries.dropped),
        noted=_tallies("page", titles) + _tallies("query", queries.noted),
        file_sizes={path.name: path.stat().st_size for path in sorted(folder.iterdir())},
    )
    write_json(folder / MANIFEST, manifest.model_dump(mode="json"))
    return manifest


def _tallies(unit: str, counts: Counter[tuple[str, str]]) -> list[Tally]:
    return [Tally(file=file, unit=unit, reason=reason, count=n) for (file, reason), n in counts.items() if n]
