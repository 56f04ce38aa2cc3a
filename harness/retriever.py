"""The one interface behind which every method runs, and all that a method is given."""

from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from harness._support.hashing import derive_seed
from harness._support.process_group import ProcessGroup
from harness._support.reporter import Reporter
from harness._support.source_digests import note_import
from harness._support.starting import held_method, settings_for
from harness.documents import Corpus, LabelledQuery, NoPages, Page, Query, Task
from harness.errors import ProtocolError, UserError, unknown
from harness.settings import Overrides, Settings
from harness.spaces import Space


class Hit(NamedTuple):
    """One result of a search: a page's number, and a score of which higher is better."""

    page: int
    score: float


Ranking = Sequence[Hit]
"""The hits for one query, best first. Ties keep the order in which they are given."""


class Recipe(NamedTuple):
    """Stands for a built-in method's code in the keys of its stages. Raise `version` when results change."""

    name: str
    version: int


@dataclass(frozen=True)
class Session:
    """One batch of new pages (D_t in CorpusBrain++), with all that a method needs to learn it.

    Attributes:
        index: 0 for the base session, then 1, 2 and so on.
        corpus: Every page so far, by number.
        new: The numbers of the pages that came with this session, new versions of edited pages among them.
        tasks: The kinds of query that the benchmark asks.
        seed: The run's seed. Draw from `seed_for`, which differs by session and purpose.
        scratch: A folder for checkpoints. It outlives a killed process, and is removed when the session is learned.
        outside: The other corpora that settings marked `CORPUS` name, by that name.
        retired: For each page that this session edits or removes, its old number, and its new one or None.
        labels: A later session's labelled queries, under `split.labels=every_session` only. There may be none.
        saved: The folder that `save` wrote after the previous session, if it is at hand. A file that stays the same
            can be hard-linked from there, in place of being written again.
    """

    index: int
    corpus: Corpus
    new: range
    tasks: tuple[Task, ...]
    seed: int
    scratch: Path
    outside: Mapping[str, Corpus] = field(default_factory=dict)
    retired: Mapping[int, int | None] = field(default_factory=dict)
    labels: "Labels | None" = None
    saved: Path | None = None

    @property
    def train_queries(self) -> Sequence[LabelledQuery]:
        """Those of `labels` to learn from, or none if a later session has no labels."""
        return self.labels.train if self.labels else ()

    def new_pages(self) -> Iterator[Page]:
        return (self.corpus[number] for number in self.new)

    def seed_for(self, *purpose: int | str) -> int:
        """A seed for one use of randomness in this session, which no other use disturbs."""
        return derive_seed(self.seed, self.index, *purpose)


@dataclass(frozen=True)
class Labels:
    """The labelled queries of one session (R0 in CorpusBrain++, for the base session).

    Attributes:
        train: The queries to learn from.
        validation: A slice that is held out from them, for early stopping.
    """

    train: Sequence[LabelledQuery]
    validation: Sequence[LabelledQuery] = ()


@dataclass(frozen=True)
class Part:
    """Another method that serves as a part of this one. The user can change each field, as `--set NAME.depth=50`.

    Attributes:
        method: A registered name, `module:Class`, or the class.
        ablation: One of its ablations.
        depth: How many pages it ranks for each query. None is the run's own depth.
        settings: Values that differ from its defaults and its profile.
    """

    method: "str | type[ContinualRetriever]"
    ablation: str | None = None
    depth: int | None = None
    settings: Overrides = field(default_factory=dict)


class TrainedPart(Protocol):
    """A part that has learned every session so far, the present one included."""

    def search(self, queries: Sequence[Query], k: int | None = None) -> list[list[Hit]]:
        """Its best `k` pages for each query; by default as many as its depth."""


@dataclass(frozen=True)
class Context:
    """What a retriever runs in.

    Attributes:
        reporter: Takes progress, training curves, figures and notices.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`. It may change no result, rounding apart.
        checkpoint_seconds: How often a long training should save its state.
        team: The processes that share the run, as under `accelerate launch`.
        corpus: The pages that have arrived. It grows with each session, and can be read while searching.
        parts: The trained parts, by name. `ContinualRetriever.part` looks one up.
    """

    reporter: Reporter = field(default_factory=Reporter)
    device: str = "auto"
    checkpoint_seconds: float = 180
    team: ProcessGroup = field(default_factory=ProcessGroup)
    corpus: Corpus = field(default_factory=NoPages)
    parts: Mapping[str, TrainedPart] = field(default_factory=dict)


@dataclass(frozen=True)
class Outline:
    """The size of a benchmark once every session has arrived, and of the corpora in `Session.outside`.

    `pages` counts every version of an edited page, so it is the number of page numbers.
    """

    name: str
    pages: int
    text_bytes: int
    anchors: int
    training_queries: int
    outside: Mapping[str, "Outline"] = field(default_factory=dict)

    def require_training_queries(self, method: str, remedy: str = "") -> None:
        """Raise `UserError` if the base session has no labelled queries."""
        if not self.training_queries:
            raise UserError(
                f"{method} learns from training queries, and {self.name} has none for the base session. Add some, "
                f"or make part of the test queries into them with --set split.train_share=0.5. {remedy}".strip()
            )


class ContinualRetriever(ABC):  # noqa: B024 (which methods are required depends on `starts_from` and `parts`)
    """A retriever over a corpus that changes. The first line of a subclass's docstring describes it to users.

    A method from scratch defines `learn_base`, `learn`, `search`, `save` and `load`. One with `starts_from` need
    only define `learn`, and one with `parts` only `search`.
    """

    # What it is made of.
    starts_from: ClassVar["str | type[ContinualRetriever] | None"] = None  # whose base session it takes over
    parts: ClassVar[Mapping[str, "Part | str | type[ContinualRetriever]"]] = {}

    # What its `learn` takes from a session, beyond new pages. A subclass with a `learn` of its own says so anew.
    follows_changes: ClassVar[bool] = False  # it reads `retired`, and copes with a session that has no new page
    learns_later_labels: ClassVar[bool] = False  # it reads `labels`

    # Its settings. Later layers win: the defaults, a profile, an ablation, and what the user sets.
    settings_type: ClassVar[type[Settings]] = Settings
    defaults: ClassVar[Overrides] = {}
    profiles: ClassVar[Mapping[str, Overrides]] = {}
    unspaced_defaults: ClassVar[Overrides] = {}  # on data in a script that has no spaces, such as Chinese
    ablations: ClassVar[Mapping[str, Overrides]] = {}
    space: ClassVar[Space] = {}  # what a sweep varies by default

    # How reports show it. A subclass inherits none of these.
    display_name: ClassVar[str | None] = None
    ablation_names: ClassVar[Mapping[str, str]] = {}
    citation: ClassVar[str] = ""  # a BibTeX entry
    table_order: ClassVar[int | None] = None  # rows with a lower one stand first, and those without one last
    reference_rank: ClassVar[int | None] = None  # by default a report tests against the row with the lowest
    plot_colour: ClassVar[str | None] = None  # in place of the colour that figures would give it
    is_naive: ClassVar[bool] = False  # it stands in the table of naive variants
    is_cost_unit: ClassVar[bool] = False  # figures show storage and training time as multiples of its own
    no_transfer_ablation: ClassVar[str | None] = None  # learns each session alone; for the forward transfer table

    # For built-in methods. The source of any other is hashed instead.
    recipe: ClassVar[Recipe | None] = None
    later_recipe: ClassVar[Recipe | None] = None  # stands for the code that runs after the base session

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        note_import(cls.__module__)

    def __init__(self, settings: Any, context: Context) -> None:
        self.settings = settings
        self.context = context

    @cached_property
    def base(self) -> Any:
        """The retriever that `starts_from` names. It has learned the base session, and is now this method's own."""
        method = held_method(type(self))
        if method is None:
            raise AttributeError(
                f"{type(self).__name__} has no `base`: it starts from no method that it is not itself."
            )
        return method(settings_for(method, self.settings), self.context)

    def part(self, name: str) -> TrainedPart:
        """One of `parts`, trained up to the present session."""
        if name not in self.context.parts:
            raise unknown(f"part of {type(self).__name__}", name, self.context.parts, advice="Declare it in `parts`.")
        return self.context.parts[name]

    @classmethod
    def search_mode(cls, settings: Any) -> str:
        """Anything but "exact" marks scores as approximate, so that they are never mixed with exact ones."""
        return "exact"

    @classmethod  # noqa: B027
    def check(cls, settings: Any, outline: Outline, context: Context) -> None:
        """Raise `UserError` if the method cannot work on such data or on this machine. Nothing has trained yet."""

    def learn_base(self, session: Session, labels: Labels) -> None:
        """Learn the base session's pages, and its labelled queries."""
        if held_method(type(self)):
            self.base.learn_base(session, labels)

    def learn(self, session: Session) -> None:  # noqa: B027
        """Learn a later session. A method may ignore `session.retired`: the runner then corrects its rankings."""

    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        """At most `k` distinct pages for each query. Searching must not change what is learned later."""
        return self.base.search(queries, k)

    def save(self, folder: Path) -> None:
        """Write all that is needed to search and to go on learning into an empty folder.

        With `starts_from`, this saves `base`. A method that keeps more extends it, and `load` too.
        """
        if not held_method(type(self)):
            return
        unsaved = vars(self).keys() - {"settings", "context", "base"}
        if unsaved and type(self).save is ContinualRetriever.save:
            raise ProtocolError(
                f"{type(self).__name__} keeps self.{min(unsaved)}, which a resumed run would lose. Define `save` and "
                "`load`, and call `super().save(folder)` and `super().load(folder)` in them."
            )
        self.base.save(folder)

    def load(self, folder: Path) -> None:
        """Take on the state that `save` wrote. The files may be memory-mapped, but never changed."""
        if held_method(type(self)):
            self.base.load(folder)

    def export_model(self, folder: Path) -> None:
        """Write the trained model into an empty folder, in a form that transformers and peft load."""
        if not held_method(type(self)):
            raise UserError(f"{type(self).__name__} has no model to export. Choose a method that generates titles.")
        self.base.export_model(folder)
