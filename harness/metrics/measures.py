"""The names of measures. Each has one canonical name, which is its key in records, CSV files and MLflow.

A canonical name reads `family[_relN][_judged_only][@k]`, as in `map`, `ndcg@20` or `recall_rel2@1000`. The spellings of
ir_measures (`R(rel=2)@1000`) and of trec_eval (`ndcg_cut.20`) are understood too, in any letter case.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from harness._support.commas import comma_separated
from harness.documents import Judgments
from harness.errors import UserError, unknown

KILT_R_PRECISION = "Rprec"
TREC_R_PRECISION = "trec_rprec"
MAX_CUTOFF = 1_000_000
MAX_THRESHOLD = 100


@dataclass(frozen=True)
class Family:
    """A measure before its cut-off and options are chosen.

    Attributes:
        label: Its name for people.
        library_name: Its name in ir_measures.
        cutoff: Whether it takes a cut-off.
        options: Which of `rel` (the lowest relevant grade) and `judged_only` (skip unjudged pages) it takes.
        aliases: Its other names, in lower case.
    """

    label: str
    library_name: str
    cutoff: Literal["required", "optional", "never"]
    options: tuple[str, ...] = ("rel", "judged_only")
    aliases: tuple[str, ...] = ()


FAMILIES = {
    # Where each relevant page answers the query alone, as in a table of judgments, KILT's R-precision is P@1.
    KILT_R_PRECISION: Family("R-precision", "P", "never", options=()),
    TREC_R_PRECISION: Family("R-precision (trec_eval)", "Rprec", "never"),
    "precision": Family("precision", "P", "required", aliases=("p",)),
    "recall": Family("recall", "R", "required", aliases=("r",)),
    "success_rate": Family("success rate", "Success", "required", aliases=("success", "hit_rate")),
    "ndcg": Family("nDCG", "nDCG", "optional", options=("judged_only",), aliases=("ndcg_cut",)),
    "mrr": Family("MRR", "RR", "optional", options=("rel",), aliases=("rr", "recip_rank")),
    "map": Family("MAP", "AP", "optional", aliases=("ap", "map_cut")),
    "judged": Family("judged", "Judged", "optional", options=()),
    "bpref": Family("bpref", "Bpref", "never", options=("rel",)),
    "infap": Family("infAP", "infAP", "never", options=("rel",)),
    "set_precision": Family("set precision", "SetP", "never", aliases=("setp", "set_p")),
    "set_recall": Family("set recall", "SetR", "never", options=("rel",), aliases=("setr",)),
    "set_f1": Family("set F1", "SetF", "never", aliases=("setf", "set_f")),
}

_FAMILY_BY_SPELLING = {
    spelling: name for name, family in FAMILIES.items() for spelling in (name.lower(), *family.aliases)
}
_NAME = re.compile(
    r"""
    (?P<family>[a-z][a-z_1]*?)
    (?:_rel(?P<rel>[0-9]{1,6}))?
    (?P<judged_only>_judged_only)?
    (?:\((?P<arguments>[^()]*)\))?
    (?:(?:@|_at_|[._])(?P<cutoff>[0-9]{1,18}))?
    """,
    re.VERBOSE,
)
_ARGUMENT = re.compile(r"(?P<key>rel|cutoff)=(?P<number>[0-9]{1,18})|judged_only=(?P<truth>true|false)")


@dataclass(frozen=True)
class Measure:
    """A family with its cut-off and options. Pages of grade `rel` or higher are relevant."""

    family: str
    cutoff: int | None = None
    rel: int = 1
    judged_only: bool = False

    @property
    def name(self) -> str:
        threshold = f"_rel{self.rel}" if self.rel != 1 else ""
        judged_only = "_judged_only" if self.judged_only else ""
        cutoff = f"@{self.cutoff}" if self.cutoff else ""
        return f"{self.family}{threshold}{judged_only}{cutoff}"


def parse(name: str) -> Measure:
    """The measure that a user means by `name`, or an error that says what is wrong with it."""
    match = _NAME.fullmatch(_spelling(name))
    if not match or match["family"] not in _FAMILY_BY_SPELLING:
        raise _unknown_measure(name)
    family = _FAMILY_BY_SPELLING[match["family"]]
    numbers = {key: int(match[key]) for key in ("rel", "cutoff") if match[key]}
    judged_only = bool(match["judged_only"])
    for text in filter(None, (match["arguments"] or "").split(",")):
        argument = _ARGUMENT.fullmatch(text)
        if not argument or argument["key"] in numbers:
            raise UserError(f"Cannot use {text!r} in the metric {name!r}. Give rel=N or judged_only=True, once each.")
        if argument["key"]:
            numbers[argument["key"]] = int(argument["number"])
        else:
            judged_only = argument["truth"] == "true"

    has_options = match["arguments"] is not None or "rel" in numbers or judged_only
    if family == KILT_R_PRECISION and has_options:
        family = TREC_R_PRECISION  # KILT's takes no options, so `Rprec(rel=2)` can only be that of ir_measures
    measure = Measure(family, numbers.get("cutoff"), numbers.get("rel", 1), judged_only)
    _check(measure, name)
    return measure


def names_a_measure(name: str) -> bool:
    """Whether `name` is of a known family, though its cut-off or options may be wrong."""
    match = _NAME.fullmatch(_spelling(name))
    return match is not None and match["family"] in _FAMILY_BY_SPELLING


def canonical(name: str) -> str:
    """The one name under which a measure is recorded: `RR@10` and `MRR@10` are both `mrr@10`."""
    return parse(name).name


def canonical_names(names: str | Iterable[str]) -> list[str]:
    """The canonical name of each measure, once. A string may list several, separated by commas."""
    texts = [names] if isinstance(names, str) else names
    listed = [name for text in texts for name in comma_separated(text)]
    return list(dict.fromkeys(map(canonical, listed)))


def depth_needed(name: str) -> int | None:
    """How deep the rankings must be: the cut-off. None for a measure that takes rankings as deep as they are."""
    return parse(name).cutoff


def depends_on_depth(name: str) -> bool:
    """Whether the measure reads the whole ranking, so that runs compare fairly only at the same depth."""
    measure = parse(name)
    if measure.family == KILT_R_PRECISION:
        return False
    return measure.cutoff is None or measure.judged_only


def fits(name: str, depth: int) -> bool:
    """Whether rankings of this depth reach the measure's cut-off."""
    return (depth_needed(name) or 0) <= depth


def require_depth(name: str, depth: int, subject: str = "this run") -> None:
    """Refuse a cut-off beyond the depth of the rankings, which would give too low a score."""
    if not fits(name, depth):
        needed = depth_needed(name)
        raise UserError(
            f"{canonical(name)} needs rankings {needed} deep, and those of {subject} are {depth} deep. "
            f"Run it with --set evaluation.depth={needed}."
        )


def require_grades(name: str, has_grades: bool, subject: str) -> None:
    """Refuse a relevance threshold where every gold page has grade 1, since every score would be 0."""
    measure = parse(name)
    if measure.rel > 1 and not has_grades:
        raise UserError(
            f"{measure.name} counts pages of grade {measure.rel} or higher, and {subject} holds no grades. Leave out "
            "the threshold, or prepare the data from a table of graded judgments (qrels) and run on that."
        )


def label(name: str, judgments: Judgments | None = None) -> str:
    """What tables and figures call the measure, on data with this kind of judgments."""
    measure = parse(name)
    if measure.family == KILT_R_PRECISION and judgments == "qrels":
        return "precision@1"
    text = FAMILIES[measure.family].label
    if measure.cutoff:
        text += f"@{measure.cutoff}"
    if measure.rel != 1:
        text += f" (grade {measure.rel} or higher)"
    if measure.judged_only:
        text += " (judged pages only)"
    return text


def _spelling(name: str) -> str:
    return re.sub(r"\s", "", name).lower()


def _check(measure: Measure, name: str) -> None:
    family = FAMILIES[measure.family]
    if measure.cutoff is None and family.cutoff == "required":
        raise UserError(f"The metric {name!r} needs a cut-off, as in {measure.name}@10.")
    if measure.cutoff is not None and family.cutoff == "never":
        raise UserError(f"The metric {name!r} takes no cut-off. Use {measure.family}.")
    if measure.cutoff is not None and not 1 <= measure.cutoff <= MAX_CUTOFF:
        raise UserError(f"Cannot use the cut-off of the metric {name!r}. Give one from 1 to {MAX_CUTOFF}.")
    if not 1 <= measure.rel <= MAX_THRESHOLD:
        raise UserError(f"Cannot use the threshold of the metric {name!r}. Give a grade from 1 to {MAX_THRESHOLD}.")
    if measure.rel != 1 and "rel" not in family.options:
        raise UserError(f"The metric {name!r} cannot have a relevance threshold. Leave it out.")
    if measure.judged_only and "judged_only" not in family.options:
        raise UserError(f"The metric {name!r} cannot be limited to judged pages. Leave out judged_only.")


def _unknown_measure(name: str) -> UserError:
    """The error suggests names at the cut-off that the user asked for."""
    asked_cutoff = re.search(r"@[0-9]+", name)
    choices = []
    for family_name, family in FAMILIES.items():
        if family.cutoff == "required":
            choices.append(family_name + (asked_cutoff[0] if asked_cutoff else "@10"))
        elif family.cutoff == "optional" and asked_cutoff:
            choices.append(family_name + asked_cutoff[0])
        else:
            choices.append(family_name)
    return unknown("metric", name, choices, advice="Any cut-off will do, and map_rel2 sets a relevance threshold.")
