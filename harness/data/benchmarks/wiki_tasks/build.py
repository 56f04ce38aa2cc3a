"""Joins the pages and the query sets, and writes them in KILT's layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path, PurePosixPath

from harness._support.lines import Record
from harness._support.reporter import Reporter
from harness.data.benchmarks.downloads import Downloads
from harness.data.benchmarks.table_rows import write_table
from harness.data.benchmarks.wiki_tasks import query_sets
from harness.data.benchmarks.wiki_tasks.pages import NOT_ARTICLES, Article, page_of, read_articles, read_targets
from harness.data.benchmarks.wiki_tasks.query_sets import Candidate
from harness.data.benchmarks.wiki_tasks.relations import RELATIONS
from harness.data.benchmarks.wiki_tasks.selection import Selection, select
from harness.data.benchmarks.wiki_tasks.titles import Titles
from harness.data.readers.records import PageRecord
from harness.data.store import Tally
from harness.documents import Task

_TEST_LIMIT = 300
_TEST_LIMIT_IF_EASY = 150  # for the data sets whose queries nearly always hold their gold title


@dataclass(frozen=True)
class DataSet:
    """A data set of the benchmark. Its queries come from one or more files, in the order of `parts`."""

    name: str
    task: Task
    parts: list[Iterator[Candidate]]
    test_limit: int = _TEST_LIMIT
    trains: bool = True


def build(downloads: Downloads, folder: Path, reporter: Reporter) -> list[Tally]:
    """Write the benchmark into `folder`, and count what is left out."""
    listed = read_articles(downloads.path("pages/articles.tsv"))
    articles = [article for article in listed if int(article.id) not in NOT_ARTICLES]
    pages, link_count = _read_pages(downloads, articles, reporter)
    write_table(folder / "knowledgesource.jsonl", map(_page_record, pages))

    tasks = {}
    selections = []
    for data_set in data_sets(downloads, Titles(pages)):
        selection = select(chain.from_iterable(data_set.parts), data_set.test_limit, data_set.trains)
        if selection.train:
            write_table(folder / f"{data_set.name}-train-kilt.jsonl", map(_query_record, selection.train))
        write_table(folder / f"{data_set.name}-dev-kilt.jsonl", map(_query_record, selection.test))
        tasks[data_set.name] = data_set.task
        selections.append(selection)
    write_table(folder / "tasks.json", [tasks])

    unplaced_count = link_count - sum(len(page.links) for page in pages)
    return [
        Tally(file="Wikispeedia", unit="page", reason="it is a form or a bare table", count=len(listed) - len(pages)),
        Tally(file="links.tsv", unit="anchor", reason="its target's title is not in the text", count=unplaced_count),
        *_query_tallies(selections),
    ]


def data_sets(downloads: Downloads, titles: Titles) -> list[DataSet]:
    """The eleven data sets. Of equal queries the first is kept, so the order of their files matters."""
    path = downloads.path
    beir = "beir-v1.0.0-fever.test"
    fever = [
        query_sets.fever(path("fever/paper_dev.jsonl"), titles),
        query_sets.fever_in_beir(path(f"fever/topics.{beir}.tsv.gz"), path(f"fever/qrels.{beir}.txt"), titles),
    ]
    creak = [query_sets.creak(path(f"creak/{part}.json"), titles) for part in ("train", "dev")]
    wned = [query_sets.zelda(path("zelda/test_wned-wiki.jsonl"), "wned_wiki", titles)]
    conel = [query_sets.conel(path(f"conel/ConEL22_EL_{part}.json"), part, titles) for part in ("Train", "Val", "Test")]
    reddit = [
        query_sets.zelda(path(f"zelda/test_reddit-{part}.jsonl"), f"reddit_el-{part}", titles)
        for part in ("posts", "comments")
    ]
    trex = [query_sets.trex(path(f"trex/{name}.jsonl"), name, label, titles) for name, label in RELATIONS.items()]
    webquestions = [
        query_sets.webquestions(path(f"webquestions/main/{file}"), path(f"webquestions/d-freebase/{file}"), titles)
        for file in ("trainmodel.json", "val.json", "devtest.json", "test.json")
    ]
    cmuqa = [
        query_sets.cmuqa(path(f"cmuqa/{year}/question_answer_pairs.txt"), year, titles)
        for year in ("S08", "S09", "S10")
    ]
    googleqa = [
        query_sets.natural_questions(path("googleqa/qed-dev.jsonlines"), titles),
        query_sets.boolq(path("googleqa/dev.jsonl"), titles),
    ]
    topicalchat = [
        query_sets.topical_chat(
            path(f"topicalchat/conversations/{file}"), path(f"topicalchat/pre-build/{file}"), titles
        )
        for file in ("valid_freq.json", "valid_rare.json", "test_freq.json", "test_rare.json")
    ]
    wow = [
        query_sets.wow_in_kilt(path("wow/wow-dev-kilt.jsonl"), titles),
        query_sets.wow_plus_plus(path("wow/full_test_topic_augmented_wow.json"), titles),
    ]
    return [
        DataSet("fever", Task.FACT_CHECKING, fever, test_limit=_TEST_LIMIT_IF_EASY),
        DataSet("creak", Task.FACT_CHECKING, creak, test_limit=_TEST_LIMIT_IF_EASY),
        DataSet("wned", Task.ENTITY_LINKING, wned),
        DataSet("conel", Task.ENTITY_LINKING, conel),
        DataSet("reddit", Task.ENTITY_LINKING, reddit, trains=False),
        DataSet("trex", Task.SLOT_FILLING, trex, test_limit=_TEST_LIMIT_IF_EASY),
        DataSet("webquestions", Task.OPEN_DOMAIN_QA, webquestions),
        DataSet("cmuqa", Task.OPEN_DOMAIN_QA, cmuqa),
        DataSet("googleqa", Task.OPEN_DOMAIN_QA, googleqa, trains=False),
        DataSet("topicalchat", Task.DIALOGUE, topicalchat),
        DataSet("wow", Task.DIALOGUE, wow, trains=False),
    ]


def _read_pages(downloads: Downloads, articles: list[Article], reporter: Reporter) -> tuple[list[PageRecord], int]:
    """The articles' pages, in their order, and how many links there are between them."""
    targets = read_targets(downloads.path("pages/links.tsv"), articles)
    by_name = {article.name: article for article in articles}
    pages = {}
    with reporter.progress("Reading the articles", len(articles)) as advance:
        for member, content in downloads.members("pages/texts"):
            article = by_name.get(PurePosixPath(member).stem)
            if article:
                pages[article] = page_of(article, content.decode(), targets[article.name])
                advance(1)
    return [pages[article] for article in articles], sum(len(targets[name]) for name in by_name)


def _query_tallies(selections: list[Selection]) -> list[Tally]:
    """Summed over the data sets, since the account goes under a paper's tables."""
    file = "the published sets"
    without_gold = sum(selection.without_gold for selection in selections)
    repeated = sum(selection.repeated for selection in selections)
    beyond_limit = sum(selection.beyond_limit for selection in selections)
    over_limit = "over its data set's limit, which those without their gold title fill first"
    return [
        Tally(file=file, unit="query", reason="its gold is not among these pages", count=without_gold),
        Tally(file=file, unit="query", reason="an earlier one has the same text", count=repeated),
        Tally(file=file, unit="query", reason=over_limit, count=beyond_limit, split="test"),
    ]


def _page_record(page: PageRecord) -> Record:
    anchors = [
        {"paragraph_id": link.paragraph + 1, "start": link.start, "end": link.end, "wikipedia_id": link.target_id}
        for link in page.links
    ]
    text = [page.title, *page.paragraphs]  # KILT repeats the title as paragraph 0
    return {"wikipedia_id": page.id, "wikipedia_title": page.title, "text": text, "anchors": anchors}


def _query_record(query: Candidate) -> Record:
    outputs = []
    for pages, answer in zip_longest(query.evidence, dict.fromkeys(query.answers)):
        output: Record = {"answer": answer}
        if pages:
            output["provenance"] = [{"wikipedia_id": page.id} for page in pages]
        outputs.append(output)
    return {"id": query.id, "input": query.text, "output": outputs}
