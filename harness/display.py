"""How tables show a method, from what its class declares."""

import ast
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from harness.registry import class_source

_UNORDERED = (1_000_000, 0)


@dataclass(frozen=True)
class Display:
    """How a method, or one of its ablations, stands in a table.

    Rows are sorted by `order`: the method's `table_order`, then its named ablations, then the method itself.
    """

    name: str
    citation: str = ""
    order: tuple[int, int] = _UNORDERED
    reference_rank: int | None = None
    colour: str | None = None
    is_naive: bool = False
    is_cost_unit: bool = False
    is_no_transfer: bool = False


def display_of(method: str, ablation: str | None, attributes: Mapping[str, Any]) -> Display:
    """From the `attributes` of the method's own class. None is inherited: a subclass of BM25 is not BM25."""
    name = attributes.get("display_name") or method.rpartition(":")[2]
    citation = textwrap.dedent(attributes.get("citation", "")).strip()
    names = {**attributes.get("ablation_names", {}), None: name}
    display = Display(names.get(ablation, f"{name} {ablation}"), citation)
    if ablation in names and attributes.get("table_order") is not None:
        display = replace(display, order=(attributes["table_order"], list(names).index(ablation)))
    if ablation is not None:
        return replace(display, is_no_transfer=ablation == attributes.get("no_transfer_ablation"))
    return replace(
        display,
        reference_rank=attributes.get("reference_rank"),
        colour=attributes.get("plot_colour"),
        is_naive=attributes.get("is_naive", False),
        is_cost_unit=attributes.get("is_cost_unit", False),
    )


def registered_display(method: str, ablation: str | None) -> Display:
    definition = class_source(method)
    return display_of(method, ablation, _literal_attributes(definition) if definition else {})


def _literal_attributes(definition: ast.ClassDef) -> dict[str, Any]:
    attributes = {}
    for node in definition.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            with suppress(ValueError):
                attributes[ast.unparse(target)] = ast.literal_eval(node.value)
    return attributes
