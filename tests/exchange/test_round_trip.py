"""What an import keeps of the run that was exported, beyond the order of its pages."""

import pytest

from harness._support.reporter import Reporter
from harness.data.catalog import Catalog
from harness.exchange.export import export_run, export_sessions
from harness.exchange.importing import import_run
from harness.metrics.drift import stand_for_ranks
from harness.records.final_measures import with_final_measures
from harness.records.frames import read_table, write_table
from harness.workspace import Workspace
from tests.builders import make_run
from tests.running.rankers import Frozen


class FavoursLaterPages(Frozen):
    def score(self, query, page):
        return super().score(query, page) + page.number


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return Workspace.at(tmp_path_factory.mktemp("round-trip"))


@pytest.fixture(scope="module")
def frozen(place):
    """The folder of a run that forgets nothing, and whose later pages push the earlier ones out."""
    settings = {"split.shares": [1, 3], "evaluation.depth": 5, "evaluation.metric": "mrr"}
    run = make_run(place, FavoursLaterPages, "demo-60", **settings)
    summary = run.execute().summary()
    assert summary.drift == 0 < summary.drift_undecided
    return run.folder


def imported(folder, workspace, file_format=None):
    return import_run(folder, "Elsewhere", workspace, None, {}, Reporter(), file_format)


def test_of_two_formats_the_one_with_scores_is_read(frozen, place, tmp_path):
    export_run(frozen, tmp_path)
    record, _ = imported(tmp_path, place)
    assert record.summary().drift == 0


@pytest.mark.parametrize("line", [None, "{0} {2} {3}", "{0} Q0 {2} {3} -{3} tag"])
def test_ranks_alone_give_no_estimate_of_drift(line, frozen, place, tmp_path):
    export_run(frozen, tmp_path, ["trec" if line else "kilt"])
    for file in tmp_path.rglob("*.run"):
        file.write_text("\n".join(line.format(*text.split()) for text in file.read_text().splitlines()))
    record, _ = imported(tmp_path, place)
    assert record.summary().drift is None
    assert record.summary().bwt > 0
    assert "Drift and crowding are left out" in record.notices[-1]


def test_an_export_without_scores_gains_none(frozen, place, tmp_path):
    export_run(frozen, tmp_path / "first", ["kilt"])
    _, without_scores = imported(tmp_path / "first", place)
    export_run(without_scores, tmp_path / "second")
    assert not any('"score"' in file.read_text() for file in (tmp_path / "second").rglob("*-guess.jsonl"))
    record, _ = imported(tmp_path / "second", place)
    assert record.summary().drift is None


def test_the_ranks_that_the_first_release_stored_as_scores_give_no_drift(frozen, place, tmp_path):
    export_run(frozen, tmp_path)
    record, folder = imported(tmp_path, place)
    rankings = read_table(folder, "rankings")
    rankings["scores"] = [[-1.0, -2.0, -3.0, -4.0, -5.0]] * len(rankings)
    write_table(folder, "rankings", rankings)
    record.final_measures = {}
    assert with_final_measures(record, folder, ["mrr"]).summary().drift is None


@pytest.mark.parametrize(
    ("scores", "are_ranks"),
    [
        ([[-1, -3], [0], []], True),
        ([[1, 1 / 2, 1 / 3], [1, 1 / 2]], True),
        ([[3, 2, 1], [2, 1]], True),
        ([[-1.5, -2.5], [-1, -4]], False),
        ([[-1, -1, -2], [0, -2]], False),
        ([[0.9, 0.4], [0.9]], False),
        ([[]], False),
    ],
)
def test_scores_that_only_spell_out_the_order_are_told_from_a_systems_own(scores, are_ranks):
    assert stand_for_ranks(scores) == are_ranks


def test_a_default_that_was_chosen_against_the_benchmarks_own_setting_is_kept(workspace, tmp_path, monkeypatch):
    open_data = Catalog.open

    def with_own_join(*arguments, **named):
        data = open_data(*arguments, **named)
        data.store.manifest.settings["split.join"] = "first_gold"
        return data

    monkeypatch.setattr(Catalog, "open", with_own_join)
    run = make_run(workspace, "title_match", split__sessions=2, split__join="last_gold")
    original = run.execute()
    export_run(run.folder, tmp_path / "run")
    export_sessions(run.benchmark, run.data.name, tmp_path / "sessions")
    record, _ = imported(tmp_path / "run", workspace)
    assert "split.join" not in record.settings
    assert record.summary().matrix == original.summary().matrix

    (tmp_path / "sessions" / "benchmark.json").replace(tmp_path / "run" / "benchmark.json")
    assert imported(tmp_path / "run", workspace)[0].id == record.id
