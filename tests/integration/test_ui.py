import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from harness.tracking import Tracker
from tests.builders import make_run

pytestmark = pytest.mark.integration


def test_the_ui_serves_the_run(tracked_workspace):
    tracker = Tracker(tracked_workspace)
    make_run(tracked_workspace, "title_match").execute(observer=tracker)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "harness", "ui", "--port", str(port), "--workspace", tracked_workspace.root]
    fetch, site = urllib.request.build_opener(urllib.request.ProxyHandler({})).open, f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            for _ in range(120):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            run = json.load(fetch(f"{site}/api/2.0/mlflow/runs/get?run_id={tracker.run_id}", timeout=60))["run"]
            table = fetch(f"{site}/get-artifact?run_id={tracker.run_id}&path=record/summary.csv", timeout=60).read()
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    assert run["info"]["run_name"].startswith("title_match")
    assert table.startswith(b"level,name,vp0")
