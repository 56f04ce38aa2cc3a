"""Receipts, by which a repeated command finds its finished run without importing the method.

A run's id follows from the arguments, our code, the data and the models. A receipt is filed under the first two, and
lists the others, which are looked up again. Only built-in methods get one, since a user's code can depend on anything.
"""

import pkgutil
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from harness._support.hashing import digest
from harness._support.package_names import our_source_files
from harness._support.plugins import is_reference, method_entries
from harness._support.reporter import Reporter
from harness._support.source_digests import is_built_in
from harness._support.storage import write_json
from harness.config import RunConfig
from harness.data.catalog import Catalog, Data
from harness.records.damage import damaged_tables
from harness.records.extracts import write_extracts
from harness.records.record import RunRecord, read_if_written
from harness.running.runner import Run
from harness.settings import Leaf
from harness.workspace import Workspace, run_lock_name


class _Model(NamedTuple):
    """A model's name, the `module:function` that gives its fingerprint, and what that gave."""

    name: str
    function: str
    fingerprint: str | None

    def is_unchanged(self) -> bool:
        return pkgutil.resolve_name(self.function)(self.name) == self.fingerprint


class _Receipt(BaseModel):
    run_id: str
    data: str
    manifest_digest: str
    models: list[_Model]
    notices: list[str]


def _source_state() -> str:
    states = [file.stat() for file in our_source_files()]
    return digest([(state.st_size, state.st_mtime_ns) for state in states])


_SOURCE_AT_IMPORT = _source_state()  # and not as it is when a run ends, hours later


def _receipt_file(values: dict[str, Any], workspace: Workspace) -> Path:
    methods = {name: entry.value for name, entry in method_entries().items()}
    return workspace.receipts / f"{digest(repr(sorted(values.items())), methods, _SOURCE_AT_IMPORT)[:24]}.json"


def _manifest_digest(data: Data) -> str:
    return digest(data.store.manifest.model_dump(mode="json"))


def _is_built_in(config: RunConfig) -> bool:
    parts = [part.config for part in config.parts.values()]
    return is_built_in(config.retriever_type.__module__) and all(map(_is_built_in, parts))


def _models(leaves: list[Leaf], fingerprints: dict[str, str]) -> list[_Model] | None:
    """The models that the settings name. None if a setting names a user's function."""
    models = []
    for leaf in leaves:
        if leaf.refers is None or leaf.value is None or not (leaf.used and leaf.recorded):
            continue
        function = leaf.refers.fingerprint
        if function.__module__.startswith("harness.neural."):
            name = f"{function.__module__}:{function.__name__}"
            models.append(_Model(leaf.value, name, fingerprints.get(leaf.key)))
        elif is_reference(leaf.value):
            return None
    return models


def write_receipt(values: dict[str, Any], run: Run, workspace: Workspace) -> None:
    """Note that these arguments have led to this run."""
    if not _is_built_in(run.config) or run.stream.outside:
        return
    models = _models(run.config.method_leaves(), run.plan.fingerprints)
    if models is not None:
        receipt = _Receipt(
            run_id=run.folder.name,
            data=run.config.data,
            manifest_digest=_manifest_digest(run.data),
            models=models,
            notices=run.notices,
        )
        write_json(_receipt_file(values, workspace), receipt.model_dump(mode="json"))


def finished_run(values: dict[str, Any], workspace: Workspace, display: Reporter) -> tuple[RunRecord, Path] | None:
    """The record and its folder, if these arguments still lead to a finished run that needs no repair."""
    try:
        receipt = _Receipt.model_validate_json(_receipt_file(values, workspace).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    folder = workspace.runs / receipt.run_id
    with workspace.holding(run_lock_name(receipt.run_id), display):
        record = read_if_written(folder)
        if record is None or record.status != "finished" or values.get("label", record.label) != record.label:
            return None
        if _manifest_digest(Catalog(workspace, display).open(receipt.data)) != receipt.manifest_digest:
            return None
        if not all(model.is_unchanged() for model in receipt.models) or damaged_tables(folder):
            return None
        write_extracts(record, folder)
    for notice in receipt.notices:
        display.notice(notice)
    return record, folder
