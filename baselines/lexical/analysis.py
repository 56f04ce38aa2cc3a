"""From text to BM25's terms, after Lucene's English analyser, or for any language and script."""

import re
import unicodedata
from collections.abc import Callable

import Stemmer
from bm25s.stopwords import STOPWORDS_EN

from baselines.lexical.languages import ENGLISH, LANGUAGES
from baselines.lexical.segmentation import normalised, words_and_ngrams
from harness.text import without_markers

Analyser = Callable[[str], list[str]]
"""Turns a text into its terms. No term may span white space."""

# As in Unicode's word rules, "o'clock", "u.s" and "3.14" are one word each.
_WORD = re.compile(r"\w+(?:(?:(?<=[^\W\d])['.](?=[^\W\d])|(?<=\d)[.,](?=\d))\w+)*")
_STOP_WORDS = frozenset(STOPWORDS_EN)
_STEMMER = Stemmer.Stemmer("porter", 0)  # without a cache, since an index asks for each word only once


def terms(text: str) -> list[str]:
    """The text's terms: its words in lower case and Porter-stemmed, without possessives, stop words or markers."""
    lower_case = unicodedata.normalize("NFC", without_markers(text)).lower().replace("’", "'")
    words = [word.removesuffix("'s") for word in _WORD.findall(lower_case)]
    content_words = [word for word in words if word not in _STOP_WORDS]
    return _stemmed(content_words, _STEMMER)


class SegmentingAnalyser:
    """As `terms`, in any script, and with the stop words and the stemmer of one of `LANGUAGES`."""

    def __init__(self, language: str) -> None:
        stemmer_name = LANGUAGES[language].stemmer
        self._language = language
        self._stemmer = Stemmer.Stemmer(stemmer_name) if stemmer_name else None
        self._stop_words = frozenset(map(normalised, LANGUAGES[language].stop_words))

    def __call__(self, text: str) -> list[str]:
        text = without_markers(text)
        if self._language == "turkish":  # it has an i with a dot and one without, in both cases
            text = unicodedata.normalize("NFC", text).replace("İ", "i").replace("I", "ı")
        words, ngrams = words_and_ngrams(text)
        if self._language == ENGLISH:
            words = [word.removesuffix("'s") for word in words]
        else:
            words = [part for word in words for part in word.split("'")]  # "l'école", "Ankara'da"
        content_words = [word for word in words if word not in self._stop_words]
        content_ngrams = [ngram for ngram in ngrams if ngram not in self._stop_words]
        stems = _stemmed(content_words, self._stemmer) if self._stemmer else content_words
        return [*filter(None, stems), *content_ngrams]


def _stemmed(words: list[str], stemmer: Stemmer.Stemmer) -> list[str]:
    stems = stemmer.stemWords(words)
    # Porter's own program, which Lucene follows, leaves short words alone; "s" would stem to nothing.
    return [word if len(word) <= 2 else stem for word, stem in zip(words, stems, strict=True)]
