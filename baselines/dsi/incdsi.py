"""IncDSI (Kishore et al. 2023): a query encoder with an output row for each page, to which pages are added at once.

Both are trained in the base session and then frozen. A later page gets the row that makes it win for its own queries
and lose for those of every old page. No old row ever changes.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from baselines.dense.query_cache import QueryCache
from baselines.dense.query_limit import LongQueryTokens, QueryLimit
from baselines.dense.towers import Tower, TowerSettings
from baselines.dsi.indexing_accuracy import log_indexing_accuracy
from baselines.dsi.page_queries import PageQuerySettings, fit_generator, page_queries
from baselines.dsi.row_insertion import InsertionSettings, OutputRows
from baselines.dsi.settings import SMOKE
from harness._support.arrays import Ragged
from harness._support.iteration import chunks
from harness.documents import Query
from harness.neural.devices import pick_device, require_memory
from harness.neural.generative.backbone import PAIRS_AT_ONCE
from harness.neural.generative.query_generator import QueryGenerator
from harness.neural.pretrained import model_width
from harness.neural.tokenising import InputTokeniser, ShortMarkers
from harness.neural.training.examples import Examples
from harness.neural.training.loop import (
    SMOKE_TRAINING,
    UNREGULARISED_TRAINING,
    Loss,
    TrainingPhase,
    TrainingSettings,
    train,
)
from harness.neural.training.pairs import Pair, single_page_pairs
from harness.neural.weights import unfrozen
from harness.retriever import Context, ContinualRetriever, Labels, Outline, Ranking, Recipe, Session
from harness.settings import Scope, Settings
from harness.spaces import Range

_BYTES_PER_WEIGHT = 20  # float32: the row, its gradient, Adam's two moments, and the mean query
_OPENING_TOKENS = 32


class IncDSISettings(Settings):
    """The query encoder and its training, the queries that stand for a page, and how a page is added."""

    encoder: TowerSettings = TowerSettings()
    query_tokens: int = Field(256, ge=8, description="Longer queries are cut around what matters")
    long_query_tokens: LongQueryTokens = None
    short_markers: ShortMarkers = False
    queries: PageQuerySettings = PageQuerySettings()
    row_scale: float = Field(0, ge=0, description="A base page's row starts as so many times its opening's vector")
    row_boost: float = Field(1, gt=0, description="The rows' learning rate, over the encoder's")
    training: TrainingSettings = TrainingSettings(learning_rate=5e-5, batch_tokens=8192, epochs=20, clip_norm=1)
    insertion: Annotated[InsertionSettings, Scope.LATER] = InsertionSettings()
    optimise: Annotated[bool, Scope.LATER] = Field(True, description="false takes a page's mean query for its row")
    row_length: Annotated[float, Scope.LATER] = Field(1, gt=0, description="Of such a row, over the old rows' mean")

    def unused(self) -> set[str]:
        return {"row_length"} if self.optimise else {"insertion"}


class IncDSI(ContinualRetriever):
    """IncDSI: a frozen query encoder, and for each new page an output row from a small optimisation."""

    display_name = "IncDSI"
    table_order = 85
    ablation_names: ClassVar = {"no_optimisation": "IncDSI −Optimisation"}

    settings_type = IncDSISettings
    recipe = Recipe("incdsi", 1)
    follows_changes = True
    learns_later_labels = True
    profiles: ClassVar = {
        "smoke": {
            "encoder": {"model": "random:bert", "pooling": "mean"},
            "query_tokens": 64,
            "queries": {"generated": 1, "spans": 2, "backbone.model": "random:t5", "generator": SMOKE["generator"]},
            "training": {**SMOKE_TRAINING, "max_steps": 8},
        },
        "laptop": {
            "encoder": {"model": "sentence-transformers/all-MiniLM-L6-v2", "pooling": "mean", "normalise": True},
            "query_tokens": 48,
            "long_query_tokens": 256,
            "short_markers": True,
            "queries": {"generated": 0, "spans": 6},
            "row_scale": 20,
            "row_boost": 200,
            "training": {**UNREGULARISED_TRAINING, "learning_rate": 1e-4, "batch_tokens": 2048, "budget": 400_000},
        },
    }
    ablations: ClassVar = {"no_optimisation": {"optimise": False}}
    space: ClassVar = {
        "insertion.balance": Range(0.05, 0.95),
        "insertion.new_margin": Range(0.0, 15.0),
        "insertion.old_margin": Range(0.0, 15.0),
        "insertion.decay": Range(1e-8, 1e-1, log=True),
        "row_length": Range(0.8, 1.25),
    }
    citation = """
        @inproceedings{kishore2023incdsi,
          title = {{IncDSI}: Incrementally Updatable Document Retrieval},
          author = {Kishore, Varsha and Wan, Chao and Lovelace, Justin and Artzi, Yoav and Weinberger, Kilian Q.},
          booktitle = {Proceedings of the 40th International Conference on Machine Learning},
          year = {2023},
        }
    """

    settings: IncDSISettings

    @classmethod
    def check(cls, settings: IncDSISettings, outline: Outline, context: Context) -> None:
        if settings.queries.generated:
            outline.require_training_queries(
                "incdsi's query generator", "Or do without it: --set queries.generated=0 --set queries.spans=6."
            )
        weights = outline.pages * (settings.encoder.dimensions or model_width(settings.encoder.model))
        require_memory(
            weights * _BYTES_PER_WEIGHT,
            pick_device(context.device),
            f"Output rows for {outline.pages:,} pages are {weights / 1e9:.1f} billion weights. Training them",
            "Use fewer pages (`harness data prepare --max-pages`), or lower encoder.dimensions.",
        )

    def learn_base(self, session: Session, labels: Labels) -> None:
        self._generator = fit_generator(session, labels, self.settings.queries, self.context)
        self._adopt(Tower.start(self.settings.encoder, self.context, session.seed_for("weights")))
        self._query_limit.make_room_for(labels.train, self.context.reporter)
        phase = TrainingPhase.within(session, "indexing", self.context)
        examples = self._spooled_queries(session, single_page_pairs(labels.train), phase)
        rows = self._train(session, examples, phase)
        self._output = OutputRows(np.array(session.new), rows, self._mean_vectors(examples, session.new))
        self._log_indexing_accuracy(session)

    def _adopt(self, tower: Tower) -> None:
        self._tower = tower
        self._query_limit = QueryLimit(tower, self.settings)
        self._opening_tokeniser = InputTokeniser(tower.tokenizer, _OPENING_TOKENS)
        self._queries = QueryCache(self._encode_queries)

    def _spooled_queries(self, session: Session, labelled: Iterable[Pair], phase: TrainingPhase) -> Examples:
        """The real queries, and those that are made for the new pages. Each has its page's number as its target."""

        def tokenised(pairs: Sequence[Pair]) -> Examples:
            encoded = self._query_limit.tokeniser.pairs(pairs)
            pages = Ragged.of([pair.pages for pair in pairs])
            return Examples(Ragged.of(encoded.tokens), pages, pages)

        new_pages = self.context.reporter.track(session.new, "Making queries")
        pairs = chain(labelled, page_queries(session, new_pages, self._generator, self.settings.queries))
        return phase.spool(map(tokenised, chunks(pairs, PAIRS_AT_ONCE)))

    def _train(self, session: Session, examples: Examples, phase: TrainingPhase) -> np.ndarray:
        """Train the encoder and the rows to classify each query as its page, and return the rows."""
        settings = self.settings
        device = self._tower.body.device
        start = np.zeros((len(session.new), self._tower.dimensions), np.float32)
        if settings.row_scale:
            start = settings.row_scale * self._opening_vectors(session, session.new)
        output = nn.ParameterDict({"rows": nn.Parameter(torch.as_tensor(start, device=device))})
        model = nn.ModuleDict({"encoder": self._tower, "output": output})

        def cross_entropy(batch: Examples) -> Tensor:
            logits = self._tower(batch.sources) @ output["rows"].T
            pages = torch.as_tensor(batch.targets.values, dtype=torch.long, device=device)
            return functional.cross_entropy(logits.float(), pages, label_smoothing=settings.training.label_smoothing)

        loss = Loss(cross_entropy, boosts={"output.rows": settings.row_boost})
        with unfrozen(model, settings.training.dropout):
            train(model, loss, examples, settings.training, phase)
        return output["rows"].detach().cpu().numpy()

    def _mean_vectors(self, examples: Examples, pages: range) -> np.ndarray:
        """For each of the pages, the mean vector of its queries."""
        places = examples.targets.values - pages.start
        sums = np.zeros((len(pages), self._tower.dimensions), np.float32)
        for first in self.context.reporter.track(range(0, len(examples), PAIRS_AT_ONCE), "Embedding queries"):
            rows = np.arange(first, min(first + PAIRS_AT_ONCE, len(examples)))
            np.add.at(sums, places[rows], self._tower.vectors(examples.sources.take(rows), precise=True))
        return sums / np.bincount(places, minlength=len(pages))[:, None].astype(np.float32)

    def learn(self, session: Session) -> None:
        retired_rows = self._output.remove(list(session.retired))
        if session.new:
            origins = {new: retired_rows[old] for old, new in session.retired.items() if new is not None}
            labelled = single_page_pairs(session.train_queries)
            of_new_pages = (pair for pair in labelled if pair.pages[0] in session.new)  # an old row never changes
            examples = self._spooled_queries(
                session, of_new_pages, TrainingPhase.within(session, "queries", self.context)
            )
            means = self._mean_vectors(examples, session.new)
            if self.settings.optimise:
                self._output.insert(session.new, means, origins, self.settings.insertion, self.context.reporter)
            else:
                self._output.append_means(session.new, means, self.settings.row_length)
        self._log_indexing_accuracy(session)

    def _opening_vectors(self, session: Session, pages: Sequence[int]) -> np.ndarray:
        openings = self._opening_tokeniser.openings(session.corpus[page] for page in pages)
        return self._tower.vectors(openings, precise=True)

    def _log_indexing_accuracy(self, session: Session) -> None:
        def search_openings(pages: Sequence[int]) -> Sequence[Ranking]:
            return self._output.search(self._opening_vectors(session, pages), 1)

        log_indexing_accuracy(session, search_openings, self.context.reporter)

    def _encode_queries(self, inputs: list[tuple[int, ...]]) -> np.ndarray:
        return self._tower.vectors(Ragged.of(inputs), precise=True)

    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        if not queries:
            return []
        inputs = self._query_limit.tokeniser.queries(queries, self.context.reporter)
        vectors = self._queries.vectors([tuple(inputs[row].tolist()) for row in range(len(inputs))])
        return self._output.search(vectors, k)

    def save(self, folder: Path) -> None:
        self._tower.save(folder / "encoder")
        self._query_limit.save(folder)
        self._output.save(folder)
        if self._generator is not None:
            self._generator.save(folder / "generator")

    def load(self, folder: Path) -> None:
        queries = self.settings.queries
        self._adopt(Tower.load(folder / "encoder", self.settings.encoder, self.context))
        self._query_limit.load(folder)
        self._output = OutputRows.load(folder)
        self._generator = None
        if queries.generated:
            self._generator = QueryGenerator.load(folder / "generator", queries.generator, self.context)
