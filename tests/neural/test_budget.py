"""A budget of tokens, and what a training that is cut short covers."""

import numpy as np
import pytest

from harness._support.arrays import Ragged
from harness.api.arguments import chosen_values, config_and_label
from harness.config import resolve
from harness.documents import LabelledQuery, Provenance, Task
from harness.neural.training.budget import session_budget
from harness.neural.training.examples import Examples
from harness.neural.training.loop import TrainingSettings
from harness.neural.training.schedule import Schedule
from harness.retriever import Labels
from tests.baselines.changing import listening_retriever
from tests.builders import make_run
from tests.doubles import ListCorpus, session_of

BUDGETED = ["sequential", "corpusbrainpp", "graft", "relabel", "dsipp", "clever", "murr"]


@pytest.mark.parametrize(("spreads", "least", "most"), [(True, 1, 1), (False, 0, 0.5)])
def test_a_capped_training_reaches_every_page_only_if_it_spreads(spreads, least, most):
    """As on KILT, there are more examples than one window of the shuffle holds, and those of a page are neighbours."""
    pages = np.repeat(np.arange(50_000, dtype=np.int32), 12)
    rows = Ragged(pages, np.arange(len(pages) + 1))
    schedule = Schedule(Examples(rows, rows, rows), batch_tokens=1000, steps=100, seed=0, spreads=spreads)
    trained = np.concatenate(list(schedule.batches()))
    coverage = schedule.coverage(range(10_000, 50_000))
    assert coverage.page_share == np.isin(np.arange(10_000, 50_000), pages[trained]).mean()
    assert least <= coverage.page_share <= most
    assert coverage.tokens == 2 * len(trained) == 2 * coverage.examples
    assert (np.concatenate(list(schedule.batches(60))) == np.concatenate(list(schedule.batches())[60:])).all()


@pytest.mark.parametrize(
    ("settings", "per_epoch", "steps"),
    [
        ({}, 100, 10),
        ({}, 4, 10),
        ({}, 1, 5),
        ({"min_steps": 12}, 1, 12),
        ({"max_steps": 3}, 9, 3),
        ({"epochs": 0}, 9, 0),
    ],
)
def test_a_budget_decides_the_steps(settings, per_epoch, steps):
    assert TrainingSettings(budget=1000, batch_tokens=100, **settings).steps(per_epoch) == steps


def corpus_of(count):
    text = " ".join(f"This is sentence {number} of a page that has a great many more of them." for number in range(40))
    return ListCorpus.of(*[(f"Page {number}", text) for number in range(count)])


@pytest.mark.parametrize("new_pages", [6, 400])
@pytest.mark.parametrize("method", BUDGETED)
def test_every_method_spends_the_same_tokens_on_few_pages_and_on_many(method, new_pages, tmp_path):
    training = "update__training" if method in ("sequential", "corpusbrainpp") else "update"
    settings = {"update__budget": 5000, f"{training}__max_steps": None, f"{training}__batch_tokens": 500}
    retriever, heard = listening_retriever(method, **settings)
    labels = [LabelledQuery(f"what is Page {page}", Task.GENERIC, ((Provenance(page),),)) for page in range(8)]
    tasks = (Task.FACT_CHECKING, Task.GENERIC)
    retriever.learn_base(session_of(corpus_of(8), tmp_path / "0", tasks=tasks), Labels(labels))
    heard.measures.clear()
    retriever.learn(session_of(corpus_of(8 + new_pages), tmp_path / "1", first_new=8, tasks=tasks))
    spent = sum(value for name, value in heard.measures.items() if name.endswith("/tokens"))
    assert spent == pytest.approx(5000, rel=0.2)
    reached = [value for name, value in heard.measures.items() if name.endswith("/new_pages_targeted")]
    assert (min(reached) == 1) == (new_pages == 6)


def test_the_held_out_loss_is_measured_where_one_pair_a_page_is_always_its_lead_sentence(tmp_path):
    retriever, heard = listening_retriever("corpusbrainpp", update__budget=1000, pseudo_queries__generic=1)
    labels = [LabelledQuery(f"what is Page {page}", Task.GENERIC, ((Provenance(page),),)) for page in range(8)]
    retriever.learn_base(session_of(corpus_of(8), tmp_path / "0"), Labels(labels))
    retriever.learn(session_of(corpus_of(14), tmp_path / "1", first_new=8))
    assert heard.measures["generic/held_out_loss"] > 0


@pytest.mark.parametrize(("budget", "tokens"), [(20, 20), (50_000, 40), (200_000, 40), (800_000, 160)])
def test_a_small_session_gets_four_tokens_a_word_and_more_under_a_larger_budget(budget, tokens):
    ten_words = ListCorpus.of(("Page", "word " * 9))
    assert session_budget(budget, ten_words, range(1)) == tokens


def test_each_letter_of_a_script_without_spaces_earns_as_a_word():
    assert session_budget(200_000, ListCorpus.of(("北京", "北京是中国的首都")), range(1)) == 40


def test_laptop_gives_them_one_budget_and_paper_spreads_its_capped_steps():
    assert len({resolve(method).values()["update.budget"] for method in BUDGETED}) == 1
    assert resolve("corpusbrainpp", profile="paper").values()["update.training.spread"]


def test_a_setting_that_the_user_turns_off_is_marked_and_stays_off_when_the_run_is_repeated(workspace, tmp_path):
    run = make_run(workspace, "two_tower", ablation="bow", split__sessions=1, encoder__embedding_std=None)
    record = run.execute()
    assert record.changed["encoder.embedding_std"] is None and "encoder.embedding_std" not in record.settings
    (tmp_path / "copy.yaml").write_text((run.folder / "config.yaml").read_text())
    repeated, _ = config_and_label(chosen_values(tmp_path / "copy.yaml", None, {}))
    assert repeated.values() == record.settings
