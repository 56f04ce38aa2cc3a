"""From a method's name to its class, through the entry points of the group `harness.retrievers`."""

import ast
import inspect
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import UserError, unknown
from harness.plugins import is_reference, load_reference

if TYPE_CHECKING:
    from harness.retriever import ContinualRetriever

GROUP = "harness.retrievers"


def _entries() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def method_names() -> list[str]:
    return sorted(_entries())


def load_method(name: str) -> "type[ContinualRetriever]":
    """The class of a registered method, or of a user's `module:Class`."""
    from harness.retriever import ContinualRetriever

    entries = _entries()
    if not is_reference(name) and name not in entries:
        raise unknown("method", name, entries, advice="Name one of your own as module:Class.")
    method = entries[name].load() if name in entries else load_reference(name)
    if not (isinstance(method, type) and issubclass(method, ContinualRetriever)):
        raise UserError(f"{name} is not a retriever. Make it a subclass of harness.retriever.ContinualRetriever.")
    if inspect.isabstract(method):
        raise UserError(f"{name} is incomplete. Give it: {', '.join(sorted(method.__abstractmethods__))}.")
    return method


def describe(name: str) -> str:
    """The first line of a method's docstring, read from its source because importing torch takes seconds."""
    entry = _entries()[name]
    try:
        spec = find_spec(entry.module)
        tree = ast.parse(Path(spec.origin).read_bytes()) if spec and spec.origin else None
    except (ImportError, OSError, SyntaxError, ValueError):
        tree = None
    for node in tree.body if tree else []:
        if isinstance(node, ast.ClassDef) and node.name == entry.attr:
            return (ast.get_docstring(node) or entry.value).splitlines()[0]
    return entry.value


def variant_name(method: str, ablation: str | None) -> str:
    return f"{method}/{ablation}" if ablation else method
