"""Digests of users' own code. They enter the keys of its stages, so that an edit to what they cover is run anew.

They cover a module's file or its whole package, and not other modules that it imports or files that it opens.
"""

import inspect
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from harness._support.definition_digests import definition_digest
from harness._support.hashing import digest, file_digest
from harness._support.package_names import COMMON_NAMES, is_ours


class _Import(NamedTuple):
    """A digest of source as it was when a module was imported. Reloading a module gives it a new `spec`."""

    spec: object
    digest: str | None


# By module: its whole package as it stood when the module was imported, and its own file.
_PACKAGES_AT_IMPORT: dict[str, _Import] = {}
_FILES_AT_IMPORT: dict[str, _Import] = {}


def is_built_in(module_name: str) -> bool:
    """Judged by its file, since a user's package may have the name of one of ours."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    return file is not None and is_ours(file) and module_name not in COMMON_NAMES


def files_digest(module_name: str) -> str | None:
    """Of the module's file, or of its whole package, where its helpers may live. None if there is no file."""
    package = sys.modules.get(module_name.partition(".")[0])
    files: list[Path] = []
    for folder in getattr(package, "__path__", []):
        if is_built_in(module_name) or not is_ours(folder):
            files += sorted(Path(folder).rglob("*.py"))
    try:
        files = files or [Path(inspect.getfile(sys.modules[module_name]))]
        return digest([file.read_bytes().hex() for file in files])
    except (KeyError, OSError, TypeError):
        return None


def note_import(module_name: str) -> None:
    """Remember a user's module as it is now, so that an edit which this process has not loaded can be told."""
    spec = getattr(sys.modules.get(module_name), "__spec__", None)
    known = _PACKAGES_AT_IMPORT.get(module_name)
    if spec is None or is_built_in(module_name) or (known and known.spec is spec):
        return
    on_disk = files_digest(module_name)
    outdated = _outdated_neighbours(module_name)
    _PACKAGES_AT_IMPORT[module_name] = _Import(spec, digest(on_disk, outdated) if outdated else on_disk)


def _outdated_neighbours(module_name: str) -> list[str | None]:
    """The old digests of the modules in its package that were edited and not reloaded."""
    package = module_name.partition(".")[0]
    outdated = []
    for name, module in sorted(sys.modules.copy().items()):
        if name.partition(".")[0] != package or is_built_in(name):
            continue
        file = Path(getattr(module, "__file__", None) or "")
        present = _Import(getattr(module, "__spec__", None), file_digest(file) if file.is_file() else None)
        if name not in _FILES_AT_IMPORT or _FILES_AT_IMPORT[name].spec is not present.spec:
            _FILES_AT_IMPORT[name] = present
        elif _FILES_AT_IMPORT[name].digest != present.digest:
            outdated.append(_FILES_AT_IMPORT[name].digest)
    return outdated


def is_in_its_module(thing: Any) -> bool:
    """False for a class or a function that a function has made, or that a later definition has replaced."""
    found: Any = sys.modules.get(thing.__module__)
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is thing


def source_digest(thing: Any) -> str:
    """A digest that changes whenever the code of a class or a function does."""
    module_name = thing.__module__
    on_disk = files_digest(module_name)
    if on_disk is None or module_name == "__main__":
        return definition_digest(thing)
    if not is_in_its_module(thing):
        return digest(on_disk, definition_digest(thing))
    imported = _PACKAGES_AT_IMPORT.get(module_name)
    if imported and imported.digest != on_disk:
        warnings.warn(
            f"The source of {module_name} has changed since it was imported. To be sure of running the edit, restart "
            "Python, or reload the edited modules and then this one.",
            stacklevel=2,
        )
        # Results of the old code must not be stored under the keys of the new.
        return digest(imported.digest, on_disk, definition_digest(thing))
    return on_disk
