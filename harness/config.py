"""One validated, frozen config from a method's defaults, a profile, an ablation and the user's overrides."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from harness._support.starting import declared_parts, held_method, settings_for, settings_type_of
from harness.config_values import (
    normalised,
    preset_values,
    profile_names,
    validated,
    with_known_keys,
    without_replaced_parts,
)
from harness.data.scored_cells import ScoredCells
from harness.data.split import SplitSettings
from harness.errors import UserError, unknown
from harness.metrics.measures import canonical, canonical_names
from harness.registry import load_method, method_name, method_names, variant_name
from harness.retriever import ContinualRetriever
from harness.settings import OPT_IN, Leaf, Overrides, Settings, flatten, leaves, nest, setting_keys

DEFAULT_PROFILE = "laptop"

Method = str | type[ContinualRetriever]
"""A registered name, `module:Class`, or the class itself."""


class EvaluationSettings(Settings):
    queries: Literal["test", "validation"] = Field("test", description="Tune on validation queries only")
    depth: int | None = Field(None, ge=1, description="Pages per ranking; by default the benchmark's depth")
    self_matches: Annotated[Literal["auto", "keep", "remove"], OPT_IN] = Field(
        "auto", description="A page with its query's id; auto removes it if it has the query's text too"
    )
    max_queries: Annotated[int | None, OPT_IN] = Field(
        None, ge=1, description="Score a seeded sample of this many queries for each session and data set"
    )
    cells: Annotated[ScoredCells, OPT_IN] = Field(
        "all", description="ends searches a session's queries only in that session and after the last"
    )
    metric: Annotated[str | None, OPT_IN] = Field(None, description="The headline metric; by default the benchmark's")
    metrics: Annotated[tuple[str, ...], OPT_IN] = Field((), description="More metrics to record, such as map,mrr@10")

    @field_validator("metric", mode="after")
    @classmethod
    def _canonical_metric(cls, name: str | None) -> str | None:
        return canonical(name) if name else None

    @field_validator("metrics", mode="before")
    @classmethod
    def _canonical_metrics(cls, names: Any) -> Any:
        is_text = isinstance(names, Sequence) and all(isinstance(name, str) for name in names)
        return canonical_names(names) if is_text else names or ()

    @property
    def named_metrics(self) -> list[str]:
        """Those that the user has asked for."""
        return [self.metric, *self.metrics] if self.metric else list(self.metrics)


class ProtocolSettings(Settings):
    """The settings that are the benchmark's, whatever the method."""

    seed: int = Field(0, ge=0, description="Seeds training")
    split: SplitSettings = SplitSettings()
    evaluation: EvaluationSettings = EvaluationSettings()


class PartChoice(Settings):
    """What a part is. These stand under the part's name, beside the settings of its method."""

    method: str = Field(description="The method that serves as this part")
    ablation: str | None = Field(None, description="One of that method's ablations")
    depth: int | None = Field(None, ge=1, description="Pages that it ranks for a query; by default the run's depth")


@dataclass(frozen=True)
class PartConfig:
    """A part, and the config of the plain run whose stages it shares."""

    choice: PartChoice
    config: "RunConfig"


@dataclass(frozen=True)
class RunConfig:
    """All that decides a run's result, but for the code and the content of the data.

    `given` holds what the user has set, and `changed` those of them that depart from the profile and the ablation.
    """

    method: str
    ablation: str | None
    data: str
    profile: str
    protocol: ProtocolSettings
    settings: Settings
    changed: dict[str, Any]
    given: Overrides = field(default_factory=dict, compare=False)
    parts: Mapping[str, PartConfig] = field(default_factory=dict)
    # Kept, since a notebook may define another class under the same name.
    loaded_type: type[ContinualRetriever] | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return variant_name(self.method, self.ablation)

    @property
    def retriever_type(self) -> type[ContinualRetriever]:
        return self.loaded_type or load_method(self.method)

    @property
    def search_mode(self) -> str:
        """It is "exact" only if the method, the one that it holds and all its parts are."""
        modes = [self.retriever_type.search_mode(self.settings)]
        held = held_method(self.retriever_type)
        if held:
            modes.append(held.search_mode(settings_for(held, self.settings)))
        modes += [part.config.search_mode for part in self.parts.values()]
        return next((mode for mode in modes if mode != "exact"), "exact")

    def on_data(self, defaults: Overrides, *, is_unspaced: bool = False) -> "RunConfig":
        """With a benchmark's own defaults for the protocol, such as ReQA's one session, beneath what was given.

        On data that `is_unspaced`, each method's `unspaced_defaults` hold too.
        """
        return _resolve(replace(self._chosen(), is_unspaced=is_unspaced), self.given, defaults)

    @property
    def adapts_to_script(self) -> bool:
        """Whether the method, or any that it is made of, has `unspaced_defaults`."""
        differs = preset_values(self.retriever_type, None, is_unspaced=True) != preset_values(self.retriever_type, None)
        return differs or any(part.config.adapts_to_script for part in self.parts.values())

    def with_values(self, values: Overrides) -> "RunConfig":
        return _resolve(self._chosen(), {**self.given, **values}, {})

    def _chosen(self) -> "_Chosen":
        return _Chosen(self.method, self.retriever_type, self.ablation, self.data, self.profile)

    def choice(self) -> dict[str, str | None]:
        """What a config file names beside the settings."""
        return {"method": self.method, "ablation": self.ablation, "data": self.data, "profile": self.profile}

    def method_leaves(self, prefix: str = "") -> list[Leaf]:
        """The method's single settings, then those of each part under the part's name."""
        found = list(leaves(self.settings, prefix))
        for name, part in self.parts.items():
            found += leaves(part.choice, f"{prefix}{name}.")
            found += part.config.method_leaves(f"{prefix}{name}.")
        return found

    def values(self) -> dict[str, Any]:
        """The settings as a record holds them, by dotted key."""
        return {leaf.key: leaf.value for leaf in [*leaves(self.protocol), *self.method_leaves()] if leaf.recorded}

    def all_values(self) -> dict[str, Any]:
        """The same, and also the `OPT_IN` settings that are at their defaults."""
        return {leaf.key: leaf.value for leaf in [*leaves(self.protocol), *self.method_leaves()]}

    def as_recorded(self, recorded: Collection[str]) -> dict[str, Any]:
        """The values that turn off each `OPT_IN` setting which a record lacks, and which the profile now turns on."""
        missing = [leaf for leaf in self.method_leaves() if leaf.key not in recorded]
        return {leaf.key: leaf.default for leaf in missing if leaf.is_opt_in and leaf.recorded}

    def unused(self) -> list[str]:
        return [leaf.key for leaf in self.method_leaves() if leaf.recorded and not leaf.used]


@dataclass(frozen=True)
class _Chosen:
    """What is to be run, before its settings are resolved."""

    method: str
    retriever: type[ContinualRetriever]
    ablation: str | None
    data: str
    profile: str
    is_unspaced: bool = False


def resolve(
    method: Method,
    *,
    ablation: str | None = None,
    data: str = "demo",
    profile: str = DEFAULT_PROFILE,
    overrides: Overrides | None = None,
) -> RunConfig:
    """Later layers win: the method's defaults, the profile, the ablation, `overrides`."""
    name = method_name(method)
    return _resolve(_Chosen(name, load_method(name), ablation, data, profile), overrides or {}, {})


def resolve_values(values: Overrides) -> RunConfig:
    """As `resolve`, from one mapping that also names the method, as a config file does."""
    overrides = flatten(values)
    method = overrides.pop("method", None)
    if method is None:
        raise UserError(f"No method was named. Give --method one of: {', '.join(method_names())}.")
    chosen = {}
    for name in ("ablation", "data", "profile"):
        value = overrides.pop(name, None)
        if value is not None:
            chosen[name] = str(value)
    return resolve(method, **chosen, overrides=overrides)


def resolve_protocol(overrides: Overrides, data_defaults: Overrides | None = None) -> ProtocolSettings:
    """For commands that need a benchmark but no method."""
    given = with_known_keys(overrides, setting_keys(ProtocolSettings))
    return validated(ProtocolSettings, {**(data_defaults or {}), **given})


def _resolve(chosen: _Chosen, overrides: Overrides, data_defaults: Overrides) -> RunConfig:
    retriever = chosen.retriever
    if chosen.profile not in profile_names(retriever):
        raise unknown("profile", chosen.profile, profile_names(retriever))
    if chosen.ablation is not None and chosen.ablation not in retriever.ablations:
        raise unknown(f"{chosen.method} ablation", chosen.ablation, retriever.ablations)

    ablated = normalised(retriever.ablations[chosen.ablation]) if chosen.ablation else {}
    preset = preset_values(retriever, chosen.profile, chosen.is_unspaced) | normalised(data_defaults) | ablated
    kept = without_replaced_parts(preset, normalised(overrides))
    known = known_keys(retriever, kept | normalised(overrides))
    given = with_known_keys(overrides, known)
    config = _built(chosen, with_known_keys(kept, known) | given, given)

    try:
        usual = _built(chosen, with_known_keys(preset, known_keys(retriever, preset)), {}).all_values()
    except UserError:  # a setting has no default, so the preset alone is not valid
        usual = preset
    values = config.all_values()
    for key in given:
        if key in values and (key not in usual or values[key] != usual[key]):
            config.changed[key] = values[key]
    for key in sorted(config.changed):
        if key.lower() in ablated:
            raise UserError(
                f"The ablation {chosen.ablation} sets {key} to {ablated[key.lower()]}, so another value would put a "
                "wrong name on the results. Leave out the ablation or the setting."
            )
    return config


def _built(chosen: _Chosen, values: dict[str, Any], given: Overrides) -> RunConfig:
    """Hand each value to its owner: the protocol, one of the parts, or the method."""
    own = nest(values)
    protocol_values = {name: own.pop(name) for name in ProtocolSettings.model_fields if name in own}
    protocol = validated(ProtocolSettings, protocol_values)
    parts = {name: _part(name, own.pop(name), chosen, protocol_values) for name in declared_parts(chosen.retriever)}
    return RunConfig(
        method=chosen.method,
        ablation=chosen.ablation,
        data=chosen.data,
        profile=chosen.profile,
        protocol=protocol,
        settings=validated(settings_type_of(chosen.retriever), own),
        changed={},
        given=given,
        parts=parts,
        loaded_type=chosen.retriever,
    )


def _part(name: str, values: dict[str, Any], whole: _Chosen, protocol_values: Overrides) -> PartConfig:
    """A part has the data, the profile and the protocol of the whole, and otherwise its own defaults."""
    try:
        choice = validated(PartChoice, {key: values.pop(key) for key in PartChoice.model_fields if key in values})
        overrides = flatten(protocol_values) | flatten(values)
        if choice.depth:
            # The metrics are the whole's, and may need more depth than this part has.
            overrides |= {"evaluation.depth": choice.depth, "evaluation.metric": None, "evaluation.metrics": ()}
        chosen = replace(whole, method=choice.method, retriever=load_method(choice.method), ablation=choice.ablation)
        config = _resolve(chosen, overrides, {})
    except UserError as error:
        raise UserError(f"In the part {name}: {error}") from error
    return PartConfig(choice, config)


def known_keys(retriever: type[ContinualRetriever], values: Overrides | None = None) -> list[str]:
    """Every key that can be set. `values` may put other methods in the place of its parts."""
    return [*setting_keys(ProtocolSettings), *_method_keys(retriever, normalised(values or {}), [])]


def _method_keys(retriever: type[ContinualRetriever], values: dict[str, Any], wholes: list[type]) -> list[str]:
    if wholes.count(retriever) > 8:
        raise UserError(f"{retriever.__name__} is a part of itself without end. Mend its `parts`.")
    fields = settings_type_of(retriever).model_fields.keys()
    parts = declared_parts(retriever).keys()
    reserved = {*ProtocolSettings.model_fields, *(PartChoice.model_fields if wholes else ())}
    taken = (fields | parts) & reserved
    if taken:
        raise UserError(f"{retriever.__name__} has a setting named {min(taken)}, which is the runner's. Rename it.")
    misnamed = {name for name in parts if name in fields or not name.isidentifier()}
    if misnamed:
        raise UserError(f"{retriever.__name__} cannot name a part {min(misnamed)!r}. Use a word that no setting has.")

    keys = list(setting_keys(settings_type_of(retriever)))
    values = preset_values(retriever, None) | values
    for name in parts:
        prefix = f"{name.lower()}."
        inner = {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}
        method = load_method(str(inner["method"]))
        # The part's ablation may in turn put another method in the place of one of its own parts.
        ablated = normalised(method.ablations.get(str(inner.get("ablation")), {}))
        part_keys = _method_keys(method, ablated | inner, [*wholes, retriever])
        keys += [f"{name}.{key}" for key in [*PartChoice.model_fields, *part_keys]]
    return keys
