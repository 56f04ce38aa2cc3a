"""The training pairs of a later session: grafts of new and of old pages, and some labelled pairs as they are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
import pyarrow as pa

from harness.documents import Page
from harness.neural.generative.backbone import Backbone
from harness.neural.tokenising import InputTokeniser
from harness.neural.training.budget import filling_factor, session_budget
from harness.neural.training.pairs import Pair, later_pairs, table_pairs
from harness.neural.training.sampling import page_samplers
from harness.retriever import Context, Session
from harness.text import name_of_page
from methods.corpusbrain.title_vectors import title_embedder
from methods.graft.demand import apportioned, in_links
from methods.graft.donors import nearest_donors, templates_by_page
from methods.graft.name_index import NameIndex
from methods.graft.names import bare, names_used
from methods.graft.settings import GraftSettings, MixSettings
from methods.graft.templates import Template

_NAME_ALONE = Template(("", ""), is_lower_case=False, is_dialogue=False)
_PROBED_PAIRS = 256


def within_budget(settings: GraftSettings, session: Session, labelled: pa.Table, backbone: Backbone) -> GraftSettings:
    """The settings with a mix that fills the session's budget, if there is one. Its own labels come on top."""
    update = settings.update
    tokens = session_budget(update.budget, session.corpus, session.new)
    if tokens is None:
        return settings

    def drawn_tokens() -> float:
        sample = _sample_rows(labelled, _PROBED_PAIRS, session.seed_for("probe"))
        pair_tokens = backbone.count_tokens(table_pairs(sample)) / max(1, len(sample))  # a graft is about as long
        return pair_tokens * settings.mix.pairs_per_page * len(session.new)

    mix = settings.mix.times(filling_factor(tokens, update.epochs, drawn_tokens))
    budget = update.with_labels_on_top(tokens, backbone.count_tokens(later_pairs(session)))
    return settings.model_copy(update={"mix": mix, "update": update.with_budget(budget)})


def training_pairs(
    session: Session,
    labelled: pa.Table,
    index: NameIndex,
    tokeniser: InputTokeniser,
    settings: GraftSettings,
    context: Context,
) -> Iterator[Pair]:
    """Yield the session's own labelled pairs, a sample of earlier ones, and then the grafts that are made of both.

    `labelled` holds the pairs of all sessions so far, this one's last.
    """
    reporter = context.reporter
    own = list(later_pairs(session))
    yield from own
    earlier = labelled.slice(0, len(labelled) - len(own))
    replay_count = round(settings.mix.replay * len(session.new))
    replayed = _sample_rows(earlier, replay_count, session.seed_for("replay"))
    reporter.measure("replayed_pairs", len(replayed))
    yield from table_pairs(replayed)
    if not settings.mix.has_grafts or not session.new:
        return
    donor_pairs = _sample_rows(labelled, settings.donors.queries, session.seed_for("templates"))
    templates = templates_by_page(table_pairs(donor_pairs), session.corpus, tokeniser)
    reporter.measure("templates", sum(len(of_donor) for of_donor in templates.values()))
    if not templates:
        reporter.notice("No query of R0 names its gold page, so pages are learned from their names alone.")
        templates = {session.new.start: [_NAME_ALONE]}
    yield from _grafts(session, templates, index, settings, context)


def _sample_rows(table: pa.Table, count: int, seed: int) -> pa.Table:
    """At most `count` random rows, in the table's order."""
    random = np.random.default_rng(seed)
    rows = random.choice(len(table), min(count, len(table)), replace=False)
    return table.take(np.sort(rows))


def _grafts(
    session: Session, templates: dict[int, list[Template]], index: NameIndex, settings: GraftSettings, context: Context
) -> Iterator[Pair]:
    counts = _graft_counts(session, settings.mix)
    donors_of_pages: Iterator[Sequence[int]]
    if settings.donors.nearest:
        embed = title_embedder(session, settings.donors, context)
        donors_of_pages = nearest_donors(counts, list(templates), settings.donors.nearest, embed)
    else:
        donors_of_pages = repeat(list(templates), len(counts))
    pages = context.reporter.track(counts, "Grafting")
    samplers = page_samplers(session.corpus, pages, session.seed_for("grafts"))
    for sampler, donors in zip(samplers, donors_of_pages, strict=True):
        page = sampler.page
        random = sampler.random
        own_names = _own_names(page, index)
        for _ in range(counts[page.number]):
            donor = random.choice(donors)
            template = random.choice(templates[donor])
            wants_alias = random.random() < settings.mix.alias_share
            if wants_alias and own_names:
                [name] = random.choices(list(own_names), weights=list(own_names.values()))
            else:
                name = bare(name_of_page(page))
            yield template.grafted(name, page.number)


def _graft_counts(session: Session, mix: MixSettings) -> Counter[int]:
    """The number of grafts for each page that gets any, with the new pages first."""
    weights = np.zeros(len(session.corpus))  # a retired page gets no graft
    weights[np.asarray(session.corpus.current_numbers())] = 1
    if mix.link_power:
        links = in_links(session.corpus, np.random.default_rng(session.seed_for("links")))
        weights *= (1 + links) ** mix.link_power
    random = np.random.default_rng(session.seed_for("shares"))
    new = session.new
    new_draws = apportioned(new, weights, mix.new * len(new), random)
    old_draws = apportioned(range(new.start), weights, mix.old * len(new), random)
    return Counter(new_draws + old_draws)


def _own_names(page: Page, index: NameIndex) -> dict[str, int]:
    """The page's names and their uses, without those that are mostly other pages', which would confuse the model."""
    return {name: uses for name, uses in names_used(page).items() if index.claim(name, page.number) > 0.5}
