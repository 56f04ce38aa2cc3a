import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from harness._support.probing import all_rows, all_steps, probing
from harness.config import resolve
from harness.retriever import ContinualRetriever, Hit
from harness.running.runner import Run


@pytest.fixture
def clock(monkeypatch):
    """Stands still unless a test moves it."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return now


def test_a_probe_counts_the_steps_that_it_skips_but_not_the_warm_up(clock):
    with probing() as skipped:
        for step in all_steps(range(100), 100):
            clock[0] += 2 if step else 50
    assert (clock[0], skipped.seconds) == (56, 192)
    assert list(all_steps(range(100), 100)) == list(range(100))


@pytest.mark.parametrize("kind", [np.array, list])
def test_a_probe_gives_every_row_an_output_from_nearby(clock, kind):
    def compute(rows):
        clock[0] += len(rows)
        return kind(rows)

    with probing() as skipped:
        outputs = all_rows(compute, 480)
    assert (clock[0], skipped.seconds) == (48, 432)
    assert list(outputs) == [row - row % 10 for row in range(480)]
    assert list(all_rows(compute, 480)) == list(range(480))


@pytest.fixture
def steady(clock):
    class Steady(ContinualRetriever):
        def learn_base(self, session, labels):
            for _ in all_steps(range(1000), 1000):
                clock[0] += 1

        def learn(self, session):
            clock[0] += 30

        def search(self, queries, k):
            clock[0] += len(queries)
            return [[Hit(0, 1.0)] for _ in queries]

        def save(self, folder):
            pass

        def load(self, folder):
            pass

    return Steady


def total_seconds(record):
    return sum(cost.train_seconds + cost.search_seconds for cost in record.costs)


@pytest.mark.parametrize("cells", ["all", "ends"])
def test_the_estimate_of_a_steady_method_is_its_cost(steady, workspace, cells):
    run = Run(resolve(steady, overrides={"evaluation.cells": cells}), workspace)
    assert run.estimate() is None
    estimate = run.estimate(probes=True)
    assert run.missing_stages() == set(run.plan.stage_keys())
    assert run.estimate() == estimate
    assert estimate.memory_bytes > 0

    begun = total_seconds(run.execute(sessions=2))
    assert run.estimate().seconds == pytest.approx(estimate.seconds - begun)
    assert total_seconds(run.execute()) == pytest.approx(estimate.seconds)
    assert run.estimate(probes=True) is None


@pytest.fixture
def hungry(steady, clock, monkeypatch):
    """Holds a byte for each query of its largest search, and is probed with one query a session."""
    batch_sizes = [0]

    class Hungry(steady):
        seconds_per_query = 0.01

        def search(self, queries, k):
            if len(queries) > max(batch_sizes):
                batch_sizes.append(len(queries))
                time.sleep(0.5)  # until the memory has been sampled
            clock[0] += self.seconds_per_query * len(queries)
            return [[Hit(0, 1.0)] for _ in queries]

    monkeypatch.setattr("harness.running.probe._QUERIES_PER_SESSION", 1)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda process: SimpleNamespace(rss=max(batch_sizes)))
    return Hungry


def test_a_probe_takes_the_memory_of_the_runs_largest_search(hungry, workspace):
    run = Run(resolve(hungry), workspace)
    estimate = run.estimate(probes=True)
    assert estimate.memory_bytes == max(cost.peak_memory_bytes for cost in run.execute().costs)


def test_a_probe_of_a_slow_search_takes_only_the_queries_that_it_has_time_for(hungry, workspace):
    hungry.seconds_per_query = 10
    assert Run(resolve(hungry), workspace).estimate(probes=True).memory_bytes == 4


def test_a_run_with_another_seed_is_known_without_a_probe(steady, workspace):
    config = resolve(steady)
    record = Run(config, workspace).execute()
    estimate = Run(config.with_values({"seed": 1}), workspace).estimate()
    assert (estimate.seconds, estimate.source) == (total_seconds(record), "an earlier run")
    assert "at least" not in str(estimate)
    assert Run(config.with_values({"seed": 1, "evaluation.max_queries": 2}), workspace).estimate() is None


def test_a_probe_leaves_the_results_as_they_are_and_opens_the_run(harness, tmp_path):
    command = ("run", "--method", "fusion", "--profile", "smoke", "--data", "demo-24")
    assert harness(*command, "--dry-run", "--no-probe", "--json").json["estimate"] is None
    assert harness(*command, "--dry-run", "--json").json["estimate"]["seconds"] > 0
    probed = harness(*command, "--json")
    assert probed.err.startswith("Estimate, from a probe")
    assert ", in at least " in probed.err
    assert harness(*command, "--json", "--force").json["matrix"] == probed.json["matrix"]


def test_a_probe_that_takes_too_long_is_given_up(harness, monkeypatch):
    monkeypatch.setattr("harness.running.probe._MOST_MINUTES", 0)
    outcome = harness("run", "--method", "bm25", "--dry-run", "--json")
    assert outcome.json["estimate"] is None
    assert 'still at "Indexing pages"' in outcome.err
