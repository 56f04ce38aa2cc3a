"""A run's retriever as an MLflow model: a small workspace of its record, its last stages and its corpus.

Logged models name this module as their loader, so it and `_load_pyfunc` must keep their names.
"""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from harness._support.reporter import Reporter
from harness.api import tracked
from harness.api.trained import SearchHit, TrainedRetriever
from harness.data.catalog import Catalog
from harness.data.readers.folder import task_named
from harness.documents import Query
from harness.errors import UserError
from harness.records.record import RECORD, RunRecord
from harness.retriever import Context
from harness.running.restore import model_stages, restore
from harness.tracking import cause_of
from harness.workspace import Workspace

MODEL_ARTIFACT = "model"
_DISTRIBUTION = "continual-retrieval-harness"
_WORKSPACE = "workspace"
_DEFAULT_K = 10
_OUTPUTS = {"ids": "id", "titles": "title", "sessions": "session", "scores": "score"}  # to fields of `SearchHit`


def log_model(record: RunRecord, folder: Path, workspace: Workspace, display: Reporter) -> str:
    """Put the model among the artifacts of the record's MLflow run, and return its address."""
    if record.method.startswith("__main__:"):
        raise UserError(
            f"{record.name} is defined in a script or a notebook, from which no other process can import it. "
            "Move the class into a module, and run it again."
        )
    stages = model_stages(record, len(record.sessions) - 1, workspace, display).values()
    store = Catalog(workspace).by_digest(record.data.digest)
    tracker = tracked.open_tracker(workspace, display)

    with display.progress("Logging the model", None), tempfile.TemporaryDirectory(dir=workspace.root) as scratch:
        model = Path(scratch) / MODEL_ARTIFACT
        try:
            run_id = tracker.upload(record, folder)
            _describe(model)
            for source in [store.folder, *(stage.folder for stage in stages)]:
                shutil.copytree(source, model / _WORKSPACE / source.relative_to(workspace.root), dirs_exist_ok=True)
            shutil.copy(folder / RECORD, model / _WORKSPACE)
            tracker.client.log_artifacts(run_id, str(model), MODEL_ARTIFACT)
        except Exception as error:  # whatever the server or its driver raises
            raise UserError(
                f"MLflow did not take the model ({cause_of(error)}). Mend that, then: harness log-model {record.id}"
            ) from error
    return f"runs:/{run_id}/{MODEL_ARTIFACT}"


def _describe(model: Path) -> None:
    """Write the files by which MLflow knows a model: its loader, its inputs and what must be installed."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    inputs = Schema([ColSpec("string", "query"), ColSpec("string", "task", required=False)])
    parameters = ParamSchema([ParamSpec("k", "long", _DEFAULT_K)])
    mlflow.pyfunc.save_model(
        model,
        loader_module=__name__,
        signature=ModelSignature(inputs, params=parameters),
        input_example=pd.DataFrame({"query": ["Who wrote it?"]}),
        pip_requirements=[f"{_DISTRIBUTION}=={version(_DISTRIBUTION)}"],
    )


class LoggedRetriever:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, retriever: TrainedRetriever) -> None:
        self._retriever = retriever

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row for each query, with lists of its best pages' `ids`, `titles`, `sessions` and `scores`."""
        table = _one_query_a_row(model_input)
        queries: list[str | Query] = []
        for line in table.to_dict("records"):
            has_task = pd.notna(line.get("task"))
            queries.append(Query(line["query"], task_named(line["task"])) if has_task else line["query"])
        rankings = self._retriever.search(queries, (params or {}).get("k", _DEFAULT_K))
        return pd.DataFrame([_output_row(hits) for hits in rankings], table.index, list(_OUTPUTS))


def _output_row(hits: list[SearchHit]) -> list[list[Any]]:
    """A list for each of the `_OUTPUTS`, with a value for each hit."""
    row = []
    for field in _OUTPUTS.values():
        row.append([getattr(hit, field) for hit in hits])
    return row


def _one_query_a_row(table: pd.DataFrame) -> pd.DataFrame:
    """Undo MLflow's reading of `{"query": [...]}`, which is a single row with a list in each cell."""
    listed = [column for column in table if table[column].map(pd.api.types.is_list_like).any()]
    if not listed:
        return table
    try:
        return table.explode(listed, ignore_index=True)
    except ValueError as error:
        raise UserError("`query` and `task` differ in length. Give a task for each query, or one for all.") from error


def _load_pyfunc(model: str) -> LoggedRetriever:
    """MLflow calls this with the folder of the model."""
    workspace = Workspace.at(Path(model) / _WORKSPACE)
    restored = restore(RunRecord.read(workspace.root), workspace, Context(device="auto"))
    return LoggedRetriever(TrainedRetriever(restored))
