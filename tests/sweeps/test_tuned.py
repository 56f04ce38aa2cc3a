"""Tuned values do not meet their tuning queries as test queries without a warning."""

import pytest
import yaml

from harness.config import resolve, resolve_values
from harness.data.benchmarks.demo.generate import write_demo
from harness.retriever import Context
from harness.running.runner import Run
from harness.spaces import Choice
from harness.workspace import Workspace
from sweeps.sweep import Sweep, SweepOptions
from sweeps.tuned import overlap_notice

SPLIT = {"split.sessions": 1, "split.train_share": 0.5, "split.validation_share": 0.5}
SPACE = {"k1": Choice(1.23456, 2.5), "b": Choice(0.75)}
WINNER = {"k1": 1.23456, "b": 0.75}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Without train queries, as `split.train_share` asks."""
    folder = tmp_path_factory.mktemp("data") / "questions"
    write_demo(folder, 24)
    for file in folder.glob("*-train-*"):
        file.unlink()
    return str(folder)


def tuned_study(workspace, data, split, scores, space=SPACE):
    """A grid's trials, run in this process and given these scores. Returns what best.yaml says."""
    config = resolve("bm25", data=data, overrides=split)
    sweep = Sweep(config, SweepOptions(space, sampler="grid"), workspace, Context())
    for score in scores:
        claim = sweep.study.claim(len(scores))
        trial = config.with_values({"evaluation.queries": "validation", **claim.trial.params})
        Run(trial, workspace, folder=sweep.study.folder_of(claim.origin)).execute()
        sweep.study.finish(claim, "complete", values=[score])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweeps.results.sweep_plots", lambda *_: {})
        sweep.results().write()
    return yaml.safe_load((sweep.study.folder / "best.yaml").read_text())


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, data):
    workspace = Workspace.at(tmp_path_factory.mktemp("tuned"))
    return workspace, tuned_study(workspace, data, SPLIT | {"split.seed": 3}, [2, 1])


@pytest.mark.parametrize(
    ("overrides", "is_warned"),
    [
        (WINNER | {"split.seed": 3}, False),
        (WINNER | {"split.seed": 4}, True),
        (WINNER | {"split.seed": 4, "split.partition_seed": 3}, False),
        (WINNER | {"split.seed": 3, "split.train_share": 0}, True),
        (WINNER | {"split.seed": 3, "split.train_share": 0.7}, False),
        (WINNER | {"split.seed": 4, "evaluation.queries": "validation"}, False),
        ({"k1": 1.235, "split.seed": 4}, True),
        ({"k1": 2.5, "b": 0.75, "split.seed": 4}, True),
        ({"k1": 1.7, "b": 0.75, "split.seed": 4}, False),
        ({"split.seed": 4}, False),
    ],
)
def test_tuned_values_under_another_partition_get_a_warning(overrides, is_warned, tuned, data):
    workspace, _ = tuned
    notice = overlap_notice(resolve("bm25", data=data, overrides=SPLIT | overrides), workspace)
    assert (notice is not None) == is_warned
    assert notice is None or "split.partition_seed=3" in notice


def test_other_data_gets_none(tuned):
    workspace, _ = tuned
    assert overlap_notice(resolve("bm25", data="demo-36", overrides=SPLIT | WINNER), workspace) is None


def test_the_best_file_keeps_the_partition_under_any_split_seed(tuned):
    workspace, best = tuned
    repeat = resolve_values(best).with_values({"split.seed": 9})
    assert repeat.protocol.split.query_seed == 3
    assert overlap_notice(repeat, workspace) is None


def test_tuning_once_for_each_partition_gets_no_warning(workspace, data):
    first = tuned_study(workspace, data, SPLIT | {"split.seed": 3}, [2, 1])
    second = tuned_study(workspace, data, SPLIT | {"split.seed": 4}, [1, 2])
    assert [overlap_notice(resolve_values(best), workspace) for best in (first, second)] == [None, None]
    assert overlap_notice(resolve_values(first).with_values({"split.partition_seed": 4}), workspace)


def test_a_study_of_this_partition_clears_only_the_values_that_it_chose(workspace, data):
    tuned_study(workspace, data, SPLIT | {"split.seed": 3}, [2, 1], {"k1": SPACE["k1"]})
    tuned_study(workspace, data, SPLIT | {"split.seed": 4}, [2, 1], {"b": Choice(0.75, 0.1)})
    config = resolve("bm25", data=data, overrides=SPLIT | WINNER | {"split.seed": 4})
    assert "tuned k1 on queries that are test queries here" in overlap_notice(config, workspace)
