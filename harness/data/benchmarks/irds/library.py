"""Finds a data set in ir_datasets, and its train split, and says what is wrong when that library fails."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from harness.data.account import short_list
from harness.errors import UserError, missing_extra, unknown

PREFIX = "irds:"

Part = Literal["docs", "queries", "qrels"]

_PARTS: tuple[Part, ...] = ("docs", "queries", "qrels")
_TRAIN_NAMES = ("train", "training")
_MOST_SUBSETS_NAMED = 8


@dataclass(frozen=True)
class Subset:
    """An entry of ir_datasets' registry."""

    id: str
    dataset: Any

    @property
    def missing_parts(self) -> list[Part]:
        return [part for part in _PARTS if not self.dataset.has(part)]

    def record_type(self, part: Part) -> Any:
        """The named tuple that its documents, queries or judgments are."""
        return getattr(self.dataset, f"{part}_cls")()

    def records(self, part: Part) -> Iterator[Any]:
        """Its documents, queries or judgments, one at a time. ir_datasets downloads what it lacks."""
        try:
            yield from getattr(self.dataset, f"{part}_iter")()
        except Exception as error:  # each of its downloaders and parsers raises what it likes
            raise UserError(
                f"ir_datasets could not get the {part} of {self.id} ({type(error).__name__}: {error}). Check the "
                "network and repeat the command. If the files must be fetched by hand, ir_datasets has said above "
                f"where they go; its cache is {_library().util.home_path()}. --data demo needs no download."
            ) from error


def load(dataset_id: str) -> Subset:
    """The data set with this id, which must have documents, queries and judgments."""
    subset = _find(dataset_id)
    if subset is None:
        known = [PREFIX + name for name in _library().registry]
        raise unknown("data set", PREFIX + dataset_id, known, advice="https://ir-datasets.com lists them all.")
    if subset.missing_parts:
        problem = f"{PREFIX}{dataset_id} has no {' and no '.join(subset.missing_parts)}, so it cannot be scored."
        raise UserError(f"{problem} {_advice_on_relatives(dataset_id)}")
    return subset


def train_split_of(test: Subset) -> Subset | None:
    """The nearest relative that is called train and has judgments on the very same documents.

    That of `nfcorpus/test/video` is `nfcorpus/train/video`, and that of `msmarco-passage/dev/small` is
    `msmarco-passage/train`.
    """
    segments = test.id.split("/")
    for position in reversed(range(1, len(segments))):
        for ending in (segments[position + 1 :], []):
            for train_name in _TRAIN_NAMES:
                train = _find("/".join([*segments[:position], train_name, *ending]))
                if train is None or train.id == test.id or train.missing_parts:
                    continue
                if train.dataset.docs_handler() == test.dataset.docs_handler():
                    return train
    return None


def _find(dataset_id: str) -> Subset | None:
    try:
        return Subset(dataset_id, _library().load(dataset_id))
    except KeyError:
        return None


def _advice_on_relatives(dataset_id: str) -> str:
    """Name the complete subsets of this data set, or else of the nearest one above it that has any."""
    ancestor = dataset_id
    while ancestor:
        below = [name for name in _library().registry if name.startswith(f"{ancestor}/")]
        complete = [PREFIX + subset.id for subset in map(_find, below) if subset and not subset.missing_parts]
        if complete:
            complete.sort(key=lambda name: name.count("/"))
            return f"These have docs, queries and qrels: {short_list(complete, _MOST_SUBSETS_NAMED)}."
        ancestor = ancestor.rpartition("/")[0]
    return "Nor can any of its subsets. Choose another data set."


def _library() -> Any:
    try:
        import ir_datasets
    except ImportError as error:
        raise missing_extra(f"--data {PREFIX}NAME", "irds") from error
    return ir_datasets
