import json
import sys
from pathlib import Path

import pytest
import torch

from harness.neural.pretrained import load_pretrained
from harness.tracking import Tracker
from tests.files import write_lines
from tests.processes import succeed

DENSE = ("run", "--method", "embedding", "--profile", "smoke", "--data", "demo-24", "--json")


@pytest.fixture
def repeat(harness, monkeypatch):
    """Runs a command that must find its run by a receipt."""

    def call(*command):
        with monkeypatch.context() as patch:
            patch.setattr("harness.api.runs.run", None)
            return harness(*command)

    return call


def test_a_repeated_command_imports_neither_torch_nor_mlflow(harness):
    first = harness(*DENSE).json
    program = (
        "import atexit, sys; from harness.cli.main import main\n"
        "atexit.register(lambda: print(sorted({'torch', 'mlflow'} & set(sys.modules))))\n"
        "main()"
    )
    *result, imported = succeed(sys.executable, "-c", program, *DENSE).stdout.splitlines()
    assert imported == "[]"
    assert json.loads("".join(result)) == first


def test_a_changed_model_makes_another_run(harness, repeat, tmp_path):
    command = (*DENSE, "--set", f"model={tmp_path / 'model'}")
    load_pretrained("random:bert", "AutoModel", torch.device("cpu"), seed=0).save(tmp_path / "model")
    first = harness(*command).json
    assert repeat(*command).json == first
    load_pretrained("random:bert", "AutoModel", torch.device("cpu"), seed=1).save(tmp_path / "model")
    assert harness(*command).json["run_dir"] != first["run_dir"]


def test_changed_data_makes_another_run(harness, repeat, tmp_path):
    folder = tmp_path / "fruit"
    folder.mkdir()
    command = ("run", "--method", "bm25", "--data", folder, "--set", "split.sessions=1", "--json")
    write_lines(folder / "documents.jsonl", [{"id": "a", "text": "apple"}, {"id": "b", "text": "pear"}])
    write_lines(folder / "queries.jsonl", [{"id": "q", "text": "apple", "relevant": ["a"]}])
    assert harness(*command).json["vp"] == repeat(*command).json["vp"] == [100]
    write_lines(folder / "queries.jsonl", [{"id": "q", "text": "apple pie", "relevant": ["b"]}])
    assert harness(*command).json["vp"] != [100]


def test_changed_code_is_not_taken_on_trust(harness, repeat, monkeypatch):
    harness("run", "--method", "bm25")
    monkeypatch.setattr("harness.running.receipts._SOURCE_AT_IMPORT", "edited")
    with pytest.raises(TypeError, match="not callable"):
        repeat("run", "--method", "bm25")


def test_a_users_method_gets_no_receipt(harness, tracked_workspace):
    file = Path(__file__).parents[2] / "examples" / "word_overlap.py"
    assert harness("run", "--method", "fusion", "--set", f"second.method={file}:WordOverlap").code == 0
    assert not tracked_workspace.receipts.exists()


def test_notices_labels_damage_and_mlflow_are_as_without_a_receipt(harness, repeat, tracked_workspace):
    command = ("run", "--method", "fusion", "--set", "second.method=title_match", "--set", "rule=z_score")
    command += ("--set", "offset=1", "--label", "mine", "--json")
    first = harness(*command).json
    assert "offset has no effect" in repeat(*command).err

    harness(*command, "--label", "other")
    assert harness(*command).json["label"] == "mine"

    Path(first["run_dir"], "scores.parquet").write_text("damaged")
    assert "is rebuilt" in harness(*command).err

    Tracker(tracked_workspace).client.delete_run(first["mlflow_run_id"])
    assert repeat(*command).json["mlflow_run_id"] not in (None, first["mlflow_run_id"])
