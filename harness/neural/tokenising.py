"""From text to token ids, losing neither the part of a query that matters nor the letters of a name."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NamedTuple

from anyascii import anyascii
from pydantic import Field
from tokenizers import Encoding, Tokenizer

from harness._support.arrays import Ragged
from harness._support.reporter import Reporter
from harness.documents import Page, Query
from harness.errors import UserError
from harness.neural.training.pairs import Pair
from harness.text import MENTION_END, MENTION_START, RELATION_MARK, Span, focus_of, opening

_SHORT_MARKERS = {MENTION_START: "«", MENTION_END: "»", RELATION_MARK: ":"}

ShortMarkers = Annotated[bool, Field(description="Spell [START_ENT], [END_ENT] and [SEP] as one sign each")]


class Encoded(NamedTuple):
    """The token ids of each text, and how many of the texts were truncated."""

    tokens: list[list[int]]
    truncated: int


class _FocusedText(NamedTuple):
    """A normalised text, and the range of its characters that truncation should keep."""

    text: str
    focus_start: int
    focus_end: int


class _Transliterations(dict[int, str]):
    """A table for `str.translate` in which a character that the vocabulary lacks becomes its nearest ASCII, or a space.

    Queries and titles are transliterated alike, so a model can still copy Łódź from one to the other.
    """

    def __init__(self, tokenizer: Tokenizer, unknown_id: int | None) -> None:
        self._tokenizer = tokenizer
        self._unknown_id = unknown_id

    def _is_known(self, text: str) -> bool:
        return self._unknown_id not in self._tokenizer.encode(text, add_special_tokens=False).ids

    def __missing__(self, code_point: int) -> str:
        spelling = chr(code_point)
        if not self._is_known(spelling):
            spelling = "".join(letter if self._is_known(letter) else " " for letter in anyascii(spelling))
        self[code_point] = spelling
        return spelling


def window(length: int, first: int, last: int, room: int) -> slice:
    """The slice of `room` out of `length` tokens that is centred on `first:last`, shifted to lie within the text."""
    spare = max(0, room - (last - first))
    centred_start = first - spare // 2
    start = max(0, min(centred_start, length - room))
    return slice(start, start + room)


class InputTokeniser:
    """Turns queries and pages into encoder inputs of at most `max_tokens`, using a copy of a transformers tokenizer.

    With `short_markers`, each of the markers [START_ENT], [END_ENT] and [SEP] is written as one sign. A `prompt`
    stands before each input, whatever is cut from it.
    """

    def __init__(self, tokenizer: Any, max_tokens: int, *, short_markers: bool = False, prompt: str = "") -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a "</s>" in users' text is text
        self._transliterations = _Transliterations(self._tokenizer, tokenizer.unk_token_id)
        self._markers = _SHORT_MARKERS if short_markers else {}
        self.special_tokens = frozenset(tokenizer.all_special_ids)

        # Any text shows which special tokens the tokenizer puts before and after it.
        sample = self._tokenizer.encode("a")
        text_positions = [position for position, special in enumerate(sample.special_tokens_mask) if not special]
        [prompt_tokens] = self.plain([prompt.rstrip()])
        self._prefix = sample.ids[: text_positions[0]] + prompt_tokens
        self._after_prompt = prompt.removeprefix(prompt.rstrip())  # a byte-level tokenizer joins it to the next word
        self._suffix = sample.ids[text_positions[-1] + 1 :]
        self._max_tokens = max_tokens
        self._max_text_tokens = max_tokens - len(self._prefix) - len(self._suffix)
        if prompt and self._max_text_tokens < 1:
            raise UserError(f"The prompt {prompt!r} leaves none of {max_tokens} tokens for the text. Allow more.")

    def plain(self, texts: Sequence[str]) -> list[list[int]]:
        """The token ids of whole texts, without special tokens around them."""
        normalised = [self._normalise(text) for text in texts]
        encodings = self._tokenizer.encode_batch_fast(normalised, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def inputs(self, texts: Sequence[str], focuses: Sequence[Span] | None = None) -> Encoded:
        """Encoder inputs of texts. One that is too long keeps what lies around its focus, by default its beginning."""
        focuses = focuses or [(0, 0)] * len(texts)
        normalised = [self._normalise_with_focus(text, focus) for text, focus in zip(texts, focuses, strict=True)]
        encodings = self._tokenizer.encode_batch([focused.text for focused in normalised], add_special_tokens=False)
        rows = []
        truncated = 0
        for focused, encoding in zip(normalised, encodings, strict=True):
            tokens = encoding.ids
            if len(tokens) > self._max_text_tokens:
                tokens = tokens[self._window_around_focus(focused, encoding)]
                truncated += 1
            rows.append(self._prefix + tokens + self._suffix)
        return Encoded(rows, truncated)

    def pairs(self, pairs: Sequence[Pair]) -> Encoded:
        """Encoder inputs of training pairs, each truncated around its focus."""
        return self.inputs([pair.text for pair in pairs], [pair.focus for pair in pairs])

    def queries(self, queries: Sequence[Query], reporter: Reporter) -> Ragged:
        """Encoder inputs of queries, each truncated around its task's focus. `reporter` counts the truncated ones."""
        texts = [query.text for query in queries]
        focuses = [focus_of(query.text, query.task) for query in queries]
        encoded = self.inputs(texts, focuses)
        reporter.count("truncated_queries", encoded.truncated)
        return Ragged.of(encoded.tokens)

    def shortened(self, queries: Sequence[Query], reporter: Reporter) -> list[str]:
        """As `queries`, but as text, for a library that tokenises by itself. A query that fits stays as it is."""
        texts = [query.text for query in queries]
        normalised = [self._normalise_with_focus(query.text, focus_of(query.text, query.task)) for query in queries]
        encodings = self._tokenizer.encode_batch([focused.text for focused in normalised], add_special_tokens=False)
        too_long = [row for row, encoding in enumerate(encodings) if len(encoding) > self._max_text_tokens]
        for row in too_long:
            offsets = encodings[row].offsets[self._window_around_focus(normalised[row], encodings[row])]
            start, _ = offsets[0]
            _, end = offsets[-1]
            texts[row] = normalised[row].text[start:end].removeprefix(self._after_prompt)
        reporter.count("truncated_queries", len(too_long))
        return texts

    def openings(self, pages: Iterable[Page]) -> Ragged:
        """Encoder inputs of each page's title and first words."""
        texts = [opening(page, self._max_tokens) for page in pages]  # a word is at least one token
        return Ragged.of(self.inputs(texts).tokens)

    def headed(self, titles: Sequence[str], texts: Sequence[str]) -> list[list[int]]:
        """Encoder inputs of a title, the tokenizer's separator and a text, truncated at the end."""
        rows = []
        titles = [self._after_prompt + title for title in titles]
        for title, text in zip(self.plain(titles), self.plain(texts), strict=True):
            tokens = title + self._suffix + text
            rows.append(self._prefix + tokens[: self._max_text_tokens] + self._suffix)
        return rows

    def _normalise(self, text: str) -> str:
        for marker, sign in self._markers.items():
            text = text.replace(marker, sign)
        return unicodedata.normalize("NFC", text).translate(self._transliterations)

    def _normalise_with_focus(self, text: str, focus: Span) -> _FocusedText:
        """Normalise a text in three pieces, since normalising changes lengths and so moves the focus."""
        start, end = focus
        before = self._after_prompt + self._normalise(text[:start])
        inside = self._normalise(text[start:end])
        after = self._normalise(text[end:])
        return _FocusedText(before + inside + after, len(before), len(before) + len(inside))

    def _window_around_focus(self, focused: _FocusedText, encoding: Encoding) -> slice:
        token_starts, token_ends = zip(*encoding.offsets, strict=True)
        first = bisect_right(token_ends, focused.focus_start) if focused.focus_start else 0
        last = max(first, bisect_left(token_starts, focused.focus_end))
        return window(len(token_starts), first, last, self._max_text_tokens)
