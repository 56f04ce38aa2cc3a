import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.manual import blocks
from tests.processes import ROOT, succeed

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    ("guide", "made"),
    [
        ("extending", "examples/workspace/runs/WordOverlap-*/summary.csv"),
        ("own-data", "workspace/runs/bm25-*/summary.csv"),
        ("sweeps", "workspace/sweeps/corpusbrainpp-*/best.yaml"),
        ("reports", "report/demo-split-0/overall.tex"),
        ("scaling", "report/*-split-0-1/significance.md"),
    ],
)
def test_a_guides_commands_work_as_typed(guide, made, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("workspace"))
    script = "".join(blocks(ROOT / "docs" / f"{guide}.md"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    succeed("bash", "-euc", script, cwd=tmp_path, timeout=900, PATH=path, PYTHONPATH="")
    assert list(tmp_path.glob(made))
