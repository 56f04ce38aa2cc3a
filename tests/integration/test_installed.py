"""The package as users install it, run from outside the checkout."""

import os
import shutil
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.processes import ROOT, call, json_of, succeed

pytestmark = pytest.mark.integration


def required(name, extras, found):
    """All that a distribution needs by its own account, with these of its extras."""
    for requirement in map(Requirement, distribution(name).requires or []):
        key = canonicalize_name(requirement.name), frozenset(requirement.extras)
        applies = not requirement.marker or any(requirement.marker.evaluate({"extra": each}) for each in ["", *extras])
        if applies and key not in found:
            found.add(key)
            required(*key, found)
    return {name for name, _ in found}


def bare_environment(folder):
    """It has just the declared dependencies, linked from this one to spare a download of gigabytes."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for needed in map(distribution, required("continual-retrieval-harness", [], set())):
        for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(needed.locate_file(top))
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_run_sweep_and_report_work_without_the_checkout_java_or_any_extra(origin, tmp_path):
    source, pip = tmp_path / "source", [sys.executable, "-m", "pip"]
    for name in ("harness", "baselines", "methods", "sweeps", "reports"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        succeed(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
            succeed("git", "-C", source, *step)
    programs = bare_environment(tmp_path / "venv")
    package = next(tmp_path.glob("*.whl"), f"git+{source.as_uri()}")
    succeed(*pip, "--python", programs / "python", "install", "--no-deps", package)
    shutil.rmtree(source)

    bare = {"PATH": str(programs), "HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    options = {
        "cwd": tmp_path,
        "env": bare | {key: os.environ[key] for key in ["LD_LIBRARY_PATH"] if key in os.environ},
    }
    harness, smoke = programs / "harness", ["--data", "demo-24", "--profile", "smoke", "--set", "split.sessions=2"]
    assert json_of(harness, "run", "--method", "bm25", **options)["ap"] > 30
    assert len(json_of(harness, "sweep", "--method", "bm25", "--trials", 2, **options)["trials"]) == 2
    succeed(harness, "report", "--out", "report", **options)
    assert "BM25" in (tmp_path / "report" / "report.html").read_text()
    if origin == "wheel":
        assert len(json_of(harness, "suite", "quick", *smoke, **options)["runs"]) == 5
        for extra, command in {
            "lucene": ["run", "--method", "bm25", "--set", "engine=lucene"],
            "faiss": ["run", "--method", "dpr", *smoke, "--set", "index.faiss=Flat"],
            "ray": ["sweep", "--method", "bm25", "--trials", 3, "--ray", "local"],
            "postgres": ["sweep", "--method", "bm25", "--trials", 3, "--storage", "postgresql://127.0.0.1/none"],
        }.items():
            outcome = call(harness, *command, **options)
            assert outcome.returncode == 2 and f"pip install '.[{extra}]'" in outcome.stderr
