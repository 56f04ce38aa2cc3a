"""A generated corpus of any size in KILT's format, with pages of the size and the links of KILT's."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import orjson

_WORDS, _PARAGRAPHS, _QUERIES = 500_000, 50_000, 200
_PARAGRAPHS_PER_PAGE, _WORDS_PER_PARAGRAPH, _ANCHORS_PER_PAGE = 9, 90, 24  # as KILT: 6 kB and 24 anchors a page
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def word(number: int) -> str:
    rest, last = divmod(number, len(_SYLLABLES))
    return (word(rest - 1) if rest else "") + _SYLLABLES[last]


def zipf(random: np.random.Generator, size: int, shape: tuple[int, ...]) -> list[Any]:
    return (size ** random.random(shape) - 1).astype(int).tolist()


def write_corpus(folder: Path, pages: int) -> None:
    """Words and link targets follow Zipf's law. As in KILT, an anchor has a percent-encoded href and no id."""
    random, vocabulary = np.random.default_rng(0), [word(number) for number in range(_WORDS)]
    drawn = [[vocabulary[n] for n in row] for row in zipf(random, _WORDS, (_PARAGRAPHS, _WORDS_PER_PARAGRAPH))]
    pool = [" ".join(" ".join(row[at : at + 18]).capitalize() + "." for at in range(0, len(row), 18)) for row in drawn]
    folder.mkdir(parents=True)
    with (folder / "knowledgesource.jsonl").open("wb") as file:
        for number in range(pages):
            title, targets = f"The {word(number)}", zipf(random, pages, (_ANCHORS_PER_PAGE,))
            anchors = [
                {"text": "link", "href": f"the%20{word(target)}", "paragraph_id": 1 + n % 6, "start": n, "end": n + 4}
                for n, target in enumerate(targets)
            ]
            text = [title, *(pool[n] for n in random.integers(_PARAGRAPHS, size=_PARAGRAPHS_PER_PAGE))]
            record = {"wikipedia_id": str(number), "wikipedia_title": title, "text": text, "anchors": anchors}
            file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
    queries = [
        {"id": n, "input": f"who is the {word(n)} of {word(7 * n)}", "output": [{"provenance": [{"wikipedia_id": n}]}]}
        for n in range(_QUERIES)
    ]
    (folder / "nq-dev-kilt.jsonl").write_text("\n".join(map(json.dumps, queries)))
