"""Writes the demo as a folder in KILT's layout."""

import json
import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from string import Formatter
from typing import NamedTuple
from urllib.parse import quote

from harness._support.lines import Record
from harness._support.reporter import Reporter
from harness.data.benchmarks.demo.templates import LAST_TURNS, OPENINGS, WORDING
from harness.data.benchmarks.demo.world import KINDS, Entity, World
from harness.data.readers.kilt import SYNTHETIC_MARKER
from harness.documents import BULLET, HEADING, Task
from harness.errors import UserError
from harness.text import MENTION_END, MENTION_START, RELATION_MARK

VERSION = 1  # raise it when the files change, so that workspaces prepare the demo again
DEFAULT_PAGES = 150
MIN_PAGES = 2 * len(KINDS)
TASKS = {
    "claims": Task.FACT_CHECKING,
    "mentions": Task.ENTITY_LINKING,
    "slots": Task.SLOT_FILLING,
    "questions": Task.OPEN_DOMAIN_QA,
    "chats": Task.DIALOGUE,
}

_SHARE_WITH_TEST_QUERY = 0.7


class Draft(NamedTuple):
    """A query that could be asked, before it is chosen for a split."""

    text: str
    answer: str
    gold: list[Entity]


def write_demo(folder: Path, pages: int = DEFAULT_PAGES, seed: int = 0, reporter: Reporter | None = None) -> None:
    """Write the demo into `folder`. The same `pages` and `seed` always give the same files."""
    if pages < MIN_PAGES:
        raise UserError(f"The demo needs at least {MIN_PAGES} pages. Ask for more than {pages}.")
    reporter = reporter or Reporter()
    world = World(pages, seed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SYNTHETIC_MARKER).write_text("Generated data. Scores on it say nothing about real text.\n")
    (folder / "tasks.json").write_text(json.dumps(TASKS, indent=2))
    stems = ["knowledgesource"]
    for dataset in TASKS:
        stems += [f"{dataset}-train-kilt", f"{dataset}-dev-kilt"]
    with ExitStack() as stack:
        files = {stem: stack.enter_context((folder / f"{stem}.jsonl").open("w", encoding="utf-8")) for stem in stems}
        for index in reporter.track(range(pages), "Writing the demo"):
            entity = world.entity(index)
            files["knowledgesource"].write(_json_line(_page(world, entity)))
            for stem, query in _queries(world, entity):
                files[stem].write(_json_line(query))


def _json_line(record: Record) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


def _facts(world: World, entity: Entity) -> dict[str, str]:
    """The value of each field that a template may hold."""
    attributes = {field: str(getattr(entity, field)) for field in ("name", "alias", "trait", "year", "kind")}
    linked_names = {field: world.entity(index).name for field, index in entity.links.items()}
    return attributes | linked_names


def _page(world: World, entity: Entity) -> Record:
    """The entity's page, with an anchor wherever it names a linked entity."""
    wording = WORDING[entity.kind]
    facts = _facts(world, entity)
    templates = [wording.lead, f"{HEADING}History.", *wording.body, f"{BULLET}- Also known as the {{alias}}"]
    paragraphs = [entity.title + "\n"]
    anchors = []
    for template in templates:
        paragraph = ""
        for literal, field, _, _ in Formatter().parse(template):
            paragraph += literal
            if not field:
                continue
            start = len(paragraph)
            paragraph += facts[field]
            if field in entity.links:
                target = world.entity(entity.links[field])
                position = {"paragraph_id": len(paragraphs), "start": start, "end": len(paragraph)}
                anchors.append({"text": facts[field], "href": quote(target.title), **position})
        paragraphs.append(paragraph + "\n")
    return {"wikipedia_id": entity.id, "wikipedia_title": entity.title, "text": paragraphs, "anchors": anchors}


def _queries(world: World, entity: Entity) -> Iterator[tuple[str, Record]]:
    """Each data set's queries about `entity`, with the stem of their file: one to train on, and mostly one to test."""
    rng = world.draws("queries", entity.index)
    for dataset, drafts in _drafts(world, entity, rng).items():
        splits = ["train", "dev"] if rng.random() < _SHARE_WITH_TEST_QUERY else ["train"]
        chosen = rng.sample(drafts, len(splits))
        for split, draft in zip(splits, chosen, strict=True):
            provenance = [{"wikipedia_id": page.id, "title": page.title} for page in draft.gold]
            output = [{"answer": draft.answer, "provenance": provenance}]
            yield f"{dataset}-{split}-kilt", {"id": f"{split}-{entity.id}", "input": draft.text, "output": output}


def _drafts(world: World, entity: Entity, rng: random.Random) -> dict[str, list[Draft]]:
    """Every query that can be asked about `entity`, by data set."""
    wording = WORDING[entity.kind]
    facts = _facts(world, entity)
    other = world.entity((entity.index + rng.randrange(1, world.size)) % world.size)

    claims = [Draft(claim.format(**facts), "SUPPORTS", [entity]) for claim in wording.claims]

    mentions = []
    surface_forms = [entity.name, entity.alias if rng.random() < 0.5 else entity.name]
    for template, surface_form in zip(rng.sample(wording.mentions, 2), surface_forms, strict=True):
        text = template.format(**facts, mention=f"{MENTION_START} {surface_form} {MENTION_END}")
        mentions.append(Draft(text, entity.title, [entity]))

    slots = []
    for relation, field in wording.relations.items():
        slots.append(Draft(f"{entity.name} {RELATION_MARK} {relation}", facts[field], [entity]))

    questions = [Draft(question.format(**facts), entity.title, [entity]) for question in wording.questions]
    two_hop_question, link = wording.two_hop
    second_hop = world.entity(entity.links[link])
    questions.append(Draft(two_hop_question.format(**facts), facts[link], [entity, second_hop]))

    chats = []
    for last_turn in LAST_TURNS:
        template = f"{rng.choice(OPENINGS)}\n{last_turn}"
        chats.append(Draft(template.format(**facts, other=other.name), entity.title, [entity]))

    return {"claims": claims, "mentions": mentions, "slots": slots, "questions": questions, "chats": chats}
