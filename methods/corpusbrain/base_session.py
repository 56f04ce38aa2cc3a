"""The base session (§3.1): pre-training on its pages (D0), then fine-tuning on its labelled queries (R0).

Every method of the family starts with it, so it is trained once and stored in one form.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness._support.iteration import evenly_spaced
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.training.budget import estimated_total, filling_factor, session_budget
from harness.neural.training.loop import TrainingPhase, TrainingSettings
from harness.neural.training.pairs import Pair, labelled_pairs, pair_table, table_pairs
from harness.neural.training.sampling import page_samplers
from harness.retriever import Context, Labels, Recipe, Session
from harness.settings import Scope, Settings
from methods.corpusbrain.pretraining import PretrainingTasks, pretraining_pairs
from methods.corpusbrain.relations import relation_examples

RECIPE = Recipe("corpusbrain", 2)

_VALIDATION_QUERIES = 256

KeptLabels = dict[str, pa.Table]
"""The tables made of R0 that later sessions may need, since they are not given R0 again.

`pairs` holds the fine-tuning pairs, and `relations` the relation detector's examples.
"""


class BaseSessionSettings(Settings):
    """The backbone, and how it is pre-trained and fine-tuned."""

    backbone: Annotated[BackboneSettings, Scope.BASE] = BackboneSettings()
    pretraining_tasks: Annotated[PretrainingTasks, Scope.BASE] = PretrainingTasks()
    pretraining: Annotated[TrainingSettings, Scope.BASE] = TrainingSettings(batch_tokens=8192)
    finetuning: Annotated[TrainingSettings, Scope.BASE] = TrainingSettings(min_steps=10_000, max_steps=10_000)

    def unused(self) -> set[str]:
        return {"pretraining", "finetuning"} if self.backbone.checkpoint else set()


def learn_base_session(
    session: Session, labels: Labels, settings: BaseSessionSettings, context: Context
) -> tuple[Backbone, KeptLabels]:
    """Train a backbone, and record its loss on held-out queries. Returns it with what is kept of the labels."""
    kept = {
        "relations": relation_examples(labels.train, session.corpus),
        "pairs": pair_table(labelled_pairs(labels.train)),
    }
    backbone = trained_backbone(session, kept["pairs"], settings, context)
    with context.reporter.untimed():
        held_out = list(labelled_pairs(evenly_spaced(labels.validation, _VALIDATION_QUERIES)))
        if held_out:
            context.reporter.measure("finetuning/held_out_loss", backbone.loss(backbone.model, held_out))
    return backbone, kept


def trained_backbone(session: Session, labelled: pa.Table, settings: BaseSessionSettings, context: Context) -> Backbone:
    """A new backbone, pre-trained on every current page and then fine-tuned on the labelled pairs of all tasks.

    One that is loaded from `backbone.checkpoint` only gets the pages' titles, and is not trained.
    """
    backbone = Backbone.start(settings.backbone, context, session.seed_for("weights"))
    backbone.add_titles(replace(session, new=range(len(session.corpus))))
    if settings.backbone.checkpoint:
        return backbone
    with backbone.training() as model:
        _pretrain(backbone, model, session, settings, context)
        pairs = table_pairs(labelled)
        backbone.fit(model, pairs, settings.finetuning, TrainingPhase.within(session, "finetuning", context))
    return backbone


def _pretrain(
    backbone: Backbone, model: Any, session: Session, settings: BaseSessionSettings, context: Context
) -> None:
    """Train `model` on pairs from every current page: as many as fill the budget, if there is one."""
    pages = session.corpus.current_numbers()
    tasks = settings.pretraining_tasks

    def pairs_of(numbers: Iterable[int], rates: PretrainingTasks) -> Iterator[Pair]:
        for sampler in page_samplers(session.corpus, numbers, session.seed_for("pairs")):
            yield from pretraining_pairs(sampler, rates)

    def drawn_tokens() -> float:
        return estimated_total(lambda sample: backbone.count_tokens(pairs_of(sample, tasks)), pages)

    tokens = session_budget(settings.pretraining.budget, session.corpus, pages)
    factor = filling_factor(tokens, settings.pretraining.epochs, drawn_tokens)
    pairs = pairs_of(context.reporter.track(pages, "Drawing pairs"), tasks.times(factor))
    phase = TrainingPhase.within(session, "pretraining", context)
    backbone.fit(model, pairs, settings.pretraining.with_budget(tokens), phase)


def save_labels(labels: KeptLabels, folder: Path) -> None:
    for name, table in labels.items():
        pq.write_table(table, folder / f"{name}.parquet", compression="zstd")


def load_labels(folder: Path) -> KeptLabels:
    return {file.stem: pq.ParquetFile(file).read() for file in folder.glob("*.parquet")}
