"""Small data sets on disk."""

import csv
import io
import json

from harness.data.split import arrival_order

ARRIVALS = [str(row) for row in arrival_order(map(str, range(20)), 0)]
"""The ids of `kilt_folder`'s default pages, in the order of split seed 0."""


def page(page_id, title=None, *paragraphs, anchors=()):
    title = title or f"Page {page_id}"
    text = [title + "\n", *(paragraphs or [f"All about {title}.\n"])]
    return {"wikipedia_id": page_id, "wikipedia_title": title, "text": text, "anchors": list(anchors)}


def query(query_id, text, *evidence):
    output = [{"provenance": [{"wikipedia_id": page_id} for page_id in pages]} for pages in evidence]
    return {"id": query_id, "input": text, "output": output}


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def kilt_folder(folder, pages=None, dev=None, train=None):
    """By default 20 pages, each with a train and a test query in the data set `nq`."""
    pages = pages or [page(str(n)) for n in range(20)]
    asked = [(each["wikipedia_id"], each["wikipedia_title"]) for each in pages]
    write_lines(folder / "knowledgesource.jsonl", pages)
    write_lines(folder / "nq-dev-kilt.jsonl", dev or [query(f"d{id}", f"test {title}", [id]) for id, title in asked])
    if train != []:
        train = train or [query(f"t{id}", f"train {title}", [id]) for id, title in asked]
        write_lines(folder / "nq-train-kilt.jsonl", train)
    return folder


def delimited(rows, delimiter=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()
