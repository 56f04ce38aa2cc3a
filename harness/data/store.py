"""The prepared store: a benchmark's pages and queries, memory-mapped. A page's row is its place in the source.

Where the corpus changes, each version and each removal has a row, and links and gold hold the page's first one.
"""

import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError
from xxhash import xxh3_64

from harness._support.arrays import Ragged, map_array, offsets_of
from harness._support.hashing import digest
from harness._support.storage import read_versioned, write_json
from harness.documents import Judgments, Task
from harness.errors import FileError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
ARRIVALS = "arrivals.values"
VERSIONS = "versions.values"

Arrival = Literal["random", "sessions", "dates"]
"""What the files say of when pages arrive: nothing, each page's session, or its date."""


ANCHOR = np.dtype([("paragraph", "<i4"), ("start", "<i4"), ("end", "<i4"), ("target", "<i4")])
VERSION = np.dtype([("first_row", "<i4"), ("removes", "?")])
_CITATION = pa.struct([("row", pa.int32()), ("bleu_score", pa.float64()), ("span", pa.list_(pa.int32()))])
_GRADE = pa.struct([("page_id", pa.string()), ("grade", pa.int64()), ("time", pa.int32())])
QUERY_SCHEMA = pa.schema(
    [
        ("dataset", pa.string()),
        ("split", pa.string()),
        ("id", pa.string()),
        ("text", pa.string()),
        ("evidence", pa.list_(pa.list_(_CITATION))),
        ("answers", pa.list_(pa.string())),
        ("paraphrases", pa.list_(pa.string())),
        ("session", pa.int32()),  # like a judgment's time, a rank on the scale of `Store.arrivals`
        # The stores of the first release lack these two.
        ("grades", pa.list_(_GRADE)),
        ("excluded_rows", pa.list_(pa.int32())),
    ]
)
_ZSTD = pa.Codec("zstd", compression_level=1)
_LENGTH_BYTES = 4
_VERIFIED = "verified"
_SECONDS_A_DAY = 86_400
_CLOCK_TICK_SECONDS = 2  # of the coarsest file systems: a second write within it would leave a file's times the same
_REMEDY = "Prepare the data again with --force."


def pack_paragraphs(paragraphs: list[str]) -> bytes:
    """A page's text as it is stored: its length, and then the compressed text. Each page can thus be read alone."""
    plain = orjson.dumps(paragraphs)
    return len(plain).to_bytes(_LENGTH_BYTES, "little") + _ZSTD.compress(plain, asbytes=True)


def unpack_paragraphs(packed: bytes) -> list[str]:
    length = int.from_bytes(packed[:_LENGTH_BYTES], "little")
    plain = _ZSTD.decompress(packed[_LENGTH_BYTES:], length, asbytes=True)
    return orjson.loads(plain)


def stored_grades(stored: dict[str, Any]) -> dict[str, int] | None:
    """The grades of one of `Store.query_rows` by page id, if it has any."""
    judgments = stored.get("grades")
    if judgments is None:
        return None
    return {judgment["page_id"]: judgment["grade"] for judgment in judgments}


def rows_of_changed_pages(first_rows: np.ndarray, removes: np.ndarray, arrivals: np.ndarray) -> list[list[int]]:
    """The rows of each page that has several or a removal, in the order of time."""
    rows = np.flatnonzero((np.bincount(first_rows)[first_rows] > 1) | removes)
    rows = rows[np.lexsort((arrivals[rows], first_rows[rows]))]
    page_starts = np.flatnonzero(np.diff(first_rows[rows])) + 1
    return [of_page.tolist() for of_page in np.split(rows, page_starts)]


class Tally(BaseModel):
    """How many pages, anchors or queries (the `unit`) of one file were dropped or noted for one reason.

    `split` tells train queries from test queries, where it is known.
    """

    file: str
    unit: str
    reason: str
    count: int
    split: Literal["train", "test"] | None = None


class Manifest(BaseModel):
    """The description of a store.

    `digest` identifies its content. `dropped` lists what the source has and the store does not; `noted`, what is
    stored but deserves a look. `settings` are the protocol's defaults on this data. `files` holds each stored file's
    size and checksum.

    `judgments` is None for a store of the first release, which kept no grades. `draw_names` gives the name under which
    a data set's queries are split, where that is not its own. `before_sampling` holds the tallies of the data that a
    sample was drawn from.
    """

    format_version: int = FORMAT_VERSION
    digest: str
    synthetic: bool
    tasks: dict[str, Task]
    metric: str = "Rprec"
    depth: int = 10
    arrival: Arrival = "random"
    settings: dict[str, Any] = {}
    pages: int
    text_bytes: int
    anchors: int
    dropped: list[Tally]
    noted: list[Tally]
    files: dict[str, tuple[int, str]]
    judgments: Judgments | None = None
    draw_names: dict[str, str] = {}
    before_sampling: list[Tally] = []

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The manifest of the store in `folder`."""
        try:
            return cls.model_validate(read_versioned(folder / MANIFEST, FORMAT_VERSION))
        except ValidationError as error:
            raise FileError(folder / MANIFEST, None, f"damaged. {_REMEDY}") from error

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, self.model_dump(mode="json"))

    @property
    def links(self) -> int:
        """How many links the source has, whether or not they became anchors."""
        dropped_links = sum(tally.count for tally in self.dropped if tally.unit == "anchor")
        return self.anchors + dropped_links


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


def file_checks(folder: Path) -> dict[str, tuple[int, str]]:
    """The size and checksum of each file in `folder`, by name."""
    return {path.name: (path.stat().st_size, _checksum(path)) for path in sorted(folder.iterdir())}


@dataclass(frozen=True)
class Store:
    """A prepared benchmark on disk. The columns of pages are indexed by row."""

    folder: Path
    manifest: Manifest
    ids: Ragged
    titles: Ragged
    texts: Ragged
    anchors: Ragged
    page_hashes: np.ndarray

    @classmethod
    def open(cls, folder: Path) -> "Store":
        """Map the store in `folder`, after checking that each file has its size."""
        manifest = Manifest.read(folder)
        for name, (size, _) in manifest.files.items():
            file = folder / name
            if not file.is_file() or file.stat().st_size != size:
                raise FileError(file, None, f"missing or cut short. {_REMEDY}")
        return cls(
            folder,
            manifest,
            ids=Ragged.open(folder / "ids", np.uint8),
            titles=Ragged.open(folder / "titles", np.uint8),
            texts=Ragged.open(folder / "texts", np.uint8),
            anchors=Ragged.open(folder / "anchors", ANCHOR),
            page_hashes=map_array(folder / "page_hashes.values", "<u8"),
        )

    def verified(self) -> Self:
        """This store, after checking every checksum, which reads every byte.

        The check holds until a file is written to or replaced, and at most for the day, since a disk can also decay.
        """
        now = time.time()
        statuses = [(self.folder / name).stat() for name in self.manifest.files]
        versions = [(status.st_ino, status.st_mtime_ns, status.st_ctime_ns) for status in statuses]
        stamp = digest(self.manifest.files, versions, now // _SECONDS_A_DAY).encode()
        stamp_file = self.folder / _VERIFIED
        if stamp_file.exists() and stamp_file.read_bytes() == stamp:
            return self
        for name, (_, checksum) in self.manifest.files.items():
            if _checksum(self.folder / name) != checksum:
                raise FileError(self.folder / name, None, f"damaged. {_REMEDY}")
        if all(status.st_ctime < now - _CLOCK_TICK_SECONDS for status in statuses):
            with suppress(OSError):  # a store that is read-only is checked every time
                stamp_file.write_bytes(stamp)
        return self

    @cached_property
    def arrivals(self) -> np.ndarray:
        """For each page, the rank of its session or date. Stored only if `manifest.arrival` is not random."""
        return map_array(self.folder / ARRIVALS, "<i4")

    @property
    def has_versions(self) -> bool:
        """Whether any id has several rows."""
        return VERSIONS in self.manifest.files

    @cached_property
    def first_rows(self) -> np.ndarray:
        """For each row, the earliest one with the same id."""
        return map_array(self.folder / VERSIONS, VERSION)["first_row"] if self.has_versions else np.arange(len(self))

    @cached_property
    def removes(self) -> np.ndarray:
        """For each row, whether it is a removal."""
        return map_array(self.folder / VERSIONS, VERSION)["removes"] if self.has_versions else np.zeros(len(self), bool)

    def version_rows(self) -> list[list[int]]:
        """The rows of each page that has several, in the order of time."""
        return rows_of_changed_pages(self.first_rows, self.removes, self.arrivals) if self.has_versions else []

    def rows_by_id(self, ids: pa.ChunkedArray) -> dict[str, int]:
        """The first row of each of these ids that a page has."""
        # The mapped ids have Arrow's own layout, so millions of them are searched without a copy.
        offsets = pa.py_buffer(self.ids.offsets)
        page_ids = pa.LargeStringArray.from_buffers(len(self), offsets, pa.py_buffer(self.ids.values))
        rows = pc.indices_nonzero(pc.is_in(page_ids, value_set=pc.unique(ids).cast(pa.large_string())))
        return dict(zip(page_ids.take(rows).to_pylist(), self.first_rows[rows.to_numpy()].tolist(), strict=True))

    def __len__(self) -> int:
        return self.manifest.pages

    def paragraphs(self, row: int) -> list[str]:
        return unpack_paragraphs(self.texts[row].tobytes())

    @cached_property
    def queries(self) -> pa.Table:
        """Every query, in `QUERY_SCHEMA`."""
        mapped = pa.memory_map(str(self.folder / "queries.arrow"))
        return pa.ipc.open_file(mapped).read_all()

    def query_rows(self, indices: np.ndarray) -> Iterator[dict[str, Any]]:
        """The queries at `indices`, in that order, a few thousand in memory at a time."""
        if len(indices) == 0:
            return
        # Batch by batch, since `Table.take` would first copy the whole mapped table into one piece.
        batches = self.queries.to_batches()
        batch_starts = offsets_of(np.array([len(batch) for batch in batches]))
        batch_numbers = np.searchsorted(batch_starts, indices, side="right") - 1
        batch_changes = np.flatnonzero(np.diff(batch_numbers)) + 1
        for positions in np.split(np.arange(len(indices)), batch_changes):
            number = batch_numbers[positions[0]]
            yield from batches[number].take(indices[positions] - batch_starts[number]).to_pylist()

    @cached_property
    def has_timed_judgments(self) -> bool:
        if "grades" not in self.queries.column_names:
            return False
        times = pc.struct_field(pc.list_flatten(self.queries["grades"]), "time")
        return times.null_count < len(times)

    @cached_property
    def gold_rows(self) -> Ragged:
        """For each query, the rows of its gold pages. One from a table of judgments may have none in the corpus."""
        return Ragged.open(self.folder / "gold_rows")

    @cached_property
    def query_hashes(self) -> np.ndarray:
        """For each query, a hash of all that its record says, but for its grades and excluded pages."""
        return map_array(self.folder / "query_hashes.values", "<u8")
