"""How alike two texts are in their words: the cosine of their tf-idf vectors."""

from collections.abc import Sequence

import Stemmer
from bm25s.stopwords import STOPWORDS_EN
from scipy import sparse

from harness.text import words

_STOP_WORDS = frozenset(STOPWORDS_EN)
_STEMMER = Stemmer.Stemmer("porter")


def _terms(text: str) -> list[str]:
    return _STEMMER.stemWords([word for word in words(text) if word not in _STOP_WORDS])


class TextIndex:
    """Some texts, which also decide how much each term weighs."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._size = len(texts)
        self._vectoriser = TfidfVectorizer(analyzer=_terms, sublinear_tf=True)
        self._vectors = self._vectoriser.fit_transform(texts).T.tocsr() if any(map(_terms, texts)) else None

    def cosines(self, others: Sequence[str]) -> sparse.csr_array:
        """A row for each of the `others`, and a column for each of its own texts."""
        if self._vectors is None or not others:
            return sparse.csr_array((len(others), self._size))
        return sparse.csr_array(self._vectoriser.transform(others) @ self._vectors)

    def rarities(self, words: Sequence[str]) -> list[float]:
        """Each word's inverse document frequency, or 0 for a stop word and for one that no text has."""
        if self._vectors is None:
            return [0] * len(words)
        columns = self._vectoriser.vocabulary_
        idf = self._vectoriser.idf_
        return [sum(idf[columns[term]] for term in _terms(word)[:1] if term in columns) for word in words]
