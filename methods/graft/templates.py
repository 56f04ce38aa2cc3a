"""Templates: labelled queries with their gold page's name cut out, so that another page's name can be put in."""

from dataclasses import dataclass
from typing import Self

from harness.documents import Task
from harness.neural.training.pairs import Pair
from harness.text import MENTION_END, MENTION_START, Span, focus_of, mention_span
from methods.graft.names import mentions


@dataclass(frozen=True)
class Template:
    """A query with gaps for a page's name.

    Attributes:
        pieces: The text before, between and after the gaps.
        is_lower_case: Whether the query was typed in lower case, as its new name then is.
        is_dialogue: Whether a graft that is too long keeps its end, as a dialogue does.
    """

    pieces: tuple[str, ...]
    is_lower_case: bool
    is_dialogue: bool

    @classmethod
    def of(cls, pair: Pair, title: str) -> Self | None:
        """The template of a pair whose page has this title. None if it does not name its page, or has several."""
        text = pair.text
        gaps = _name_spans(text, title)
        if not gaps or len(pair.pages) > 1:
            return None
        pieces = []
        piece_start = 0
        for gap_start, gap_end in gaps:
            pieces.append(text[piece_start:gap_start])
            piece_start = gap_end
        pieces.append(text[piece_start:])
        return cls(tuple(pieces), text.islower(), pair.keeps_its_end)

    def grafted(self, name: str, page: int) -> Pair:
        """A query for `page`, with `name` in every gap."""
        if self.is_lower_case:
            name = name.lower()
        text = name.join(self.pieces)
        task = Task.DIALOGUE if self.is_dialogue else None
        return Pair(text, (page,), focus_of(text, task))


def _name_spans(text: str, title: str) -> list[Span]:
    """Where a query names its page: at its marked mention, else at the whole title, else at parts of the title."""
    marked = mention_span(text)
    if marked:
        return [_inside_markers(text, marked)]
    matches = mentions(title, text)
    whole_titles = [match for match in matches if match.lastindex == 1]
    return [match.span() for match in whole_titles or matches]


def _inside_markers(text: str, marked: Span) -> Span:
    """The span of a marked mention without its two markers, and without a space next to either."""
    start, end = marked
    start += len(MENTION_START)
    end -= len(MENTION_END)
    if text.startswith(" ", start):
        start += 1
    if text.endswith(" ", 0, end):
        end -= 1
    return start, end
