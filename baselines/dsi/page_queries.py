"""The queries that stand for a page in IncDSI, which never encodes a page itself."""

from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import Field, model_validator

from harness._support.iteration import chunks
from harness.neural.generative.backbone_settings import Seq2SeqSettings
from harness.neural.generative.query_generator import GeneratorSettings, QueryGenerator
from harness.neural.pretrained import Pretrained
from harness.neural.training.loop import TrainingPhase
from harness.neural.training.pairs import Pair, single_page_pairs
from harness.neural.training.sampling import page_samplers
from harness.retriever import Context, Labels, Session
from harness.settings import Settings
from harness.text import sentences

_PAGES_AT_ONCE = 256


class PageQuerySettings(Settings):
    """How many queries of each kind a page gets. The paper has only generated ones."""

    generated: int = Field(15, ge=0, description="Queries per page from a generator that is trained on R0")
    spans: int = Field(0, ge=0, description="Queries per page that are its title and a span of one of its sentences")
    span_words: int = Field(10, ge=1, description="The length of such a span")
    backbone: Seq2SeqSettings = Seq2SeqSettings(model="google-t5/t5-base")
    generator: GeneratorSettings = GeneratorSettings()

    @model_validator(mode="after")
    def _gives_queries(self) -> Self:
        if not self.generated and not self.spans:
            raise ValueError("a page needs queries; raise queries.generated or queries.spans")
        return self

    def unused(self) -> set[str]:
        unused = {"backbone.input_tokens"} if self.generated else {"backbone", "generator"}
        return unused if self.spans else unused | {"span_words"}


def fit_generator(
    session: Session, labels: Labels, settings: PageQuerySettings, context: Context
) -> QueryGenerator | None:
    if not settings.generated:
        return None
    start = Pretrained.load(settings.backbone.model, "AutoModelForSeq2SeqLM", context, session.seed_for("generator"))
    phase = TrainingPhase.within(session, "generator", context)
    pairs = single_page_pairs(labels.train)
    return QueryGenerator.fit(start, pairs, session.corpus, settings.backbone, settings.generator, phase)


def page_queries(
    session: Session, pages: Iterable[int], generator: QueryGenerator | None, settings: PageQuerySettings
) -> Iterator[Pair]:
    """The generated queries and the spans of each page."""
    for chunk in chunks(pages, _PAGES_AT_ONCE):
        if generator is not None:
            repeated = [page for page in chunk for _ in range(settings.generated)]
            seed = session.seed_for("generated queries", chunk[0])
            texts = generator.texts((session.corpus[page] for page in repeated), seed)
            yield from (Pair(text, (page,)) for page, text in zip(repeated, texts, strict=True))
        for sampler in page_samplers(session.corpus, chunk, session.seed_for("spans")):
            page_sentences = sentences(sampler.page) if settings.spans else []
            for _ in range(settings.spans):
                span = sampler.ngram(sampler.random.choice(page_sentences), settings.span_words)
                yield Pair(f"{sampler.page.title} {span}", (sampler.page.number,))
