import sys

import pytest
import torch

from benchmarks.device_check import VARIANTS, largest_gap, ranking_gap
from benchmarks.estimates import probed, ratios
from benchmarks.peak import count_operations
from benchmarks.timing import python_seconds
from harness.neural.fast import linear
from harness.registry import method_names
from harness.retriever import Hit
from harness.running.estimate import Estimate
from tests.builders import make_run
from tests.processes import succeed


def test_a_timed_command_that_fails_shows_its_error():
    with pytest.raises(SystemExit, match=r"(?s)status 1.*ZeroDivisionError"):
        python_seconds("-c", "1 / 0")


@pytest.mark.parametrize("onednn", [False, True])
def test_a_linear_layers_operations_are_counted_through_either_library(onednn, monkeypatch):
    monkeypatch.setattr(linear, "_prefers_onednn", lambda: onednn)
    assert count_operations(lambda: linear.linear(torch.ones(3, 5), torch.ones(7, 5))) == 2 * 3 * 5 * 7


def test_the_device_check_sees_another_loss_or_page_but_lets_ties_swap():
    assert largest_gap([4.0, 0.1], [5.0, 0.1]) == 0.25
    assert not largest_gap([4.0], [float("nan")]) <= 1
    assert largest_gap([4.0], []) > 1
    expected = [[Hit(0, 0.9), Hit(1, 0.5), Hit(2, 0.5)]]
    assert ranking_gap(expected, [[Hit(0, 0.9), Hit(2, 0.5), Hit(7, 0.5)]]) == 0
    assert ranking_gap(expected, [[Hit(1, 0.9), Hit(0, 0.5), Hit(2, 0.5)]]) == pytest.approx(0.4)


def test_the_device_check_has_every_method_with_neural_code_of_its_own():
    others = {"bm25", "title_match", "fusion", "direct", "retrain", "graft2"}
    assert {name.split()[0] for name in VARIANTS} == set(method_names()) - others


@pytest.mark.integration
def test_an_estimate_is_probed_afresh_and_set_against_the_finished_runs_cost(workspace):
    run = make_run(workspace, "bm25", "demo-24")
    record = run.execute()
    assert "probe" in probed(run.folder, workspace).source
    for cost in record.costs:
        cost.train_seconds, cost.search_seconds, cost.peak_memory_bytes = 3, 1, 400
    assert ratios(Estimate(40, 100, 0, "a probe"), record) == ["2.00x", "0.25x"]  # five sessions


# Runs a script as on a machine that lacks these packages, and on which the harness is not installed.
BARE = """
import importlib.metadata, runpy, sys
sys.modules.update(dict.fromkeys("mlflow optuna ir_measures loky matplotlib sqlalchemy harness.data".split()))
installed = importlib.metadata.distributions
def others(**options):
    return (each for each in installed(**options) if "continual" not in str(each.metadata.get("Name")))
importlib.metadata.distributions = others
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.integration
@pytest.mark.parametrize(
    ("script", "evidence", "count"),
    [
        ("device_check", "agrees", len(VARIANTS)),
        ("device_speed --queries 2 --repeats 1", "Same first page for 2 of 2", 1),
        ("dense_scale --vectors 600000 --dimensions 64 --pages 2000", "256 of 256", 1),
    ],
)
def test_a_check_runs_offline_from_a_bare_checkout(script, evidence, count):
    outcome = succeed(sys.executable, "-c", BARE, *f"benchmarks.{script}".split(), HF_HUB_OFFLINE="1")
    assert outcome.stdout.count(evidence) == count
