"""Writing that a crash cannot leave half done, and the format versions of what is written."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.errors import FileError, NewerFormatError, UserError

_SET_ASIDE = ".outdated"


def flush_to_disk(path: Path) -> None:
    # Windows syncs only a file that is open for writing. Elsewhere that would refuse a read-only file.
    with path.open("rb+" if sys.platform == "win32" else "rb") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield temporary
        flush_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def empty_folder(folder: Path) -> Path:
    """Create `folder`, deleting whatever it held, and return it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def require_empty(folder: Path) -> None:
    """Refuse an output folder that already holds something. It need not exist."""
    if not folder.exists():
        return
    if folder.is_file() or any(folder.iterdir()):
        raise UserError(f"{folder} is not an empty folder. Give --out a new one.")


def real_name(folder: Path) -> str:
    """The name that a folder has once it is finished, and had before it was set aside."""
    return folder.name.lstrip(".").partition(".")[0]


def is_set_aside(folder: Path) -> bool:
    return folder.suffix == _SET_ASIDE


def set_aside(folder: Path) -> Path:
    """Move `folder` to a hidden name and return that path, so that a half-deleted folder never has the real name."""
    outdated = folder.with_name(f".{real_name(folder)}{_SET_ASIDE}")
    if outdated != folder:
        shutil.rmtree(outdated, ignore_errors=True)
        with suppress(FileNotFoundError):
            folder.rename(outdated)
    return outdated


def publish(draft: Path, folder: Path) -> None:
    """Rename a finished folder into place. The caller holds the lock on `folder`."""
    for path in draft.rglob("*"):
        if path.is_file():
            flush_to_disk(path)
    outdated = set_aside(folder)
    draft.rename(folder)
    shutil.rmtree(outdated, ignore_errors=True)


def folder_bytes(folder: Path) -> int:
    """The total size of the files under `folder`."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def file_stamp(path: Path) -> list[int]:
    """A file's size and times, which change whenever its content does. No tool can set a file's ctime back."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def write_json(path: Path, value: object) -> None:
    """Replace `path` atomically with `value` as indented JSON."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    with replacing(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON object that carries a `format_version`, refusing one from a later release."""
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise FileError(path, None, "the file is damaged. Delete its folder and make it again.") from error
    if version > newest:
        raise NewerFormatError(
            path, None, f"format version {version} is newer than this release reads ({newest}). Upgrade harness."
        )
    return stored
