"""What the catalog stores under a name, and the rules that choose the name."""

import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from harness.data.benchmarks.built_in import BuiltInBenchmark, find_reserved
from harness.data.benchmarks.named import NamedBenchmark
from harness.data.readers.scan import holds_pages
from harness.data.readers.source import ReadOptions, Source
from harness.data.store import FORMAT_VERSION, Judgments, Manifest, Tally


class Sample(BaseModel):
    """How a smaller benchmark was drawn from the data named `of`."""

    of: str
    max_pages: int
    seed: int

    def signature(self, whole_digest: str) -> str:
        return f"{self.max_pages} pages of {whole_digest}, seed {self.seed}"


class SourceTallies(BaseModel):
    """The part of a manifest that tells of the source. Sources that differ only in this share one store."""

    dropped: list[Tally]
    noted: list[Tally]
    before_sampling: list[Tally]

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(dropped=manifest.dropped, noted=manifest.noted, before_sampling=manifest.before_sampling)

    def applied_to(self, manifest: Manifest) -> Manifest:
        return manifest.model_copy(update=dict(self))


class CatalogEntry(BaseModel):
    """A name for a store. `source` is None for built-in or sampled data. `signature` changes when the source does.

    `judgments` is None if the first release prepared it. `benchmark` names the `NamedBenchmark` that it was built from.
    `subfolders` are the source's, whose names the signature lacks. Without `tallies`, those of the store hold.
    """

    format_version: int = FORMAT_VERSION
    name: str
    digest: str = ""
    source: Path | None = None
    options: ReadOptions = ReadOptions()
    sample: Sample | None = None
    signature: str
    judgments: Judgments | None = None
    benchmark: str | None = None
    subfolders: list[str] = []
    tallies: SourceTallies | None = None

    def serves_for(self, wanted: "CatalogEntry") -> bool:
        """Whether preparing `wanted` would give nothing new. Only qrels have grades that an old store may lack."""
        lacks_grades = wanted.judgments == "qrels" and self.judgments is None
        has_same_files = self.signature == wanted.signature and self.subfolders == wanted.subfolders
        return has_same_files and not lacks_grades


def entry_for(name: str, path: Path, source: Source) -> CatalogEntry:
    return CatalogEntry(
        name=name,
        source=path,
        options=source.options,
        signature=source.signature(),
        judgments=source.judgments,
        subfolders=source.subfolders(),
    )


def lineage(name: str, entries: dict[str, CatalogEntry]) -> list[str]:
    """The name, then that of the data of which it is a sample, and so on, as far as they have entries."""
    names = []
    while name in entries and name not in names:
        names.append(name)
        sample = entries[name].sample
        if sample:
            name = sample.of
    return names


def name_for_path(source: Path, entries: dict[str, CatalogEntry]) -> str:
    """The name that this path already has, or else a free one that is made from its last part."""
    for name, entry in entries.items():
        if entry.source == source:
            return name
    stem = source.name.partition(".")[0] if source.is_file() else source.name
    stem = re.sub(r"[^\w.-]+", "-", stem).strip(".-") or "data"
    if find_reserved(stem):
        stem = f"{stem}-folder"
    name = stem
    number = 1
    while name in entries:
        number += 1
        name = f"{stem}-{number}"
    return name


def name_for_built_in(benchmark: BuiltInBenchmark, entries: dict[str, CatalogEntry]) -> str:
    """Its own name, unless the user's data has that."""
    name = benchmark.name
    if not isinstance(benchmark, NamedBenchmark):
        return name
    while is_users_own(name, benchmark.name, entries, ReadOptions()):
        name += "-benchmark"
    return name


def is_users_own(name: str, benchmark_name: str, entries: dict[str, CatalogEntry], options: ReadOptions) -> bool:
    """Whether `name` stands for prepared data other than that benchmark, or else for pages in the current folder."""
    if name in entries:
        return entries[name].benchmark != benchmark_name
    path = Path(name).resolve()
    return holds_pages(path, options) or (path.exists() and any(entry.source == path for entry in entries.values()))


def remembered_options(entry: CatalogEntry | None, path: Path) -> ReadOptions:
    """The options with which `path` was last read under this entry, or else the defaults."""
    if entry and entry.source == path:
        return entry.options
    return ReadOptions()
