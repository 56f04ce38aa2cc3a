"""The publishers' files from which a named benchmark is built: their addresses, and how each is verified."""

import gzip
import hashlib
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import IO, Literal, cast

from pydantic import TypeAdapter

from harness._support.hashing import file_digest

_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class UpstreamFile:
    """A file that is verified as a whole, by its `size` in bytes and its SHA-256."""

    url: str
    size: int
    sha256: str

    def fault(self, path: Path) -> str | None:
        """How the file at `path` differs from this one, or None if it does not."""
        size = path.stat().st_size
        if size != self.size:
            return f"it has {size:,} bytes in place of {self.size:,}"
        checksum = file_digest(path)
        return None if checksum == self.sha256 else f"its SHA-256 is {checksum} in place of {self.sha256}"


@dataclass(frozen=True)
class Listing:
    """The files under one folder of an archive.

    Args:
        folder: Its path below the archive's top folder, such as `data/pages/`.
        files: How many files it holds.
        sha256: That of the lines `<SHA-256>  <name>`, one for each file and sorted by name, as `sha256sum` prints them.
        names_from: Where the names in those lines start: below the archive's `top` folder, or within the `folder`.
    """

    folder: str
    files: int
    sha256: str
    names_from: Literal["top", "folder"] = "top"

    def holds(self, path: str) -> bool:
        return path.startswith(self._prefix)

    def fault(self, checksums: Sequence[tuple[str, str]]) -> str | None:
        """How the members of an archive, given as (path, SHA-256), differ from this listing, if they do."""
        omitted = self._prefix if self.names_from == "folder" else ""
        listed = sorted((path.removeprefix(omitted), checksum) for path, checksum in checksums if self.holds(path))
        if len(listed) != self.files:
            return f"it has {len(listed):,} files under {self.folder} in place of {self.files:,}"
        lines = "".join(f"{checksum}  {name}\n" for name, checksum in listed)
        found = hashlib.sha256(lines.encode(errors="surrogateescape")).hexdigest()
        if found != self.sha256:
            return f"a file under {self.folder} differs: their listing has the SHA-256 {found}, not {self.sha256}"
        return None

    @property
    def _prefix(self) -> str:
        return f"{self.folder.strip('/')}/".lstrip("/")


@dataclass(frozen=True)
class UpstreamArchive:
    """A `.tar.gz` with one top folder, whose bytes may change while its members do not, as GitHub's do.

    Only the members in `listings` are verified and read. `size` is the least to expect, in bytes.
    """

    url: str
    size: int
    listings: Sequence[Listing]

    def fault(self, path: Path) -> str | None:
        """How the archive at `path` differs from this one, or None if it does not."""
        try:
            checksums = [(name, _sha256(file)) for name, file in self.members(path)]
        except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            return f"it is cut short, damaged or no .tar.gz ({error})"
        faults = (listing.fault(checksums) for listing in self.listings)
        return next(filter(None, faults), None)

    def members(self, path: Path) -> Iterator[tuple[str, IO[bytes]]]:
        """The listed members, each with its path below the top folder. Nothing is unpacked to disk."""
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|", encoding="utf-8") as tar:
            for member in tar:
                _top_folder, _, name = member.name.removeprefix("./").partition("/")
                is_listed = member.isfile() and any(listing.holds(name) for listing in self.listings)
                file = tar.extractfile(member) if is_listed else None
                if file is not None:
                    yield name, file
            while stream.read(_BLOCK_BYTES):  # gzip checks its checksum at the very end
                pass


Upstream = UpstreamFile | UpstreamArchive


def read_upstream(path: Path) -> dict[str, Upstream]:
    """The files and archives that a JSON object lists by key, each with the fields of its class."""
    return TypeAdapter(dict[str, Upstream]).validate_json(path.read_bytes())


def _sha256(member: IO[bytes]) -> str:
    """Read in blocks. An archive's members are buffered readers, which their type does not say."""
    return hashlib.file_digest(cast(BufferedReader, member), "sha256").hexdigest()
