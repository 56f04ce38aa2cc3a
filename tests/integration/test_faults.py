import json
import subprocess
import sys

import pytest

from harness.data.demo.generate import write_demo
from tests.builders import ROOT, python

pytestmark = pytest.mark.integration

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def places(tmp_path):
    write_demo(tmp_path / "data", 100)
    return tmp_path / "data", tmp_path / "workspace"


@pytest.mark.parametrize(("fault", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_signal_anywhere_in_prepare_or_run_leaves_nothing_that_passes_for_complete(fault, status, places):
    outcome = python("-m", "tests.integration.faulty", fault, *places)
    assert outcome.returncode == 0, outcome.stderr
    assert set(json.loads(outcome.stdout)) == {status} and "damaged" not in outcome.stderr


def test_a_disk_that_fills_anywhere_is_named_and_leaves_nothing_that_passes_for_complete(places):
    if subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "none", places[0]], capture_output=True).returncode:
        pytest.skip("this system does not let a process mount a small disk of its own")
    command = [*OWN_MOUNTS, sys.executable, "-m", "tests.integration.faulty", "full", *places]
    outcome = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=600)
    assert outcome.returncode == 0, outcome.stderr
    assert set(endings := json.loads(outcome.stdout)) == {2} and outcome.stderr.count("The disk is full") == len(
        endings
    )
    assert "damaged" not in outcome.stderr
