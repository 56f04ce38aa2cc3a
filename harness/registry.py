"""Methods by name, through the entry points of the group `harness.retrievers`."""

import ast
import inspect
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from harness._support.plugins import find_method, method_entries, reference_to
from harness.errors import UserError

if TYPE_CHECKING:
    from harness.retriever import ContinualRetriever


def method_names() -> list[str]:
    return sorted(method_entries())


def method_name(method: "str | type[ContinualRetriever]") -> str:
    """What records call a method: its registered name if it has one, and otherwise `module:Class`."""
    if isinstance(method, str):
        return method
    if not isinstance(method, type):
        raise UserError(f"{method!r:.80} is not a method. Give its name or its class, and not an instance.")
    reference = reference_to(method)
    registered = [name for name, entry in method_entries().items() if entry.value == reference]
    return min(registered, default=reference)


def load_method(name: str) -> "type[ContinualRetriever]":
    """The class of a registered method, or of a user's `module:Class`."""
    from harness.retriever import ContinualRetriever

    method = find_method(name)
    if not (isinstance(method, type) and issubclass(method, ContinualRetriever)):
        raise UserError(f"{name} is not a retriever. Make it a subclass of harness.ContinualRetriever.")
    missing = _missing_methods(method)
    if missing:
        raise UserError(f"{name} is incomplete. Give it: {', '.join(sorted(missing))}.")
    return method


def _missing_methods(method: "type[ContinualRetriever]") -> set[str]:
    from harness._support.starting import declared_parts, defines, held_method

    if held_method(method):
        required = {"learn"}
    elif not declared_parts(method):
        required = {"learn_base", "learn", "search", "save", "load"}
    elif defines(method, "learn_base") or defines(method, "learn"):  # what it learns beside its parts must be kept
        required = {"search", "save", "load"}
    else:
        required = {"search"}
    if defines(method, "save") or defines(method, "load"):
        required |= {"save", "load"}
    abstract = method.__abstractmethods__ if inspect.isabstract(method) else set()
    return {name for name in required if not defines(method, name)} | abstract


@cache
def class_source(name: str) -> ast.ClassDef | None:
    """A registered method's definition. It is read and not imported, because importing torch takes seconds."""
    entry = method_entries().get(name)
    try:
        spec = find_spec(entry.module) if entry else None
        statements = ast.parse(Path(spec.origin).read_bytes()).body if spec and spec.origin else []
    except (ImportError, OSError, SyntaxError, ValueError):
        return None
    classes = {node.name: node for node in statements if isinstance(node, ast.ClassDef)}
    return classes.get(entry.attr) if entry else None


def describe(name: str) -> str:
    """The first line of a registered method's docstring."""
    definition = class_source(name)
    docstring = ast.get_docstring(definition) if definition else None
    return (docstring or method_entries()[name].value).splitlines()[0]


def variant_name(method: str, ablation: str | None) -> str:
    return f"{method}/{ablation}" if ablation else method
