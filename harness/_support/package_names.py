"""Lets a user's own `methods`, `baselines`, `sweeps` or `reports` stand beside our packages of those names.

Whichever Python finds first would hide the other. Here the two become one package with both folders on its path.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

COMMON_NAMES = ("baselines", "methods", "reports", "sweeps")

_ROOT = Path(__file__).resolve().parents[2]


def is_ours(path: str | Path) -> bool:
    """Whether the file or folder is part of one of this distribution's packages."""
    return any(Path(path).resolve().is_relative_to(_ROOT / name) for name in ("harness", *COMMON_NAMES))


def our_source_files() -> list[Path]:
    return [file for name in ("harness", *COMMON_NAMES) for file in sorted((_ROOT / name).rglob("*.py"))]


def reveal_users_package(name: str) -> None:
    """Where ours comes first, as for the `harness` command: add the current folder's package of that name to it."""
    folder = Path.cwd() / name
    if name not in COMMON_NAMES or not folder.is_dir() or is_ours(folder):
        return
    package = importlib.import_module(name)
    if str(folder) in package.__path__:
        return
    package.__path__.append(str(folder))
    initialiser = folder / "__init__.py"
    if initialiser.exists():
        exec(compile(initialiser.read_bytes(), initialiser, "exec"), vars(package))


def _with_our_folder(name: str, folders: Sequence[str] | None) -> list[str]:
    return [str(_ROOT / name), *(folder for folder in folders or [] if not is_ours(folder))]


class _Finder:
    def find_spec(self, name: str, folders: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name in COMMON_NAMES else None
        if spec is None or not spec.origin or is_ours(spec.origin):
            return None
        spec.submodule_search_locations = _with_our_folder(name, spec.submodule_search_locations)
        return spec


def install() -> None:
    """Where the user's comes first, as in a notebook: add ours to it."""
    for name in COMMON_NAMES:
        package = sys.modules.get(name)
        if package:
            package.__path__ = _with_our_folder(name, getattr(package, "__path__", None))
    sys.meta_path.insert(0, _Finder())
