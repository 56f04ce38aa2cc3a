"""Which runs can be compared: those that were scored on the same data under the same protocol."""

from typing import Any, NamedTuple

from harness.config import ProtocolSettings
from harness.records.record import PROTOCOL_CHOICES, RunRecord
from harness.settings import leaves

SEEDS = ("seed", "split.seed")
METRIC_SETTINGS = ("evaluation.metric", "evaluation.metrics")  # they choose what is recorded, and change no ranking
SELF_MATCHES_SETTING = "evaluation.self_matches"  # its effect is in `DataInfo.self_matches`

_PROTOCOL_DEFAULTS = {leaf.key: leaf.value for leaf in leaves(ProtocolSettings())}
# Any other setting of the split or the evaluation is taken to change what is scored.
_HANDLED_APART = {
    *SEEDS,
    *METRIC_SETTINGS,
    *PROTOCOL_CHOICES,
    SELF_MATCHES_SETTING,
    "evaluation.queries",
    "evaluation.depth",
}


class ComparisonKey(NamedTuple):
    """What runs must share before they can stand in one table.

    `data` is the digest of the data. `split_shape` and `evaluation` spell out the settings of those two groups that
    are not the default, but for the last three fields' settings, which are None at their defaults.
    """

    data: str
    search_mode: str
    queries: str
    split_shape: str
    evaluation: str = ""
    removes_self_matches: bool = False
    labels: str | None = None
    join: str | None = None
    max_queries: int | None = None

    @classmethod
    def of(cls, record: RunRecord) -> "ComparisonKey":
        return cls(
            data=record.data.digest,
            search_mode=record.search_mode,
            queries=record.settings["evaluation.queries"],
            split_shape=_departures(record, "split."),
            evaluation=_departures(record, "evaluation."),
            removes_self_matches=record.data.self_matches == "removed",
            labels=record.settings.get("split.labels"),
            join=record.settings.get("split.join"),
            max_queries=record.settings.get("evaluation.max_queries"),
        )


def is_protocol(setting: str) -> bool:
    """Whether the setting is the benchmark's, whatever the method."""
    return setting == "seed" or setting.startswith(("split.", "evaluation."))


def protocol_values(record: RunRecord) -> dict[str, Any]:
    """Every setting of the run's protocol by dotted key, with the `OPT_IN` ones that its record leaves out."""
    return {key: record.settings.get(key, default) for key, default in _PROTOCOL_DEFAULTS.items()}


def _departures(record: RunRecord, prefix: str) -> str:
    """The settings under `prefix` that are not at their default. One that the record lacks is at its default."""
    departures = []
    for key, value in (_PROTOCOL_DEFAULTS | record.settings).items():
        if key.startswith(prefix) and key not in _HANDLED_APART and value != _PROTOCOL_DEFAULTS.get(key):
            departures.append(f"{key.removeprefix(prefix)}={value}")
    return ", ".join(departures)


def setup_remarks(record: RunRecord) -> list[str]:
    """In a few words each, whatever sets the run's `ComparisonKey` apart from the usual one on its data."""
    key = ComparisonKey.of(record)
    remarks = [*record.remarks, key.split_shape, key.evaluation]
    if key.removes_self_matches:
        remarks.append("self-matches removed")
    return [remark for remark in remarks if remark]
