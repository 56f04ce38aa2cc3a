"""The workspace's prepared data, by name: what `--data NAME|PATH` refers to."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from pydantic import ValidationError

from harness._support.reporter import Reporter
from harness._support.storage import empty_folder, publish, read_versioned, write_json
from harness.data.benchmarks.built_in import (
    BUILT_IN,
    BuiltInBenchmark,
    benchmark_names,
    find_built_in,
    find_named,
    find_reserved,
)
from harness.data.benchmarks.named import NamedBenchmark
from harness.data.catalog_entry import (
    CatalogEntry,
    Sample,
    SourceTallies,
    entry_for,
    is_users_own,
    lineage,
    name_for_built_in,
    name_for_path,
    remembered_options,
)
from harness.data.prepare.build import prepare
from harness.data.prepare.subset import subset_of
from harness.data.readers.scan import holds_pages, scan
from harness.data.readers.source import ReadOptions, Source
from harness.data.store import FORMAT_VERSION, MANIFEST, Manifest, Store
from harness.errors import FileError, NewerFormatError, UserError, unknown
from harness.workspace import Workspace

_NAME = r"\w[\w.-]*"
_PINNED = re.compile(rf"(?P<name>{_NAME}|irds:[\w./-]+)@(?P<digest>[0-9a-f]{{16,64}})")
BENCHMARK_PREFIX = "benchmark:"  # asks for a named benchmark even if the user's own data has its name


@dataclass(frozen=True)
class Data:
    """A store, with the name under which it was opened."""

    name: str
    store: Store

    @property
    def title(self) -> str:
        return data_title(self.name, self.store.manifest.synthetic)


def data_title(name: str, synthetic: bool) -> str:
    """The data's name as a person reads it. Generated data always says that it is."""
    return f"{name} (synthetic)" if synthetic else name


class Catalog:
    """Opens data by name or path, and prepares it when needed.

    Stores are kept under their content's digest, so a run still finds its data when the name is given to other data.
    """

    def __init__(self, workspace: Workspace, reporter: Reporter | None = None) -> None:
        self._workspace = workspace
        self._reporter = reporter or Reporter()
        self._names_folder = workspace.data / "names"

    def entries(self) -> dict[str, CatalogEntry]:
        """Every entry, by name."""
        entries = {}
        for file in sorted(self._names_folder.glob("*.json")):
            try:
                entries[unquote(file.stem)] = CatalogEntry.model_validate(read_versioned(file, FORMAT_VERSION))
            except NewerFormatError:
                raise
            except (FileError, ValidationError):
                self._reporter.notice(f"{file} is damaged, so that name is forgotten. Prepare its data again.")
        return entries

    def folder_of(self, digest: str) -> Path:
        return self._workspace.data / digest[:16]

    def find(self, digest: str) -> Store | None:
        """The store with this digest, if the workspace holds it."""
        folder = self.folder_of(digest)
        return Store.open(folder) if (folder / MANIFEST).exists() else None

    def by_digest(self, digest: str) -> Store:
        """The store with this digest, which the workspace must hold."""
        store = self.find(digest)
        if store is None:
            raise UserError(f"{self._workspace.root} no longer holds this data. Prepare it again.")
        return store

    def open(
        self, data: str, *, name: str | None = None, force: bool = False, options: ReadOptions | None = None
    ) -> Data:
        """Open data, preparing it if it is new or has changed.

        Args:
            data: The name of a built-in benchmark, a path, or the name of data that was prepared before. Such a name
                wins over a folder of that name, which is `./NAME`. `NAME@DIGEST` opens the data with that digest, or
                with its first 16 digits, whatever it is now called. The user's own data wins over a named benchmark,
                which is then `benchmark:NAME`.
            name: The name to keep it under. A path is otherwise named after its last part.
            force: Whether to prepare it even if it is unchanged.
            options: How to read the files. They are remembered for the next time.
        """
        self._check_name(name, data)
        pinned = _PINNED.fullmatch(data)
        if pinned:
            if name or force or options:
                raise UserError(f"{data} names data as it was prepared, which cannot change. Give its name or path.")
            return self._open_pinned(pinned["name"], pinned["digest"])

        entries = self.entries()
        entry = entries.get(data)
        path = Path(data).expanduser()
        built_in = find_reserved(data) or self.named_benchmark(data, options)
        if built_in:
            if options:
                raise _takes_no_options(data)
            if data in benchmark_names() and path.exists():
                self._reporter.notice(f"{data} is the benchmark of that name. For what lies here, write ./{data}.")
            return self._open_built_in(name or name_for_built_in(built_in, entries), built_in, force)

        self._notice_if_it_hides_a_benchmark(data)
        if data and path.exists():
            path = path.resolve()
            if entry is None:
                name = name or name_for_path(path, self.entries())
                self._notice_if_it_hides_a_benchmark(name)
                return self._open_files(name, path, options or remembered_options(entries.get(name), path), force)
            if entry.source != path:
                self._reporter.notice(f"{data} is the prepared data of that name. For what lies here, write ./{data}.")

        if entry and entry.source:
            if holds_pages(entry.source, options or entry.options):
                return self._open_files(name or data, entry.source, options or entry.options, force)
            return self._open_without_source(entry, name or data, must_prepare=force or options is not None)
        if entry is None:
            known = {*BUILT_IN, *benchmark_names(), *entries}
            raise unknown("data set", data, known, advice="Or give the path of your files.")
        if options:
            raise _takes_no_options(data)
        if entry.sample:
            return self._open_sample(entry, entry.sample, name or data, force)
        if entry.benchmark and force:
            return self.open(f"{BENCHMARK_PREFIX}{entry.benchmark}", name=name or data, force=True)
        return self._also_named(name or data, entry, self.by_digest(entry.digest).verified())

    def named_benchmark(self, data: str, options: ReadOptions | None = None) -> NamedBenchmark | None:
        """The named benchmark that `data` stands for, unless the user's own data has that name. Nothing is fetched."""
        if data.startswith(BENCHMARK_PREFIX):
            return find_named(data.removeprefix(BENCHMARK_PREFIX))
        if data not in benchmark_names() or is_users_own(data, data, self.entries(), options or ReadOptions()):
            return None
        return find_named(data)

    def has_built(self, benchmark: NamedBenchmark) -> bool:
        """Whether the workspace holds this version of the benchmark, so that opening it downloads nothing."""
        entries = self.entries()
        entry = entries.get(name_for_built_in(benchmark, entries))
        if entry is None or entry.signature != benchmark.signature:
            return False
        return self._manifest_of(entry.digest) is not None

    def benchmark_behind(self, data: Data) -> NamedBenchmark | None:
        """The named benchmark that the data is or was drawn from, unless that has a new version by now."""
        entries = self.entries()
        if data.name not in entries or entries[data.name].digest != data.store.manifest.digest:
            return None
        origin = entries[lineage(data.name, entries)[-1]]
        benchmark = find_named(origin.benchmark) if origin.benchmark else None
        return benchmark if benchmark and benchmark.signature == origin.signature else None

    def citation_of(self, digest: str) -> str:
        """The BibTeX entries of the named benchmark that this data is or was drawn from. Other data has none."""
        entries = self.entries()
        origins = [entries[lineage(name, entries)[-1]] for name, entry in entries.items() if entry.digest == digest]
        benchmarks = [find_named(origin.benchmark) for origin in origins if origin.benchmark]
        return next((benchmark.bibtex for benchmark in benchmarks if benchmark), "")

    def sample(self, sample: Sample, *, name: str | None = None, force: bool = False) -> Data:
        """Open a smaller benchmark that is drawn from other data, preparing it if needed."""
        self._check_name(name, data=None)
        whole = self.open(sample.of)
        manifest = whole.store.manifest
        seed_suffix = f"-seed{sample.seed}" if sample.seed else ""
        name = name or f"{re.sub('[:/]', '-', whole.name)}-max{sample.max_pages}{seed_suffix}"
        self._refuse_name_of_whole(name, whole.name)
        if not _PINNED.fullmatch(sample.of):
            sample = sample.model_copy(update={"of": whole.name})
        signature = sample.signature(manifest.digest)
        entry = CatalogEntry(name=name, sample=sample, signature=signature, judgments=manifest.judgments)
        return self._open_or_prepare(
            entry, lambda scratch: subset_of(whole.store, sample.max_pages, sample.seed), force, whole=manifest
        )

    def _check_name(self, name: str | None, data: str | None) -> None:
        """`name` is about to be given to `data`, or to a sample."""
        if name is None:
            return
        if not re.fullmatch(_NAME, name) or find_reserved(name):
            reserved = " or ".join(map(repr, BUILT_IN))
            raise UserError(f"Cannot name data {name!r}. Use letters, digits, '.', '_' and '-', and not {reserved}.")
        benchmark = self.named_benchmark(data) if data else None
        if benchmark is None or benchmark.name != name:
            self._notice_if_it_hides_a_benchmark(name)

    def _refuse_name_of_whole(self, name: str, whole_name: str) -> None:
        if name == whole_name or name in lineage(whole_name, self.entries()):
            raise UserError(f"{name} is the name of the whole data. Give the smaller benchmark another --name.")

    def _notice_if_it_hides_a_benchmark(self, name: str) -> None:
        if name in benchmark_names():
            self._reporter.notice(
                f"{name} is your own data here, and not the benchmark of that name. "
                f"For the benchmark, write --data {BENCHMARK_PREFIX}{name}."
            )

    def _open_pinned(self, name: str, digest: str) -> Data:
        """The store with this digest, or else the data of this name if it turns out to have that digest."""
        store = self._undamaged(digest, name)
        if store is None:
            missing = f"{self._workspace.root} does not hold the data {name} with the digest {digest[:16]}"
            remedy = "Prepare it from its files (harness data prepare PATH), or name other data with --data."
            if not (name in self.entries() or find_built_in(name) or Path(name).exists()):
                raise UserError(f"{missing}. {remedy}")
            try:
                store = self.open(name).store
            except UserError as error:
                raise UserError(f"{missing}. {remedy} Opening {name} failed: {error}") from error
        if not store.manifest.digest.startswith(digest):
            raise UserError(
                f"{name} has the digest {store.manifest.digest[:16]}, not {digest[:16]}, so it is other data or was "
                "prepared by another release. Prepare the original files (harness data prepare PATH), or use it as it "
                f"is with --data {name}."
            )
        entry = self.entries().get(name)
        if entry and entry.digest == store.manifest.digest:
            return _data_of(entry, store)
        return Data(name, store)

    def _also_named(self, name: str, entry: CatalogEntry, store: Store) -> Data:
        """The entry's data as it was prepared, under `name`. That gets a copy of the entry, unless it is its own."""
        if name == entry.name:
            return _data_of(entry, store)
        if entry.sample:
            self._refuse_name_of_whole(name, entry.sample.of)
        copy = entry.model_copy(update={"name": name})
        with self._workspace.holding(f"data-{_file_name(name)}", self._reporter):
            self._write(copy)
        return _data_of(copy, store)

    def _open_without_source(self, entry: CatalogEntry, name: str, must_prepare: bool) -> Data:
        """The store outlives its files."""
        if must_prepare:
            raise UserError(
                f"{entry.name} cannot be prepared again, since {entry.source} no longer holds its pages. "
                "Give the path of its files, and with --documents that of the pages if they were renamed."
            )
        store = self.by_digest(entry.digest).verified()
        self._notice_source_gone(entry)
        return self._also_named(name, entry, store)

    def _notice_source_gone(self, entry: CatalogEntry) -> None:
        self._reporter.notice(
            f"The source of {entry.name} is gone: {entry.source} no longer holds its pages. The copy that was prepared "
            f"earlier is used. To read changed files: harness data prepare PATH --name {entry.name}."
        )

    def _open_sample(self, entry: CatalogEntry, sample: Sample, name: str, force: bool) -> Data:
        if not force and self._is_up_to_date(entry):
            prepared = self._already_prepared(entry)
            if prepared:
                return self._also_named(name, entry, prepared.store)
            force = True
        return self.sample(sample, name=name, force=force)

    def _is_up_to_date(self, entry: CatalogEntry) -> bool:
        """Whether nothing that the entry was made from has changed. It reads no store, since the whole may be huge."""
        entries = self.entries()
        for name in lineage(entry.name, entries):
            link = entries[name]
            if link.sample is None:
                return self._has_unchanged_source(link)
            whole = entries.get(link.sample.of)
            if whole is None:
                if not _PINNED.fullmatch(link.sample.of):
                    self._reporter.notice(f"{link.sample.of} is gone, so its sample {name} is used as it was drawn.")
                return True
            wanted = CatalogEntry(name=name, signature=link.sample.signature(whole.digest), judgments=whole.judgments)
            if not link.serves_for(wanted):
                return False
        return True

    def _has_unchanged_source(self, entry: CatalogEntry) -> bool:
        if entry.source is None:
            built_in = find_named(entry.name) if entry.benchmark == entry.name else find_reserved(entry.name)
            return built_in is None or built_in.signature == entry.signature
        if not holds_pages(entry.source, entry.options):
            self._notice_source_gone(entry)
            return True
        source = scan(entry.source, entry.options)
        return entry.serves_for(entry_for(entry.name, entry.source, source))

    def _open_files(self, name: str, path: Path, options: ReadOptions, force: bool) -> Data:
        source = scan(path, options)
        wanted = entry_for(name, path, source)
        try:
            return self._open_or_prepare(wanted, lambda scratch: source, force)
        except UserError as error:
            # The first release took some files that are now refused. What it made of them must still open.
            entry = self.entries().get(name)
            is_unchanged = entry is not None and entry.judgments is None and entry.signature == wanted.signature
            store = self._undamaged(entry.digest, name) if entry and is_unchanged and not force else None
            if store is None:
                raise
            self._reporter.notice(f"{name} cannot be prepared again, so its earlier copy is used. {error}")
            return Data(name, store)

    def _open_built_in(self, name: str, benchmark: BuiltInBenchmark, force: bool) -> Data:
        built_from = benchmark.name if isinstance(benchmark, NamedBenchmark) else None
        entry = CatalogEntry(name=name, signature=benchmark.signature, benchmark=built_from)
        make_source = partial(benchmark.source, downloads=self._workspace.downloads, reporter=self._reporter)
        return self._open_or_prepare(entry, make_source, force)

    def _already_prepared(self, wanted: CatalogEntry) -> Data | None:
        """The data of this name, if it is up to date and its store is there and undamaged."""
        entry = self.entries().get(wanted.name)
        if entry is None:
            return None
        if entry.serves_for(wanted):
            if entry.source != wanted.source:  # a folder that was moved keeps its signature
                return None
            store = self._undamaged(entry.digest, entry.name)
            return None if store is None else _data_of(entry, store)
        if wanted.judgments == "qrels" and entry.judgments is None:
            self._reporter.notice(
                f"{entry.name} was prepared by a release that kept no grades, so it is prepared again. "
                "Earlier runs keep the data that they had."
            )
        elif entry.sample and entry.sample == wanted.sample:
            self._reporter.notice(f"{entry.sample.of} has changed, so its sample {entry.name} is drawn again.")
        elif entry.benchmark and entry.benchmark == wanted.benchmark:
            self._reporter.notice(
                f"{entry.benchmark} has a new version, so it is built again. Earlier runs keep the data that they had, "
                f"which is --data {entry.name}@{entry.digest[:16]}."
            )
        return None

    def _undamaged(self, digest: str, name: str) -> Store | None:
        try:
            store = self.find(digest)
            return None if store is None else store.verified()
        except NewerFormatError:
            raise
        except FileError as error:
            self._reporter.notice(f"{error.path} was damaged, so {name} is prepared again.")
            return None

    def _manifest_of(self, digest: str) -> Manifest | None:
        """The manifest of the store with this digest, if it can be read. The store itself may be damaged."""
        if not (self.folder_of(digest) / MANIFEST).exists():
            return None
        try:
            return Manifest.read(self.folder_of(digest))
        except NewerFormatError:
            raise
        except FileError:
            return None

    def _earlier_manifest(self, wanted: CatalogEntry) -> Manifest | None:
        """The manifest of what the same path gave before under this name."""
        entry = self.entries().get(wanted.name)
        if entry is None or entry.source is None or entry.source != wanted.source:
            return None
        return self._manifest_of(entry.digest)

    def _open_or_prepare(
        self, entry: CatalogEntry, make_source: Callable[[Path], Source], force: bool, whole: Manifest | None = None
    ) -> Data:
        """The entry's data. If it has to be prepared, `make_source` is called with a scratch folder."""
        file_name = _file_name(entry.name)
        with self._workspace.holding(f"data-{file_name}", self._reporter):
            prepared = None if force else self._already_prepared(entry)
            if prepared:
                return prepared
            earlier = None if force else self._earlier_manifest(entry)
            scratch = empty_folder(self._workspace.data / f".{file_name}.draft")
            try:
                source = make_source(scratch)
                draft = empty_folder(scratch / ".store")
                manifest = prepare(source, draft, self._reporter, earlier=earlier, whole=whole)
                entry.digest = manifest.digest
                entry.judgments = manifest.judgments
                entry.tallies = SourceTallies.of(manifest)
                with self._workspace.lock(f"store-{entry.digest[:16]}"):
                    self._publish(draft, manifest, entry.name)
                    self._write(entry)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            return _data_of(entry, self.by_digest(entry.digest))

    def _write(self, entry: CatalogEntry) -> None:
        write_json(self._names_folder / f"{_file_name(entry.name)}.json", entry.model_dump(mode="json"))

    def _publish(self, draft: Path, manifest: Manifest, name: str) -> None:
        """Move a new store into place. One that it replaces may have runs, which need their split to stay."""
        replaced = self._manifest_of(manifest.digest)
        if replaced:
            others = [entry for entry in self.entries().values() if entry.name != name]
            if any(entry.digest == manifest.digest and entry.tallies is None for entry in others):
                manifest = SourceTallies.of(replaced).applied_to(manifest)  # that entry has no other copy of them
            manifest.model_copy(update={"draw_names": replaced.draw_names}).write(draft)
        publish(draft, self.folder_of(manifest.digest))


def _data_of(entry: CatalogEntry, store: Store) -> Data:
    """The entry's store, with the account of the entry's own source."""
    if entry.tallies:
        store = replace(store, manifest=entry.tallies.applied_to(store.manifest))
    return Data(entry.name, store)


def _file_name(name: str) -> str:
    return name.replace(":", "%3A").replace("/", "%2F")  # as in irds:beir/nq


def _takes_no_options(data: str) -> UserError:
    return UserError(f"{data} is not read from files, so it takes no option on how to read them.")
