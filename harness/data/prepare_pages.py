"""Streams a knowledge source into the store, then resolves its links."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from harness.arrays import Ragged, RaggedWriter, offsets_of
from harness.data.kilt_records import PageRecord, parse_page, title_key
from harness.data.lines import read_records
from harness.data.lookup import AMBIGUOUS, MISSING, RowLookup, hash_names
from harness.data.store import ANCHOR, pack_paragraphs
from harness.errors import FileError
from harness.streams import chunks

_LINK = np.dtype([("paragraph", "<i4"), ("start", "<i4"), ("end", "<i4"), ("id", "<u8"), ("title", "<u8")])
_NO_ID = hash_names([""])[0]
_PAGES_AT_ONCE = 512


@dataclass(frozen=True)
class WrittenPages:
    count: int
    text_bytes: int
    by_id: RowLookup
    repeated_titles: int
    anchors: int
    dropped_anchors: Counter[str]


def write_pages(source: Path, folder: Path, advance: Callable[[float], None]) -> WrittenPages:
    keys, text_bytes = [], 0
    with ExitStack() as stack:
        names = ("ids", "titles", "texts", "links")
        writers = [stack.enter_context(RaggedWriter(folder / name)) for name in names]
        hashes = stack.enter_context((folder / "page_hashes.values").open("wb"))
        for chunk in chunks(read_records(source, parse_page, advance), _PAGES_AT_ONCE):
            pages = [page for _, page in chunk]
            for writer, column in zip(writers, _columns(pages), strict=True):
                writer.append(column)
            hashes.write(np.array([_content_hash(page) for page in pages], "<u8").data)
            text_bytes += sum(len(part) for page in pages for part in page.paragraphs)
            lines = np.array([line for line, _ in chunk])
            ids, titles = (page.id for page in pages), (title_key(page.title) for page in pages)
            keys.append((lines, hash_names(ids), hash_names(titles)))
    if not keys:
        raise FileError(source, None, "there is no page in the file. Download or copy it again.")
    lines, id_hashes, title_hashes = map(np.concatenate, zip(*keys, strict=True))
    by_id, by_title = RowLookup(id_hashes), RowLookup(title_hashes)
    if by_id.repeats:
        repeated = id_hashes[np.argmax(by_id.find(id_hashes) == AMBIGUOUS)]
        first, second = np.flatnonzero(id_hashes == repeated)[:2]
        page_id = Ragged.open(folder / "ids", np.uint8).text(first)
        problem = f"page id {page_id!r} was already used on line {lines[first]}. Give each page its own id."
        raise FileError(source, int(lines[second]), problem)
    anchors, dropped = _resolve_links(folder, by_id, by_title)
    return WrittenPages(len(lines), text_bytes, by_id, by_title.repeats, anchors, dropped)


def _content_hash(page: PageRecord) -> int:
    return xxh3_64_intdigest("\0".join([page.id, page.title, *page.paragraphs]).encode())


def _columns(pages: list[PageRecord]) -> list[Ragged]:
    links = [link for page in pages for link in page.links]
    table = np.empty(len(links), _LINK)
    if links:
        table["paragraph"], table["start"], table["end"], ids, titles = zip(*links, strict=True)
        table["id"], table["title"] = hash_names(ids), hash_names(titles)
    return [
        Ragged.of_bytes([page.id.encode() for page in pages]),
        Ragged.of_bytes([page.title.encode() for page in pages]),
        Ragged.of_bytes([pack_paragraphs(page.paragraphs) for page in pages]),
        Ragged(table, offsets_of(np.array([len(page.links) for page in pages]))),
    ]


def _resolve_links(folder: Path, by_id: RowLookup, by_title: RowLookup) -> tuple[int, Counter[str]]:
    """Turn links into anchors. Most of KILT's links carry no id, and are found by the title in their href."""
    lengths = Ragged.open(folder / "links", _LINK).lengths
    total, dropped = 0, Counter[str]()
    with RaggedWriter(folder / "anchors") as writer, (folder / "links.values").open("rb") as file:
        for first in range(0, len(lengths), 16 * _PAGES_AT_ONCE):
            counts = lengths[first : first + 16 * _PAGES_AT_ONCE]
            links = np.fromfile(file, _LINK, counts.sum())
            sources = np.repeat(np.arange(len(counts)), counts)
            targets = np.where(links["id"] == _NO_ID, by_title.find(links["title"]), by_id.find(links["id"]))
            kept = np.ones(len(links), bool)
            for reason, faulty in {
                "its position is not in the page's text": links["paragraph"] < 0,
                "its target is not in the corpus": targets == MISSING,
                "several pages have its target's title": targets == AMBIGUOUS,
                "it links to its own page": targets == sources + first,
            }.items():
                dropped[reason] += int((kept & faulty).sum())
                kept &= ~faulty
            anchors = np.empty(kept.sum(), ANCHOR)
            anchors[["paragraph", "start", "end"]] = links[["paragraph", "start", "end"]][kept]
            anchors["target"] = targets[kept]
            writer.append(Ragged(anchors, offsets_of(np.bincount(sources[kept], minlength=len(counts)))))
            total += len(anchors)
    for path in folder.glob("links.*"):
        path.unlink()
    return total, +dropped
