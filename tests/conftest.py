import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from harness.cli.main import main
from harness.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Test processes run side by side, and torch's threads would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# Tests pin the values that a CPU computes. `make gpu-check` is for a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "HARNESS_WORKSPACE", "HARNESS_MIRROR"):
    os.environ.pop(name, None)


@pytest.fixture
def workspace(tmp_path):
    return Workspace.at(tmp_path / "workspace")


@pytest.fixture(scope="session")
def empty_mlflow_database(tmp_path_factory):
    from harness.tracking import Tracker

    template = Workspace.at(tmp_path_factory.mktemp("mlflow"))
    Tracker(template).client.search_experiments()
    return template.root / "mlflow.db"


@pytest.fixture
def tracked_workspace(workspace, empty_mlflow_database, monkeypatch):
    """Creating MLflow's database takes seconds, as does drawing figures. test_mlflow_server.py does both."""
    monkeypatch.setattr("harness.api.tracked._illustrate", lambda record, folder: {})
    workspace.root.mkdir(exist_ok=True)
    shutil.copy(empty_mlflow_database, workspace.root)
    return workspace


@pytest.fixture(scope="session")
def reference():
    folder = Path(os.environ.get("HARNESS_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no reference data: set HARNESS_REFERENCE_DATA")
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def harness(tracked_workspace, monkeypatch, capsys):
    monkeypatch.setenv("HARNESS_WORKSPACE", str(tracked_workspace.root))
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["harness", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code, *capsys.readouterr())

    return call
