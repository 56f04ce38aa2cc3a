"""Parsing pages into columns, a batch at a time, on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from harness._support.arrays import Ragged, offsets_of
from harness._support.lines import Advance, parse_at
from harness._support.machine import init_worker, usable_cores
from harness.data.prepare.content_hashes import page_bytes, page_hash
from harness.data.prepare.lookup import hash_names
from harness.data.readers.kilt_records import title_key
from harness.data.readers.records import PageRecord
from harness.data.readers.source import PageFile
from harness.data.store import pack_paragraphs

LINK = np.dtype([("paragraph", "<i4"), ("start", "<i4"), ("end", "<i4"), ("id", "<u8"), ("title", "<u8")])
"""A link as it is kept until all pages are known, with the hashes of its target's id and title."""

COLUMNS = ("ids", "titles", "texts", "links")

_PAGES_AT_ONCE = 1024
_CHARACTERS_AT_ONCE = 2**22
_BATCHES_BEFORE_WORKERS = 4  # starting them takes a second, which small data should not pay
_MAX_WORKERS = 8  # the one process that reads and writes keeps no more busy

Items = list[tuple[int, Any]]
"""Unparsed pages, each with its line number."""


@dataclass(frozen=True)
class PageBatch:
    """Parsed pages, ready to be appended to the store. `columns` is in the order of `COLUMNS`.

    `removals` has the places in the batch of the records that remove their page, `without_text` those of the other
    records that have no text, and `without_title_paragraph` those of the pages whose spans do not count the title.
    """

    lines: np.ndarray
    columns: list[Ragged]
    content_hashes: np.ndarray
    id_hashes: np.ndarray
    title_hashes: np.ndarray
    arrivals: list[str]
    text_bytes: int
    removals: list[int] = field(default_factory=list)
    without_text: list[int] = field(default_factory=list)
    without_title_paragraph: list[int] = field(default_factory=list)


def page_batches(file: PageFile, advance: Advance) -> Iterator[PageBatch]:
    """The file's pages in their order. Only a few batches are parsed ahead, so that memory stays flat."""
    unparsed = _unparsed_batches(file.read(advance))
    workers = min(usable_cores(), _MAX_WORKERS)
    for number, items in enumerate(unparsed, 1):
        yield _parse_batch(file.path, file.parse, items)
        if number == _BATCHES_BEFORE_WORKERS and workers > 1:
            yield from _parse_in_workers(file, unparsed, workers)
            return


def _unparsed_batches(items: Iterable[tuple[int, Any]]) -> Iterator[Items]:
    batch: Items = []
    characters = 0
    for line, item in items:
        batch.append((line, item))
        if isinstance(item, str):
            characters += len(item)
        if len(batch) == _PAGES_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield batch
            batch = []
            characters = 0
    if batch:
        yield batch


def _parse_in_workers(file: PageFile, unparsed: Iterator[Items], workers: int) -> Iterator[PageBatch]:
    import loky  # unlike multiprocessing, it neither forks threads nor runs the user's script again

    with loky.ProcessPoolExecutor(workers, initializer=init_worker, initargs=(os.getpid(),)) as pool:
        futures: deque[Future[PageBatch]] = deque()
        for items in unparsed:
            futures.append(pool.submit(_parse_batch, file.path, file.parse, items))
            if len(futures) > 2 * workers:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()


def _parse_batch(path: Path, parse: Callable[[Any], PageRecord], items: Items) -> PageBatch:
    pages = [parse_at(path, line, parse, item) for line, item in items]
    contents = [page_bytes(page) for page in pages]
    return PageBatch(
        lines=np.array([line for line, _ in items]),
        columns=[
            Ragged.of_bytes([page.id.encode() for page in pages]),
            Ragged.of_bytes([page.title.encode() for page in pages]),
            Ragged.of_bytes([pack_paragraphs(page.paragraphs) for page in pages]),
            _link_column(pages),
        ],
        content_hashes=np.fromiter(map(page_hash, pages, contents), "<u8"),
        id_hashes=hash_names(page.id for page in pages),
        title_hashes=hash_names(title_key(page.title) for page in pages),
        arrivals=[page.arrival for page in pages],
        text_bytes=sum(map(len, contents)),
        removals=[place for place, page in enumerate(pages) if page.removes],
        without_text=[place for place, page in enumerate(pages) if _lacks_text(page)],
        without_title_paragraph=[place for place, page in enumerate(pages) if not page.spans_count_title],
    )


def _lacks_text(page: PageRecord) -> bool:
    return not page.removes and not any(paragraph.strip() for paragraph in page.paragraphs)


def _link_column(pages: list[PageRecord]) -> Ragged:
    links = list(chain.from_iterable(page.links for page in pages))
    table = np.empty(len(links), LINK)
    if links:
        paragraphs, starts, ends, target_ids, target_titles = zip(*links, strict=True)
        table["paragraph"] = paragraphs
        table["start"] = starts
        table["end"] = ends
        table["id"] = hash_names(target_ids)
        table["title"] = hash_names(target_titles)
    links_per_page = np.array([len(page.links) for page in pages])
    return Ragged(table, offsets_of(links_per_page))
