"""The pages that may have taken over a retired page's subject.

When a page is split, merged or renamed, the corpus shows only an edit or a removal, and some new pages like it.
"""

from collections.abc import Sequence

from harness._support.iteration import evenly_spaced
from harness.documents import Corpus
from harness.retriever import Session
from harness.text import opening
from methods.graft2.similarity import TextIndex

_COMPARED_WORDS = 200
_BACKGROUND_PAGES = 2000  # tell rare terms from common ones, however few pages are new


def compared_texts(pages: Sequence[int], corpus: Corpus) -> list[str]:
    return [opening(corpus[page], _COMPARED_WORDS) for page in pages]


def heirs_of(retired: Sequence[int], session: Session, least_similarity: float | None) -> dict[int, list[int]]:
    """For each of these retired pages, the pages that the session adds and that are like it. None allows no heirs."""
    corpus = session.corpus
    successors = set(session.retired.values())
    added = [page for page in session.new if page not in successors]
    if not added or not retired or least_similarity is None:
        return {}
    background = set(evenly_spaced(corpus.current_numbers(), _BACKGROUND_PAGES)).difference(added)

    # The retired pages are indexed too, or else the terms that only they have would not count against a likeness.
    index = TextIndex(compared_texts([*added, *retired, *sorted(background)], corpus))
    is_alike = index.cosines(compared_texts(retired, corpus))[:, : len(added)] >= least_similarity
    heirs: dict[int, list[int]] = {}
    for row, column in sorted(zip(*is_alike.nonzero(), strict=True)):
        heirs.setdefault(retired[row], []).append(added[column])
    return heirs
