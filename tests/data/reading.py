"""Runs a reader without preparing a store."""

from collections import defaultdict
from types import SimpleNamespace

from harness._support.lines import parse_at
from harness.data.readers.arrivals import BadArrivalError, arrival_ranks
from harness.data.readers.scan import scan
from harness.errors import UserError


def write_files(folder, contents):
    for name, content in contents.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def read_source(path, options):
    source = scan(path, options)
    pages = []
    for file in source.pages():
        pages += [parse_at(file.path, line, file.parse, item) for line, item in file.read(lambda amount: None)]
    try:
        ranks = (
            arrival_ranks([page.arrival for page in pages]).tolist() if pages and source.arrival() != "random" else []
        )
    except BadArrivalError as error:
        raise UserError(str(error)) from error
    query_files = source.queries()
    queries = defaultdict(list)
    for file in query_files:
        queries[file.split] += [query for _, query in file.read(lambda amount: None)]
    return SimpleNamespace(
        pages=pages,
        texts={page.id: "\n".join(page.paragraphs) for page in pages},
        ranks=ranks,
        queries=queries,
        grades={query.id: query.grades for query in queries["dev"]},
        datasets=[file.dataset for file in query_files],
        tallies=source.dropped + source.noted,
        unread_files=[tally.file for tally in source.dropped + source.noted if tally.unit == "file"],
    )
