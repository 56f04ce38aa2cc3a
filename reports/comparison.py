"""Sorts runs into comparisons, within each of which every row was scored on the very same queries."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from anyascii import anyascii

from harness._support.hashing import digest
from harness.records.comparable import METRIC_SETTINGS, SEEDS, ComparisonKey, setup_remarks
from harness.records.record import PUBLISHED_MARK, RunRecord
from reports.names import row_names, row_settings
from reports.rows import Repeat, Row
from reports.styles import StyleNumbers

T = TypeVar("T")

_MAX_SLUG_LENGTH = 200  # file systems allow 255 bytes for a name
_DIGEST_LENGTH = 7


# By field of `ComparisonKey`, the note for a report whose runs differ in it.
SEPARATION_NOTES = {
    "data": "Runs on different data are never merged.",
    "search_mode": "Exact and approximate search are never merged.",
    "queries": "Test and validation queries are never merged.",
    "split_shape": "Runs whose sessions were cut differently are never paired.",
    "evaluation": "Runs that were evaluated under different settings are never merged.",
    "removes_self_matches": "Runs that remove a query's own page from its ranking are never merged with the others.",
    "labels": "Runs with labels in every session (split.labels) are never merged with those without.",
    "join": "Runs whose queries join by different rules (split.join) are never merged.",
    "max_queries": "Runs on different samples of the queries (evaluation.max_queries) are never merged.",
}


@dataclass(frozen=True)
class Comparison:
    """Rows that share a key and a set of split seeds, so that their queries can be paired.

    It `has_slug_twin` if another comparison of its report would otherwise have the same folder.
    """

    key: ComparisonKey
    data_name: str
    split_seeds: tuple[int, ...]
    rows: list[Row]
    has_slug_twin: bool = False

    @property
    def repeats(self) -> list[Repeat]:
        return [repeat for row in self.rows for repeat in row.repeats]

    @property
    def record(self) -> RunRecord:
        """Any one of its records, for the facts that all of them share."""
        return self.rows[0].record

    @property
    def sessions(self) -> range:
        return range(len(self.record.data.size.pages))

    @property
    def seeds_title(self) -> str:
        noun = "split seeds" if len(self.split_seeds) > 1 else "split seed"
        return f"{noun} {', '.join(map(str, self.split_seeds))}"

    @property
    def title(self) -> str:
        details = "; ".join([*setup_remarks(self.record), self.seeds_title])
        return f"{self.data_name} ({details})"

    @property
    def slug(self) -> str:
        """The name of its folder in a report, and of its labels in LaTeX. It ends in a digest only where it must."""
        remarks = [remark for remark in setup_remarks(self.record) if remark != "synthetic"]
        words = [self.data_name, *remarks, "split", *map(str, self.split_seeds)]
        slug = _hyphenated(" ".join(words))
        if self.has_slug_twin or len(slug) > _MAX_SLUG_LENGTH:
            return f"{slug[:_MAX_SLUG_LENGTH]}-{digest(self.key, self.split_seeds)[:_DIGEST_LENGTH]}"
        return slug

    def find(self, method: str, ablation: str | None = None) -> Row | None:
        """The row of that method and ablation in which the user changed the fewest settings."""
        rows = [row for row in self.rows if row.variant == (method, ablation)]
        return min(rows, key=lambda row: len(row.record.changed.keys() - set(SEEDS)), default=None)

    def standard_rows(self) -> list[Row]:
        """One row for each method and ablation: the one that `find` gives."""
        return [row for row in self.rows if row is self.find(*row.variant)]

    def seeds_note(self, rows: Sequence[Row] | None = None) -> str:
        """The sentence of a legend that says how many runs stand behind a row."""
        counts = sorted({len(row.repeats) for row in rows or self.rows})
        if counts == [1]:
            return "One seed per row."
        number = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
        return f"Means over {number} seeds per row, with their standard deviation where shown."


def compare(repeats: Sequence[Repeat]) -> tuple[list[Comparison], list[str]]:
    """The comparisons that the runs fall into, and notes on why runs were kept apart or left out."""
    comparisons: list[Comparison] = []
    notes: list[str] = []
    data_names = _data_names(repeats, notes)
    style_numbers = StyleNumbers()
    for group in _grouped(repeats, lambda repeat: ComparisonKey.of(repeat.record)):
        key = ComparisonKey.of(group[0].record)
        rows = _rows(_on_the_same_queries(group, notes), notes)
        style_numbers.assign(rows)
        by_seeds = _by_split_seeds(key, data_names[key.data], rows)
        comparisons += by_seeds
        if len(by_seeds) > 1:
            notes.append(
                f"On {data_names[key.data]}, the rows do not all have the same split seeds. "
                "Runs on different splits are never paired, so each set of seeds has its own tables."
            )
    for field, note in SEPARATION_NOTES.items():
        values = {getattr(comparison.key, field) for comparison in comparisons}
        if len(values) > 1:
            notes.append(note)
    comparisons = _with_distinct_slugs(comparisons)
    comparisons.sort(key=lambda comparison: (comparison.record.data.synthetic, comparison.slug))
    return comparisons, list(dict.fromkeys(notes))


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _hyphenated(text: str) -> str:
    """The text in ASCII letters, digits and hyphens, which every file system and LaTeX take."""
    return re.sub(r"[^A-Za-z0-9]+", "-", anyascii(text)).strip("-")


def _with_distinct_slugs(comparisons: list[Comparison]) -> list[Comparison]:
    uses = Counter(comparison.slug.lower() for comparison in comparisons)  # some file systems ignore case
    return [replace(comparison, has_slug_twin=uses[comparison.slug.lower()] > 1) for comparison in comparisons]


def _data_names(repeats: Sequence[Repeat], notes: list[str]) -> dict[str, str]:
    """By digest, the name that the first run gave the data.

    Names that read alike, even if only in a folder's name or in LaTeX, get their digests added and a note.
    """
    names: dict[str, str] = {}
    for repeat in repeats:
        names.setdefault(repeat.record.data.digest, repeat.record.data.name)
    prepared_since = {repeat.record.data.digest for repeat in repeats if repeat.record.data.judgments}

    for namesakes in _grouped(list(names), lambda data: _hyphenated(names[data]).lower()):
        if len(namesakes) == 1:
            continue
        for versions in _grouped(namesakes, lambda data: names[data]):
            is_corrected = any(data in prepared_since for data in versions)
            for data in versions:
                names[data] += f" {data[:_DIGEST_LENGTH]}"
                if is_corrected and data not in prepared_since:
                    names[data] += " of the first release"
                    notes.append(
                        f"{names[data]} was prepared before the corrections to reading and scoring. Its runs have "
                        "their own tables, and cannot be compared with newer ones. Repeat them on the present data."
                    )
        listed = ", ".join(sorted(names[data] for data in namesakes))
        notes.append(f"These are different data under like names, told apart by their digests: {listed}.")
    return names


def _on_the_same_queries(repeats: list[Repeat], notes: list[str]) -> list[Repeat]:
    """The runs that drew the same queries as the newest one of their split.

    Where queries are drawn, the first release drew by the name of the data's folder, which no digest covers.
    """
    settings = repeats[0].record.settings
    if settings["evaluation.queries"] == "test" and not settings["split.train_share"]:
        return repeats
    kept = []
    for of_split in _grouped(repeats, lambda repeat: repeat.split_seed):
        newest = max(of_split, key=lambda repeat: repeat.record.started_at)
        for repeat in of_split:
            if repeat.asked == newest.asked:
                kept.append(repeat)
            else:
                notes.append(
                    f"{repeat.folder.name} is left out: it was scored on other queries than {newest.record.id}. "
                    "Repeat it in that run's workspace."
                )
    return kept


def _row_identity(repeat: Repeat) -> str:
    """A digest that is the same for runs that differ only in seeds and in settings without effect on a ranking."""
    record = repeat.record
    settings = {key: value for key, value in row_settings(record).items() if key not in record.unused}
    is_published = (record.label or "").endswith(PUBLISHED_MARK)  # a user's run is never one of such a row's seeds
    return digest(record.method, record.ablation, settings, record.fingerprints, is_published)


def _seeds(repeat: Repeat) -> tuple[int, int]:
    return repeat.split_seed, repeat.seed


def _newest_per_seed(repeats: list[Repeat], notes: list[str]) -> list[Repeat]:
    """One row's runs in the order of their seeds, less the older of any two with the same seeds."""
    oldest_first = sorted(repeats, key=lambda repeat: repeat.record.started_at)
    kept = []
    for *older, newest in _grouped(oldest_first, _seeds):
        kept.append(newest)
        for repeat in older:
            shared = "the same settings and seeds"
            if any(repeat.record.settings.get(key) != newest.record.settings.get(key) for key in METRIC_SETTINGS):
                shared += " but for the metrics that it recorded"
            notes.append(f"{repeat.folder.name} is left out: {newest.record.id} has {shared}, and is newer.")
    return sorted(kept, key=_seeds)


def _label(repeats: list[Repeat], notes: list[str]) -> str | None:
    """The first label that the user gave to any of one row's runs."""
    labels = list(dict.fromkeys(repeat.record.label for repeat in repeats if repeat.record.label))
    if len(labels) > 1:
        notes.append(f"The runs labelled {', '.join(labels)} differ only in their seeds, so they are one row.")
    return labels[0] if labels else None


def _rows(repeats: list[Repeat], notes: list[str]) -> list[Row]:
    """The rows that runs of one key make, in the order of a table. What was left out is added to `notes`."""
    groups = []
    labels = []
    for group in _grouped(repeats, _row_identity):
        kept = _newest_per_seed(group, notes)
        groups.append(kept)
        labels.append(_label(kept, notes))
    names = row_names([group[0].record for group in groups], labels)
    rows = [Row(name, group) for name, group in zip(names, groups, strict=True)]
    return sorted(rows, key=lambda row: (row.display.order, row.name))


def _split_seeds(row: Row) -> tuple[int, ...]:
    return tuple(sorted({repeat.split_seed for repeat in row.repeats}))


def _on_splits(row: Row, split_seeds: tuple[int, ...]) -> Row:
    return replace(row, repeats=[repeat for repeat in row.repeats if repeat.split_seed in split_seeds])


def _by_split_seeds(key: ComparisonKey, data_name: str, rows: list[Row]) -> list[Comparison]:
    """A comparison for each set of split seeds that some row has, holding every row that covers the set."""
    comparisons = []
    for seeds in sorted({_split_seeds(row) for row in rows}):
        covering = [_on_splits(row, seeds) for row in rows if set(seeds) <= set(_split_seeds(row))]
        comparisons.append(Comparison(key, data_name, seeds, covering))
    return comparisons
