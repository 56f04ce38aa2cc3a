"""A page as passages of a fixed number of words, and the passage that stands for it in a training pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from baselines.lexical.analysis import terms
from harness._support.reporter import Reporter
from harness.documents import Page, Provenance
from harness.settings import Settings
from harness.text import holds_any

_MOST_LETTERS_PER_WORD = 30  # on average over a passage, in a script with spaces


class PassageSettings(Settings):
    """How pages are split into passages, and how those are embedded."""

    words: int = Field(100, ge=1, description="Words per passage")
    per_page: int | None = Field(None, ge=1, description="Only the first so many of a page; null takes all")
    tokens: int = Field(256, ge=8, description="A passage and its title are cut to these")
    mixed_precision: bool = Field(False, description="Embed them in bfloat16: faster, but less exact")


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of a page's text. `page` is the page's number, and `part` tells it from the page's other passages."""

    page: int
    part: int
    title: str
    text: str


def passages_of(page: Page, settings: PassageSettings) -> list[Passage]:
    """The page's passages, in order. A page without text has one empty passage, so that its title can be found."""
    if settings.per_page is None:
        words = page.text.split()
    else:
        word_limit = settings.per_page * settings.words
        words = page.text.split(maxsplit=word_limit)[:word_limit]
    passages = []
    for part, start in enumerate(range(0, max(1, len(words)), settings.words)):
        text = " ".join(words[start : start + settings.words])
        passages.append(Passage(page.number, part, page.title, text))
    return passages


def notice_unspaced_text(passages: Sequence[Passage], tokens: int, reporter: Reporter) -> None:
    """Passages are counted in words, so a text without spaces becomes one long passage, whose end is never read."""
    for passage in passages:
        word_count = passage.text.count(" ") + 1
        if len(passage.text) > max(tokens, _MOST_LETTERS_PER_WORD * word_count):
            reporter.notice(
                "Some pages have hardly any spaces, so they are not split into passages, and only their first "
                f"{tokens} tokens are embedded. Put spaces between their words to have the rest read."
            )
            return


def positive_passage(page: Page, cited: Provenance, answers: Sequence[str], settings: PassageSettings) -> Passage:
    """The indexed passage in which the evidence starts, else the first that holds an answer, else the first."""
    passages = passages_of(page, settings)
    if cited.span and cited.span[0] < len(page.paragraphs):
        paragraph, character = cited.span[:2]
        part = _words_before(page, paragraph, character) // settings.words
        if part < len(passages):
            return passages[part]
    for passage in passages:
        if holds_any(passage.text, answers):
            return passage
    return passages[0]


def _words_before(page: Page, paragraph: int, character: int) -> int:
    paragraphs = (*page.paragraphs[:paragraph], page.paragraphs[paragraph][:character])
    return len(replace(page, paragraphs=paragraphs).text.split())


def closest_passage(page: Page, query: str, settings: PassageSettings) -> Passage:
    """The page's passage that has the most of the query's terms."""
    query_terms = set(terms(query))
    return max(passages_of(page, settings), key=lambda passage: len(query_terms.intersection(terms(passage.text))))
