"""Classes and functions by name: registered by a package, written as `module:name`, or handed over in Python."""

import importlib.util
import pickle
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from harness._support.definition_digests import definition_digest
from harness._support.hashing import digest
from harness._support.package_names import COMMON_NAMES, reveal_users_package
from harness._support.source_digests import is_in_its_module, note_import, source_digest
from harness.errors import UserError, unknown

METHOD_GROUP = "harness.retrievers"

# What was given as an object and is not in any module under its name, such as a class that a function has made.
HANDED_OVER: dict[str, Any] = {}

# By module, the path of each file that was imported as `file.py:name`.
_FILES: dict[str, Path] = {}


def method_entries() -> dict[str, EntryPoint]:
    return registered(METHOD_GROUP)


def registered(group: str) -> dict[str, EntryPoint]:
    """What the installed packages have entered in a group of entry points, by name."""
    return _entries_on(group, tuple(sys.path))


@cache
def _entries_on(group: str, search_path: tuple[str, ...]) -> dict[str, EntryPoint]:
    """Cached, since reading every installed package's metadata takes longer than a small run."""
    return {entry.name: entry for entry in entry_points(group=group)}


def find_method(method: Any) -> Any:
    """What a registered name or `module:Class` stands for. A class stands for itself."""
    if not isinstance(method, str):
        return method
    entries = method_entries()
    if method in entries:
        return entries[method].load()
    if not is_reference(method):
        raise unknown("method", method, entries, advice="Name one of your own as module:Class.")
    return load_reference(method)


def is_reference(name: str) -> bool:
    return ":" in name


def reference_to(thing: Any) -> str:
    """The `module:name` under which `load_reference` finds a class or a function, wherever it was defined."""
    reference = f"{_FILES.get(thing.__module__, thing.__module__)}:{thing.__name__.strip('<>')}"
    if not is_in_its_module(thing) or thing.__qualname__ != thing.__name__:
        # Several such may have one name, as the classes from one factory do.
        reference += f"~{definition_digest(thing)[:6]}"
        HANDED_OVER[reference] = thing
    return reference


def is_sent_whole(name: object) -> bool:
    """Whether it names a class or a function that a worker cannot import."""
    return isinstance(name, str) and (name in HANDED_OVER or name.startswith("__main__:"))


def packed_definitions(names: Iterable[object]) -> bytes:
    """For a worker: those of the named classes and functions that it cannot import, and the same of their parts."""
    import cloudpickle

    definitions = {}
    waiting = [name for name in names if isinstance(name, str)]
    while waiting:
        name = waiting.pop()
        if name not in definitions and is_sent_whole(name):
            definitions[name] = load_reference(name)
            waiting += _part_references(definitions[name])
    return cloudpickle.dumps(definitions)


def _part_references(method: Any) -> list[str]:
    parts = getattr(method, "parts", None)
    methods = [getattr(part, "method", part) for part in parts.values()] if isinstance(parts, dict) else []
    return [each if isinstance(each, str) else reference_to(each) for each in methods]


def unpack_definitions(packed: bytes) -> None:
    """In a worker: make what `packed_definitions` sent known under the same names."""
    for reference, thing in pickle.loads(packed).items():
        if "~" in reference:
            HANDED_OVER[reference] = thing
        else:
            setattr(sys.modules["__main__"], thing.__name__, thing)


def load_reference(reference: str) -> Any:
    """Import `module:name` from the installed packages or the current folder, or `path/to/file.py:name`."""
    if reference in HANDED_OVER:
        return HANDED_OVER[reference]
    place, _, name = reference.rpartition(":")
    if "~" in name:
        raise UserError(f"{name} was made while a program ran. Go on there, or define it at the top of a module.")
    is_file = place.endswith(".py")
    if not (name.isidentifier() and (is_file or all(part.isidentifier() for part in place.split(".")))):
        raise UserError(f"Cannot read {reference!r}. Write module:name or file.py:name, such as my_method:MyRetriever.")
    try:
        module = _import_file(Path(place).expanduser()) if is_file else _import_module(place)
    except ModuleNotFoundError as error:
        raise UserError(
            f"Cannot import {reference!r}: there is no module {error.name!r}. "
            "Install it, or run from the folder that holds it."
        ) from error
    note_import(module.__name__)
    if hasattr(module, name):
        return getattr(module, name)
    if place == "__main__":
        raise UserError(f"{name} was defined in a notebook or a script. Go on there, or move it into a module.")
    defined = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    raise unknown(f"name in {place}", name, defined)


def _import_module(name: str) -> ModuleType:
    _search_in(Path.cwd())
    if name in COMMON_NAMES and Path(f"{name}.py").exists():
        return _import_file(Path(f"{name}.py"))
    reveal_users_package(name.partition(".")[0])
    return importlib.import_module(name)


def _import_file(file: Path) -> ModuleType:
    """As a module of its own, which can import the files beside it."""
    if not file.is_file():
        raise UserError(f"There is no file {file}. Give its path from the current folder.")
    _search_in(file.resolve().parent)
    name = f"file_{digest(str(file.resolve()))[:12]}"  # its own name could be that of any installed module
    _FILES[name] = file
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file.resolve())
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def built_in_or_own(*choices: str) -> tuple[object, ...]:
    """Annotations for a setting that is one of `choices` or a user's `module:function`, whose source is hashed."""
    from pydantic import AfterValidator

    from harness.settings import Refers

    def checked(name: str) -> str:
        if not is_reference(name) and name not in choices:
            raise ValueError(str(unknown("choice", name, choices, advice="Or name your own as module:function.")))
        return name

    def fingerprint(name: str) -> str | None:
        return source_digest(load_reference(name)) if is_reference(name) else None

    return AfterValidator(checked), Refers(fingerprint)
