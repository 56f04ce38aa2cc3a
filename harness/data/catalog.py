"""The workspace's prepared data: what `--data demo|NAME|FOLDER` refers to."""

import re
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from harness.data.demo import generate
from harness.data.kilt_folder import KiltFolder, page_files
from harness.data.prepare import prepare
from harness.data.store import FORMAT_VERSION, MANIFEST, Store
from harness.errors import FileError, UserError, unknown
from harness.reporter import Reporter
from harness.storage import empty_folder, publish, read_versioned, write_json
from harness.workspace import Workspace

_DEMO_NAME = re.compile(r"demo(-(?P<pages>\d+))?(-seed(?P<seed>\d+))?")


class Entry(BaseModel):
    """A name for a store. `source` is None for generated data; `signature` tells if the source changed."""

    format_version: int = FORMAT_VERSION
    name: str
    digest: str
    source: Path | None
    signature: str


@dataclass(frozen=True)
class Data:
    name: str
    store: Store


def demo_name(pages: int, seed: int) -> str:
    return "demo" + (f"-{pages}" if pages != generate.DEFAULT_PAGES else "") + (f"-seed{seed}" if seed else "")


class Catalog:
    """Stores are kept under their content's digest, so a run still finds its data when a name moves on."""

    def __init__(self, workspace: Workspace, reporter: Reporter | None = None) -> None:
        self._workspace = workspace
        self._reporter = reporter or Reporter()

    def entries(self) -> dict[str, Entry]:
        files = sorted((self._workspace.data / "names").glob("*.json"))
        return {file.stem: Entry.model_validate(read_versioned(file, FORMAT_VERSION)) for file in files}

    def by_digest(self, digest: str) -> Store:
        if not (self._folder(digest) / MANIFEST).exists():
            raise UserError(f"{self._workspace.root} no longer holds this data. Prepare it again.")
        return Store.open(self._folder(digest))

    def find(self, digest: str) -> Store | None:
        return self.by_digest(digest) if (self._folder(digest) / MANIFEST).exists() else None

    def open(self, data: str, *, name: str | None = None, force: bool = False) -> Data:
        """Open data by name or folder, preparing it if it is new or has changed."""
        if name is not None and (not re.fullmatch(r"\w[\w.-]*", name) or _DEMO_NAME.fullmatch(name)):
            raise UserError(f"Cannot name data {name!r}. Use letters, digits, '.', '_' and '-', and not 'demo'.")
        if demo := _DEMO_NAME.fullmatch(data):
            pages, seed = int(demo["pages"] or generate.DEFAULT_PAGES), int(demo["seed"] or 0)
            return self._demo(name or demo_name(pages, seed), pages, seed, force)
        entries, path = self.entries(), Path(data).expanduser()
        if data and path.is_dir():
            return self._from_folder(name or self._name_for(path.resolve()), path.resolve(), force)
        if path.is_file():
            raise UserError(f"{path} is a file. Give the folder that holds the pages and the queries.")
        if data not in entries:
            raise unknown("data set", data, {"demo", *entries}, advice="Or give the path of a KILT folder.")
        entry = entries[data]
        if entry.source and page_files(entry.source):
            return self._from_folder(name or data, entry.source, force)
        return Data(data, self.by_digest(entry.digest))

    def _folder(self, digest: str) -> Path:
        return self._workspace.data / digest[:16]

    def _name_for(self, source: Path) -> str:
        entries = self.entries()
        if known := [name for name, entry in entries.items() if entry.source == source]:
            return known[0]
        stem = re.sub(r"[^\w.-]+", "-", source.name).strip(".-") or "data"
        stem = f"{stem}-folder" if _DEMO_NAME.fullmatch(stem) else stem
        names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        return next(name for name in names if name not in entries)

    def _current(self, name: str, signature: str) -> Data | None:
        entry = self.entries().get(name)
        if entry is None or entry.signature != signature:
            return None
        try:
            return Data(name, self.by_digest(entry.digest))
        except UserError as error:
            if isinstance(error, FileError):
                self._reporter.notice(f"{error.path} was damaged, so {name} is prepared again.")
            return None

    def _from_folder(self, name: str, path: Path, force: bool) -> Data:
        source = KiltFolder.scan(path)
        signature = source.signature()
        with self._workspace.holding(f"data-{name}", self._reporter):
            current = None if force else self._current(name, signature)
            return current or self._add(name, source, path, signature)

    def _demo(self, name: str, pages: int, seed: int, force: bool) -> Data:
        signature = f"demo version {generate.VERSION}, {pages} pages, seed {seed}"
        with self._workspace.holding(f"data-{name}", self._reporter):
            if not force and (current := self._current(name, signature)):
                return current
            folder = self._workspace.data / ".generated" / name
            try:
                generate.write_demo(empty_folder(folder), pages, seed, self._reporter)
                return self._add(name, KiltFolder.scan(folder), None, signature)
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def _add(self, name: str, source: KiltFolder, origin: Path | None, signature: str) -> Data:
        draft = empty_folder(self._workspace.data / f".{name}.draft")
        try:
            digest = prepare(source, draft, self._reporter).digest
            with self._workspace.lock(f"store-{digest[:16]}"):
                publish(draft, self._folder(digest))
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        entry = Entry(name=name, digest=digest, source=origin, signature=signature)
        write_json(self._workspace.data / "names" / f"{name}.json", entry.model_dump(mode="json"))
        return Data(name, self.by_digest(digest))
