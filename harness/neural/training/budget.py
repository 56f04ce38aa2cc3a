"""A session's budget of training tokens. It is the same for the methods compared, whatever the size of the corpus."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import regex

from harness._support.iteration import evenly_spaced
from harness.documents import Corpus
from harness.settings import Settings
from harness.text import UNSPACED_LETTER

Rates = TypeVar("Rates", bound=Settings)

LAPTOP_BUDGET = 200_000

_PROBED_PAGES = 256
_MOST_TOKENS_PER_WORD = 4
_UNSPACED_LETTER = regex.compile(UNSPACED_LETTER, regex.V1)


def session_budget(budget: int | None, corpus: Corpus, pages: Sequence[int]) -> float | None:
    """The tokens to spend on `pages`: the budget, unless that is over four for each of their words.

    A budget above the laptop's raises that limit in proportion, or asking for more would change nothing.
    """
    if budget is None:
        return None

    def count_words(sample: Sequence[int]) -> int:
        return sum(_word_count(f"{corpus[page].title} {corpus[page].text}") for page in sample)

    tokens_per_word = _MOST_TOKENS_PER_WORD * max(1, budget / LAPTOP_BUDGET)
    return min(budget, tokens_per_word * estimated_total(count_words, pages))


def _word_count(text: str) -> int:
    """In a script without spaces, each letter counts."""
    return len(_UNSPACED_LETTER.sub(" x ", text).split())


def estimated_total(count: Callable[[Sequence[int]], float], pages: Sequence[int]) -> float:
    """What `count` would give for all the pages, from a sample of them."""
    sample = evenly_spaced(pages, _PROBED_PAGES)
    return count(sample) * len(pages) / len(sample) if len(sample) else 0


def filling_factor(tokens: float | None, epochs: float, drawn_tokens: Callable[[], float]) -> float:
    """How many times more pairs must be drawn than gave `drawn_tokens`, to spend `tokens` in so many epochs."""
    if tokens is None or not epochs:
        return 1
    drawn = drawn_tokens()
    return tokens / epochs / drawn if drawn else 1


def scaled(rates: Rates, names: Iterable[str], factor: float) -> Rates:
    """The settings with these rates, such as sentences per page, multiplied. A rate of None stays."""
    values = {name: getattr(rates, name) for name in names}
    return rates.model_copy(update={name: rate * factor for name, rate in values.items() if rate is not None})
