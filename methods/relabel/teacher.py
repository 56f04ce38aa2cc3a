"""The lexical teacher, which says where the labels of an edited or removed page belong now. Search never sees it."""

from collections.abc import Sequence

import numpy as np

from harness.documents import Query
from harness.retriever import Session
from methods.graft2.heirs import compared_texts, heirs_of
from methods.graft2.labels import LabelBook, Scorer, focus_words
from methods.graft2.similarity import TextIndex
from methods.relabel.settings import TeacherSettings


def relabelled(labels: LabelBook, session: Session, settings: TeacherSettings) -> LabelBook:
    """The labels after the session's edits and removals."""
    heirs = heirs_of(labels.among(session.retired), session, settings.heir_similarity)

    def scorers_for(queries: list[Query]) -> list[Scorer]:
        return _lexical_scorers(queries, session, settings) if queries else []

    return labels.handed_over(session.retired, heirs, scorers_for)


def _lexical_scorers(queries: Sequence[Query], session: Session, settings: TeacherSettings) -> list[Scorer]:
    """Successors and heirs are all among the session's new pages, so only those are indexed."""
    index = TextIndex(compared_texts(session.new, session.corpus))
    cosines = index.cosines([" ".join(focus_words(query)) for query in queries])
    successors = [page for page in session.retired.values() if page is not None]
    head_starts = settings.head_start * np.isin(session.new, successors)

    def scorer(row: int) -> Scorer:
        def log_odds(pages: np.ndarray) -> np.ndarray:
            scores = cosines[[row]].toarray()[0] + head_starts
            return scores[pages - session.new.start] / settings.temperature

        return log_odds

    return list(map(scorer, range(len(queries))))
