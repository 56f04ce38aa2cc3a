"""The package as users install it, run from outside the checkout."""

import json
import os
import shutil
import sys
import sysconfig
import threading
import venv
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.metadata import distribution
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.manual import TUTORIAL, blocks
from tests.processes import ROOT, call, json_of, succeed

pytestmark = pytest.mark.integration

# The version, the digest, and each session's new pages and test queries. A new digest needs a new version.
BUILT = {
    "attack": (1, "c068eaf02057103e", [266, 404, 37, 30, 31, 31, 36], [1413, 646, 1113, 747, 537, 456, 821]),
    "tomt-movies": (1, "1699b01249e59a41", [49_337, 4573, 6123, 7154, 18_074], [570, 743, 982, 965, 1326]),
    "wiki-tasks": (1, "cf9af248b55b3621", [2756, 459, 460, 459, 460], [1756, 216, 230, 238, 209]),
}


def required(name, extras, found):
    """All that a distribution needs by its own account, with these of its extras."""
    for requirement in map(Requirement, distribution(name).requires or []):
        key = canonicalize_name(requirement.name), frozenset(requirement.extras)
        applies = not requirement.marker or any(requirement.marker.evaluate({"extra": each}) for each in ["", *extras])
        if applies and key not in found:
            found.add(key)
            required(*key, found)
    return {name for name, _ in found}


def link_packages(names, environment):
    """Install them by links to this environment's, to spare a download of gigabytes."""
    packages = Path(sysconfig.get_path("purelib", vars={"base": environment}))
    for needed in map(distribution, names):
        for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(needed.locate_file(top))


def install(origin, folder):
    """Install the package into a new environment with just its declared dependencies. Returns its programs' folder."""
    source, pip = folder / "source", [sys.executable, "-m", "pip"]
    for name in ("harness", "baselines", "methods", "sweeps", "reports"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        succeed(*pip, "wheel", "--no-deps", "--wheel-dir", folder, source)
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All"]):
            succeed("git", "-C", source, *step)
    venv.create(folder / "venv", symlinks=True)
    link_packages(required("continual-retrieval-harness", [], set()), folder / "venv")
    programs = folder / "venv" / "bin"
    package = next(folder.glob("*.whl"), f"git+{source.as_uri()}")
    succeed(*pip, "--python", programs / "python", "install", "--no-deps", package, PYTHONPATH="")
    shutil.rmtree(source)
    return programs


def bare_options(programs, folder):
    """For a process that sees nothing of the checkout, of this environment's variables, or of a model hub."""
    bare = {"PATH": str(programs), "HOME": str(folder), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    return {"cwd": folder, "env": bare | {key: os.environ[key] for key in ["LD_LIBRARY_PATH"] if key in os.environ}}


@pytest.fixture(scope="module")
def programs_with_kernel(tmp_path_factory):
    programs = install("wheel", tmp_path_factory.mktemp("installed"))
    link_packages({"ipykernel"} | required("ipykernel", [], set()), programs.parent)
    return programs


def test_the_tutorial_runs_in_a_jupyter_kernel(programs_with_kernel, tmp_path):
    python = programs_with_kernel / "python"
    kernels = tmp_path / "kernels"
    (kernels / "bare").mkdir(parents=True)
    command = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernels / "bare" / "kernel.json").write_text(json.dumps({"argv": command, "display_name": "Bare"}))
    manager = AsyncKernelManager(kernel_name="bare", kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(kernels)]))
    notebook = nbformat.read(TUTORIAL, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("import sys; print(sys.executable, harness.__file__, sep='\\n')"))

    client = NotebookClient(notebook, km=manager, timeout=600, startup_timeout=180)
    client.execute(cleanup_kc=True, **bare_options(programs_with_kernel, tmp_path))

    executable, package = "".join(output.text for output in notebook.cells[-1].outputs).splitlines()
    assert Path(executable) == python
    assert Path(package).is_relative_to(programs_with_kernel.parent)
    assert not Path(package).resolve().is_relative_to(ROOT)
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    tables = "".join(each.get("text/html", "") for each in shown)
    for expected in ("keeps the contract", "Opening rerank", "First sentences"):
        assert expected in tables
    assert any("image/png" in each for each in shown)
    assert "Opening rerank" in (tmp_path / "workspace" / "report" / "demo-split-0" / "overall.tex").read_text()


def test_the_first_example_of_the_api_runs(programs_with_kernel, tmp_path):
    example = blocks(ROOT / "docs" / "api.md")[0]
    (tmp_path / "example.py").write_text(example.code)
    succeed(programs_with_kernel / "python", "example.py", **bare_options(programs_with_kernel, tmp_path))
    table = (tmp_path / "report" / "demo-split-0" / "overall.tex").read_text()
    assert "CorpusBrain++ Random" in table and "TitlesFirst" in table


@pytest.fixture
def mirror(reference, tmp_path):
    """The address of a server on this machine that has the publishers' files."""
    for archive in (reference / "upstream").glob("*.tar*"):
        shutil.unpack_archive(archive, tmp_path / "mirror", filter="data")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_named_benchmarks_are_built_from_nothing(programs_with_kernel, mirror, tmp_path):
    options = bare_options(programs_with_kernel, tmp_path)
    options["env"]["HARNESS_MIRROR"] = mirror
    harness = programs_with_kernel / "harness"
    for name, (version, digest, new_pages, test_queries) in BUILT.items():
        built = json_of(harness, "data", "prepare", name, **options)
        tested = [dataset["test"] for dataset in built["size"]["datasets"].values()]
        assert (built["benchmark"]["version"], built["digest"][:16]) == (version, digest)
        assert built["size"]["pages"] == new_pages
        assert [sum(counts) for counts in zip(*tested, strict=True)] == test_queries
    # From a script that indexed each release with bm25s, and left the parents' names out of the titles.
    independent_scores = [52.9, 45.8, 46.9, 39.7, 43.7, 46.2, 43.8]
    scores = json_of(harness, "run", "--method", "bm25", "--data", "attack", **options)["vp"]
    assert [run["agrees"] for run in json_of(harness, "reproduce", "attack", "bm25", **options)["runs"]] == [True]
    assert scores == pytest.approx(independent_scores, abs=3)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_run_sweep_and_report_work_without_the_checkout_java_or_any_extra(origin, tmp_path):
    programs = install(origin, tmp_path)
    options = bare_options(programs, tmp_path)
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
