"""`tomt-movies`: find a half-remembered film, among films that arrive in the order of their years."""

import html
import re
import zipfile
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson

from harness._support.reporter import Reporter
from harness.data.benchmarks.downloads import Downloads
from harness.data.benchmarks.named import NamedBenchmark
from harness.data.benchmarks.table_rows import write_table
from harness.data.benchmarks.upstream import read_upstream
from harness.data.store import Tally

_FIRST_YEARS = (1894, 2000, 2004, 2008, 2012)  # of each session, which is named after it
_POSTS = "posts"  # every other upstream file holds the films of a year, which is its key
_FORUM_TAG = re.compile(r"\[tomt\]", re.IGNORECASE)


@dataclass(frozen=True)
class Film:
    """A row of the table of documents. Its id is that of its page in Wikipedia."""

    id: str
    title: str
    text: str
    session: int


@dataclass(frozen=True)
class Post:
    """A request for a film. `part` is the file of Reddit-TOMT that holds it: train, validation or test."""

    id: str
    text: str
    film_id: str
    part: str


@dataclass(frozen=True)
class QueryRow:
    """A row of the table of queries. It has no session, so it is asked when its film arrives."""

    query_id: str
    query: str
    doc_id: str
    split: Literal["train", "test"]


def build(downloads: Downloads, folder: Path, reporter: Reporter) -> list[Tally]:
    """Join the posts to the films on Wikipedia's page id."""
    films: dict[str, Film] = {}
    repeats = 0
    for film in _films_by_year(downloads, reporter):
        if film.id in films:
            repeats += 1
        else:
            films[film.id] = film

    posts = list(_posts(downloads.path(_POSTS)))
    queries = [_query(post, films[post.film_id]) for post in posts if post.film_id in films]
    write_table(folder / "documents.jsonl", films.values())
    write_table(folder / "queries.jsonl", queries)
    unanswerable = len(posts) - len(queries)
    return [
        Tally(file="Reddit-TOMT", unit="post", reason="its film is not in the corpus", count=unanswerable),
        Tally(file="Wikipedia", unit="plot", reason="its film is listed under an earlier year too", count=repeats),
    ]


def _films_by_year(downloads: Downloads, reporter: Reporter) -> Iterator[Film]:
    years = sorted(int(key) for key in downloads.upstream if key != _POSTS)
    for year in reporter.track(years, "Reading the films"):
        session = _FIRST_YEARS[bisect_right(_FIRST_YEARS, year) - 1]
        for page_id, page in orjson.loads(downloads.path(str(year)).read_bytes()).items():
            yield Film(page_id, page["title"], page["plot"], session)


def _posts(archive: Path) -> Iterator[Post]:
    with zipfile.ZipFile(archive) as members:
        for part in ("train", "validation", "test"):
            for line in members.read(f"trec_dataset/Movies/{part}.jsonl").splitlines():
                post = orjson.loads(line)
                title = _FORUM_TAG.sub("", post["title"]).strip()
                text = html.unescape(f"{title}\n{post['text']}")
                yield Post(post["id"], text, post["wikipedia_id"], part)


def _query(post: Post, film: Film) -> QueryRow:
    """A later session's train queries only validate, so it takes the small part for them and tests on the rest."""
    training_part = "train" if film.session == _FIRST_YEARS[0] else "validation"
    return QueryRow(post.id, post.text, film.id, "train" if post.part == training_part else "test")


TOMT_MOVIES = NamedBenchmark(
    name="tomt-movies",
    version=1,
    description=(
        "Reddit posts that ask for a half-remembered film, against Wikipedia's plots of films from 1894 to 2023. "
        "Films arrive in the order of their years."
    ),
    task="known-item retrieval",
    metric="ndcg@10",
    pages=85_261,
    queries=7_394,
    sessions=5,
    credit=(
        "Posts and answers: Reddit-TOMT, by Bhargav, Sidiropoulos and Kanoulas (WSDM 2022). Plots: Wikipedia's "
        "contributors, as the authors of seeinggreen/mlpcw collected them in February 2023. The join is the harness's."
    ),
    licences=(
        "Reddit-TOMT: MIT.",
        "The plots: Wikipedia's CC BY-SA. seeinggreen/mlpcw states no licence of its own.",
    ),
    limits=(
        "No published score is on this corpus, so none can be compared.",
        "A query's time is its film's year, and not when it was posted.",
        "Gold films have long plots: a median of 564 words, against 211 in the corpus.",
        "Gold was taken from solved threads by heuristics, and may be wrong.",
        "The posts are as their authors wrote them, and may give offence.",
    ),
    bibtex="""\
@inproceedings{bhargav2022tomt,
  author    = {Bhargav, Samarth and Sidiropoulos, Georgios and Kanoulas, Evangelos},
  title     = {`{I}t's on the tip of my tongue': A new Dataset for Known-Item Retrieval},
  booktitle = {Proceedings of the Fifteenth {ACM} International Conference on Web Search and Data Mining},
  pages     = {48--56},
  year      = {2022},
  doi       = {10.1145/3488560.3498421}
}""",
    upstream=read_upstream(Path(__file__).with_suffix(".json")),
    build=build,
)
