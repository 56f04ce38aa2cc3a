"""Retakes the docs' pictures of the example paper and of MLflow's pages, from the records in results/.

It needs pdfLaTeX with the class acmart, pdftoppm and Chromium.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

from benchmarks.publish import IMAGES, RESULTS, ROOT
from benchmarks.timing import run_command
from harness.records.record import RunRecord
from harness.tracking import Tracker
from harness.workspace import UI_HOST, Workspace

_HARNESS = [sys.executable, "-m", "harness"]
_CURVES_OF = ("dpr", "incdsi", "corpusbrainpp")
_SETTLING_MS = 3000


def example_paper(folder: Path) -> None:
    """Its pages side by side."""
    example = ROOT / "examples" / "paper"
    shutil.copy(example / "paper.tex", folder)
    report = ["report", str(RESULTS / "runs"), "--file", str(example / "report.yaml"), "--out", "report"]
    typeset = ["pdflatex", "-interaction=nonstopmode", "paper"]
    for command in ([*_HARNESS, *report], typeset, ["bibtex", "paper"], typeset, typeset):
        run_command(command, str(folder))
    run_command(["pdftoppm", "-png", "-r", "100", "paper.pdf", "page"], str(folder))

    pages = [ImageOps.expand(Image.open(file), border=1, fill="grey") for file in sorted(folder.glob("page-*.png"))]
    spread = Image.new("RGB", (len(pages) * pages[0].width, pages[0].height))
    for index, page in enumerate(pages):
        spread.paste(page, (index * page.width, 0))
    spread.save(IMAGES / "example-paper.png")


def mlflow_pages(folder: Path) -> None:
    """Of each method's own run on wiki-tasks."""
    workspace = Workspace.at(folder / "workspace")
    tracker = Tracker(workspace)
    for run in sorted((RESULTS / "runs").iterdir()):
        record = RunRecord.read(run)
        if record.ablation is None and record.data.name == "wiki-tasks":
            tracker.upload(record, run)

    with _serving(workspace) as (overview, curves), sync_playwright() as driver:
        only_this_machine = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {UI_HOST}"
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=[only_this_machine])
        page = browser.new_page(viewport={"width": 1400, "height": 820})
        page.set_default_timeout(120_000)
        page.goto(overview)
        page.get_by_text("seed 0").first.wait_for()
        page.get_by_role("button", name="Close", exact=True).last.click()  # the assistant, which opens on a first visit
        page.wait_for_timeout(_SETTLING_MS)
        page.screenshot(path=IMAGES / "mlflow-runs.png")

        page.goto("about:blank")
        page.goto(curves)
        for name in _CURVES_OF:
            row = page.locator(".ag-row", has=page.get_by_role("link", name=re.compile(f"^{name} ")))
            row.first.locator("label", has_text="Unhide run").click()
        page.locator(".scatterlayer .trace").first.wait_for()
        page.wait_for_timeout(_SETTLING_MS)
        page.screenshot(path=IMAGES / "mlflow-curves.png")


@contextmanager
def _serving(workspace: Workspace) -> Iterator[list[str]]:
    """Run `harness ui`, and give the first two addresses that it prints."""
    with socket.create_server((UI_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    log = workspace.root / "ui.log"
    command = [*_HARNESS, "ui", "--port", str(port), "--workspace", str(workspace.root)]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True) as server:
        while "Uvicorn running" not in log.read_text():
            if server.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(1)
        try:
            yield re.findall(r"http://\S+viewState\S+", log.read_text())[:2]
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        example_paper(Path(folder))
        mlflow_pages(Path(folder))


if __name__ == "__main__":
    main()
