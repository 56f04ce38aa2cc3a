"""The pages that may have taken over a retired page's subject.

When a page is split, merged or renamed, the corpus shows only an edit or a removal, and some new pages like it.
"""

from collections.abc import Sequence

from harness._support.iteration import evenly_spaced
from harness.retriever import Session
from harness.text import opening
from methods.graft2.similarity import TextIndex

_COMPARED_WORDS = 200
_BACKGROUND_PAGES = 2000  # tell rare terms from common ones, however few pages are new


def heirs_of(retired: Sequence[int], session: Session, least_similarity: float) -> dict[int, list[int]]:
    """For each of these retired pages, the pages that the session adds and that are like it."""
    corpus = session.corpus
    successors = set(session.retired.values())
    added = [page for page in session.new if page not in successors]
    if not added or not retired:
        return {}
    background = set(evenly_spaced(corpus.current_numbers(), _BACKGROUND_PAGES)).difference(added)

    def openings(pages: Sequence[int]) -> list[str]:
        return [opening(corpus[page], _COMPARED_WORDS) for page in pages]

    # The retired pages are indexed too, or else the terms that only they have would not count against a likeness.
    index = TextIndex(openings([*added, *retired, *sorted(background)]))
    is_alike = index.cosines(openings(retired))[:, : len(added)] >= least_similarity
    heirs: dict[int, list[int]] = {}
    for row, column in sorted(zip(*is_alike.nonzero(), strict=True)):
        heirs.setdefault(retired[row], []).append(added[column])
    return heirs
