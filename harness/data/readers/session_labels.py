"""The ways to order labels of sessions that differ only in their numbers, such as 3, session-3, v1.10 or 2024-Q1."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

Reading = Sequence[Any]
"""A sort key for each label."""

_DIGITS = re.compile(r"\d{1,100}")
_SEPARATORS = re.compile(r"[\W_]+")
_ONE_NUMBER = re.compile(r"(?P<before>\D*?)(?P<minus>-?)(?P<number>\d+(?:\.\d+)?)\D*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_COMPACT_DATE = re.compile(r"(?P<first>\d\d?)(?P<second>\d\d)?(?P<year>(?:19|20)\d\d)")
_SHORT_DATE = re.compile(r"\D*(?:\d\d\D\d\d|\d\d?\D\d\d?\D\d\d)")
_VERSION_WORDS = {"v", "ver", "version", "r", "rel", "release"}
_PARTS_OF_A_YEAR = {"q", "quarter", "h", "w", "wk", "cw", "kw", "week", "m", "month"}
_WORDS_BEFORE_A_YEAR = {"", "s", "sem", "t", "term", "qtr", "y", "fy", "cy", "qfy", "hfy", "year", *_PARTS_OF_A_YEAR}
_COMPACT_MONTH = re.compile(r"(0[1-9]|1[0-2])(\d\d)")
_WEEKS_OF_A_YEAR = 53
_MOST_YEARS_BETWEEN_SESSIONS = 10
_FIRST_SHORT_YEAR = 69  # as in strptime, 69 is 1969 and 68 is 2068


def label_readings(labels: Sequence[str]) -> list[Reading]:
    """Each plausible order of the labels, or none if they differ in more than their numbers."""
    labels = [label.lower() for label in labels]
    readings = _as_one_number(labels) or _as_numbers(labels)
    if not readings:
        return []
    return readings + _with_short_year_last(labels)


def _as_numbers(labels: Sequence[str]) -> list[Reading]:
    words = {_words(label) for label in labels}
    digits = [_DIGITS.findall(label) for label in labels]
    if not all(digits) or len({tuple(filter(None, each)) for each in words}) != 1:
        return []
    first_word = _words(labels[0])[0]
    if first_word in _VERSION_WORDS:
        return [_left_to_right(digits)]
    if len(words) > 1:  # they have different counts of numbers, as versions may
        return [_left_to_right(digits)] if all(re.fullmatch(r"\D*[\d.]+", label) for label in labels) else []
    return _as_several_numbers(labels, digits, first_word)


def _words(label: str) -> tuple[str, ...]:
    """What stands before, between and after the label's numbers, without punctuation."""
    return tuple(_SEPARATORS.sub("", part) for part in _DIGITS.split(label))


def _as_one_number(labels: Sequence[str]) -> list[Reading]:
    """The readings of labels that each hold one number, which may have a sign and a point."""
    matches = [match for match in map(_ONE_NUMBER.fullmatch, labels) if match]
    if len(matches) < len(labels):
        return []
    words = {(_words(label)[0], _words(label)[-1]) for label in labels}
    if len(words) != 1 or _words(labels[0])[0] in _VERSION_WORDS:
        return []
    numbers = [match["number"] for match in matches]

    # A hyphen that touches a word joins it to the number, as in session-1. Beside t0 or t1, t-1 may be negative.
    has_minus = [bool(match["minus"]) for match in matches]
    is_negative = [bool(match["minus"]) and not match["before"][-1:].isalpha() for match in matches]
    readings = [_as_decimals(numbers, is_negative)]
    if not all(has_minus):
        readings.append(_as_decimals(numbers, has_minus))
    if not any(is_negative):
        digits = [number.split(".") for number in numbers]
        if any("." in number for number in numbers):
            readings.append(_left_to_right(digits))  # 1.10 may follow 1.9
        if all(map(_SHORT_DATE.fullmatch, labels)):
            readings.append(_right_to_left(digits))  # 01.24 may follow 12.23
        readings += _as_compact_dates(numbers)
    return readings


def _as_several_numbers(labels: Sequence[str], digits: list[list[str]], first_word: str) -> list[Reading]:
    """The numbers from left to right, and in other orders where they may make a date."""
    if all(_YEAR.fullmatch(numbers[0]) for numbers in digits):
        return [_left_to_right(digits)]
    is_part_of_year = first_word in _PARTS_OF_A_YEAR
    if all(_YEAR.fullmatch(numbers[-1]) for numbers in digits):
        year_first = _left_to_right([[numbers[-1], *numbers[:-1]] for numbers in digits])
        if len(digits[0]) == 2:
            return [year_first] if is_part_of_year else [year_first, _left_to_right(digits)]
        return [year_first, _right_to_left(digits)]
    if is_part_of_year or all(map(_SHORT_DATE.fullmatch, labels)):
        return [_left_to_right(digits), _right_to_left(digits)]
    return [_left_to_right(digits)]


def _with_short_year_last(labels: Sequence[str]) -> list[Reading]:
    """The order of labels that may all be a part of a year and then its last two digits: 3Q23, 9.23, S1-23 or 0923."""
    digits = [_DIGITS.findall(label) for label in labels]
    months = [month for numbers in digits if len(numbers) == 1 and (month := _COMPACT_MONTH.fullmatch(numbers[0]))]
    if len(months) == len(labels) and any(month[1].startswith("0") for month in months):
        digits = [list(month.groups()) for month in months]
    elif any(_words(label)[-2] not in _WORDS_BEFORE_A_YEAR for label in labels):
        return []
    if _words(labels[0])[0] in _VERSION_WORDS:
        return []
    dates = []
    for *parts, year in digits:
        if len(year) != 2 or not parts or not all(1 <= int(part) <= _WEEKS_OF_A_YEAR for part in parts):
            return []
        years_since_first = (int(year) - _FIRST_SHORT_YEAR) % 100
        dates.append((years_since_first, *map(int, parts)))
    years = sorted({date[0] for date in dates})
    if any(later - earlier > _MOST_YEARS_BETWEEN_SESSIONS for earlier, later in pairwise(years)):
        return []
    return [dates]


def _as_decimals(numbers: Sequence[str], is_negative: Sequence[bool]) -> Reading:
    signs = ["-" if negative else "" for negative in is_negative]
    return [Decimal(sign + number) for sign, number in zip(signs, numbers, strict=True)]


def _as_compact_dates(numbers: Sequence[str]) -> list[Reading]:
    """The order of numbers that may all be dates with the year last, such as 122023 or 31012024."""
    dates = [date for date in map(_COMPACT_DATE.fullmatch, numbers) if date]
    if len(dates) < len(numbers):
        return []
    parts = [(int(date["year"]), int(date["first"]), int(date["second"] or 0)) for date in dates]
    readings: list[Reading] = []
    if all(1 <= month <= 12 and day <= 31 for _, month, day in parts):
        readings.append(parts)
    if all(1 <= month <= 12 and day <= 31 for _, day, month in parts):
        readings.append([(year, month, day) for year, day, month in parts])
    return readings


def _left_to_right(digits: Sequence[Sequence[str]]) -> Reading:
    """Natural order. Missing numbers are zeros, so that 9 and 9.0 are one session."""
    width = max(map(len, digits))
    reading = []
    for numbers in digits:
        padding = [0] * (width - len(numbers))
        reading.append((*map(int, numbers), *padding))
    return reading


def _right_to_left(digits: Sequence[Sequence[str]]) -> Reading:
    return _left_to_right([numbers[::-1] for numbers in digits])
