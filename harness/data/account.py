"""The one account of what a benchmark left out, which `prepare`, `run`, the record and the report all show.

It goes under a paper's tables, so it is short, and holds no text of the data. Unresolved links are not in it: they are
counted in `Manifest.dropped`.
"""

from collections import defaultdict
from collections.abc import Sequence

from harness.data.store import Manifest, Tally

# Why a query that is kept may not score in full, in the words of the manifest.
GOLD_PARTLY_MISSING = "a relevant page is not in the corpus, and counts as not retrieved"
GOLD_ALL_MISSING = "no relevant page is in the corpus, so it scores 0"
NONE_RELEVANT = "no page is judged relevant, so it scores 0"
EXCLUDED_MISSING = "an excluded id matches no page, and excludes nothing"
EXCLUDED_GOLD = "one of its relevant pages is among its excluded ids, and cannot be found"
_KEPT_WITH_GAPS = (GOLD_PARTLY_MISSING, GOLD_ALL_MISSING, NONE_RELEVANT, EXCLUDED_MISSING, EXCLUDED_GOLD)

# Stored manifests list these among their notes, though they say that something is not in the store.
UNKNOWN_QUERY = "its query is not among the queries"
UNJUDGED = "it has no judgment, and is left out"
_NOTED_OMISSIONS = (UNKNOWN_QUERY, UNJUDGED)

NOT_READ = "it is not read: "  # the names of the columns follow

GRADED = "its grade is not 0 or 1, and every grade above 0 counts alike"  # only in stores that kept no grades

BINARY_GAINS = (
    "Gains are binary: this data was prepared by a release that kept no grades and no non-relevant judgments. "
    "Prepare it again from its files to score as trec_eval does."
)

_MOST_FILES_NAMED = 3


def left_out(manifest: Manifest) -> list[str]:
    """What the source has and the benchmark lacks: queries, judgments, files and columns, in a sentence each."""
    sentences = [BINARY_GAINS] if has_lost_grades(manifest) else []
    sentences += _sentences("Left out before sampling", manifest.before_sampling)
    sentences += _sentences("Left out", omissions(manifest))
    sentences += _sentences("Kept", [tally for tally in manifest.noted if tally.reason in _KEPT_WITH_GAPS])
    return sentences


def has_lost_grades(manifest: Manifest) -> bool:
    """Whether the first release prepared this store from a table of judgments, of which it kept only the gold."""
    if manifest.judgments is not None or manifest.links:
        return False
    # That release recorded no layout. Its tables had no links; it scored qrels by nDCG, and noted discarded grades.
    return manifest.metric.startswith("ndcg") or any(tally.reason == GRADED for tally in manifest.noted)


def omissions(manifest: Manifest) -> list[Tally]:
    """The tallies of all that was left out, but for links."""
    dropped = [tally for tally in manifest.dropped if tally.unit != "anchor"]
    unread = [tally for tally in manifest.noted if tally.unit in ("file", "column") or tally.reason in _NOTED_OMISSIONS]
    return dropped + unread


def short_list(names: Sequence[str], most: int) -> str:
    """The first names, and how many more there are."""
    listed = ", ".join(names[:most])
    unnamed_count = len(names) - most
    return f"{listed} and {unnamed_count} more" if unnamed_count > 0 else listed


def _sentences(verdict: str, tallies: list[Tally]) -> list[str]:
    """One sentence for each kind of thing and reason, summed over the files."""
    groups: dict[tuple[str, str | None, str], list[Tally]] = defaultdict(list)
    for tally in tallies:
        groups[tally.unit, tally.split, tally.reason].append(tally)
    sentences = []
    for (unit, split, reason), group in groups.items():
        count = sum(tally.count for tally in group)
        noun = unit if count == 1 else _plural(unit)
        if split:
            things = f"{count:,} {split} {noun}"
        elif unit == "file":
            things = _file_names(group)
        else:
            things = f"{count:,} {noun} of {_file_names(group)}"
        sentences.append(f"{verdict}: {things} ({_shortened(reason)}).")
    return sentences


def _shortened(reason: str) -> str:
    """The reason without what the sentence has said already."""
    return reason.removeprefix(NOT_READ).removesuffix(", and is left out")


def _plural(unit: str) -> str:
    return "queries" if unit == "query" else f"{unit}s"


def _file_names(tallies: list[Tally]) -> str:
    names = list(dict.fromkeys(tally.file for tally in tallies))
    return short_list(names, _MOST_FILES_NAMED)
