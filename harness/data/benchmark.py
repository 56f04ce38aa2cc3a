"""A store cut into sessions: what a retriever is shown in each, and what it is then scored on.

`history.py` decides when pages come and go, `roles.py` when a query is asked and what for, and `gold.py` what
answers it at that time.
"""

import hashlib
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from harness._support.hashing import digest
from harness.data.gold import StandingGold, StoredQuery
from harness.data.history import ABSENT, History
from harness.data.namesakes import SelfMatches, self_matches
from harness.data.roles import QueryRoles, Role
from harness.data.scored_cells import ScoredCells, scored_sessions
from harness.data.split import SplitSettings
from harness.data.store import Store, stored_grades
from harness.data.views import ArrivedPages, LabelledQueries
from harness.documents import Corpus, Query, Task
from harness.retriever import Labels

QuerySet = Literal["test", "validation"]

_PAGES_AT_ONCE = 65536


@dataclass(frozen=True)
class JudgedQuery:
    """A query with its gold, which no retriever sees.

    Attributes:
        evidence: Alternative sets of page numbers, any one of which answers it. From a table of judgments, each
            relevant page that the corpus has is a set of its own, so there may be none.
        grades: From a table of judgments (qrels), the grade of every judged page by id: also of those that are not
            relevant, or that the corpus lacks. None for KILT's evidence, and for data prepared without grades.
        excluded: The numbers of the pages that must not be ranked for it.
        namesake: The number of the page that has the same id as the query, if there is one.
    """

    dataset: str
    id: str
    session: int
    query: Query
    evidence: list[list[int]]
    grades: dict[str, int] | None = None
    excluded: tuple[int, ...] = ()
    namesake: int | None = None


class Benchmark:
    """The pages and queries of each session. `ends[t]` is how many pages have arrived by the end of session t.

    With `max_queries`, a sample of that many from each session and data set is scored. `cells` says after which
    sessions they are.
    """

    def __init__(
        self, store: Store, split: SplitSettings, max_queries: int | None = None, cells: ScoredCells = "all"
    ) -> None:
        self.store = store
        self.split = split
        self.max_queries = max_queries
        self.cells = cells
        self.history = History(store, split)
        self.ends = self.history.ends
        self.roles = QueryRoles(store, split, self.history)
        self._gold = StandingGold(store, self.history)
        self._judged_by_cell: dict[tuple[QuerySet, int, int], list[JudgedQuery]] = {}

    @property
    def sessions(self) -> range:
        return range(len(self.ends))

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The distinct tasks of the data sets."""
        return tuple(dict.fromkeys(self.store.manifest.tasks.values()))

    @cached_property
    def self_matches(self) -> SelfMatches:
        """Whether the queries that share an id with a page are those very pages, as in ArguAna."""
        return self_matches(self.store, self._namesake_rows)

    @cached_property
    def has_moving_gold(self) -> bool:
        """Whether a query's gold can differ from one session to the next."""
        is_asked_before_gold = self.roles.sessions < self.roles.last_gold_sessions
        return self.store.has_versions or self.store.has_timed_judgments or bool(is_asked_before_gold.any())

    def new_pages(self, session: int) -> range:
        """The numbers of the pages that arrive in `session`, new versions included."""
        start = self.ends[session - 1] if session else 0
        return range(start, self.ends[session])

    def corpus(self, session: int) -> Corpus:
        """All the pages that have arrived by the end of `session`."""
        return ArrivedPages(self.store, self.history.rows[: self.ends[session]], self.history.numbers(session))

    def page_id(self, number: int) -> str:
        return self.store.ids.text(self.history.rows[number])

    def session_of(self, numbers: np.ndarray | list[int]) -> np.ndarray:
        """The session in which each of these pages, or versions, arrives."""
        return np.searchsorted(self.ends, numbers, side="right")

    def later_page_hashes(self) -> np.ndarray:
        """The content hashes of the pages that arrive after the base session."""
        return self.store.page_hashes[self.history.rows[self.ends[0] :]]

    def has_labels(self, session: int) -> bool:
        """Whether the protocol lets `session` bring its train queries."""
        return session == 0 or self.split.labels == "every_session"

    def labels(self, session: int = 0) -> Labels:
        """A session's labelled queries (R0 in CorpusBrain++, for the base one), and the slice held out from them."""
        standing = partial(self._gold.at, session) if self.has_moving_gold else None
        numbers = self.history.numbers(session)
        train = self.query_indices("train", session)
        held_out = self._with_gold(self.query_indices("validation", session), session)
        return Labels(
            train=LabelledQueries(self.store, train, numbers, standing),
            validation=LabelledQueries(self.store, held_out, numbers, standing),
        )

    def judged(self, queries: QuerySet, session: int, as_of: int | None = None) -> list[JudgedQuery]:
        """The test queries of `session` (Q_i in CorpusBrain++), or its validation queries.

        They have their gold as it stands in the session `as_of`, by default their own. One that then has none is
        left out.
        """
        if as_of is None or not self.has_moving_gold:
            as_of = session
        cell = (queries, session, as_of)
        if cell not in self._judged_by_cell:
            judged = []
            for stored in self.store.query_rows(self.scored_indices(queries, session)):
                standing = self._gold.at(as_of, stored) if self.has_moving_gold else stored
                if any(standing["evidence"]) or not any(stored["evidence"]):
                    judged.append(self._judged_query(standing, session, as_of))
            self._judged_by_cell[cell] = judged
        return list(self._judged_by_cell[cell])

    def judged_so_far(self, queries: QuerySet, session: int) -> list[JudgedQuery]:
        """Q_0 to Q_t, with their gold as it stands in `session`."""
        return [item for earlier in range(session + 1) for item in self.judged(queries, earlier, as_of=session)]

    def scored_sessions(self, session: int) -> range:
        """Those whose queries are searched after `session`."""
        return scored_sessions(self.cells, session, self.sessions[-1])

    def scored_after(self, queries: QuerySet, session: int) -> list[JudgedQuery]:
        """All that is scored after `session`, with the gold as it then stands."""
        sessions = self.scored_sessions(session)
        return [item for earlier in sessions for item in self.judged(queries, earlier, as_of=session)]

    def query_indices(self, role: Role, session: int) -> np.ndarray:
        """Where the queries of this role and session lie in the store's table of queries."""
        indices = self.roles.indices(role, session)
        return self._with_gold(indices, session) if role == "train" else indices

    def scored_indices(self, queries: QuerySet, session: int) -> np.ndarray:
        """The same for the queries that are scored, which may be a sample."""
        indices = self.roles.indices(queries, session)
        return indices if self.max_queries is None else self.roles.sample(indices, self.max_queries)

    @cached_property
    def trained_pages(self) -> np.ndarray:
        """For each page number, whether any version of the page is gold for a train query of the base session."""
        indices = self.query_indices("train", 0)
        is_trained = np.zeros(len(self.store), bool)
        if self.has_moving_gold:
            for stored in self.store.query_rows(indices):
                for citations in self._gold.at(0, stored)["evidence"]:
                    is_trained[[citation["row"] for citation in citations]] = True
        else:
            is_trained[self.store.gold_rows.take(indices).values] = True
        return is_trained[self.store.first_rows[self.history.rows]]

    def visible_digest(self, session: int) -> str:
        """A digest of all that a retriever can newly see in `session`, and of nothing else."""
        new = self.new_pages(session)
        pages = _sha256(self.store.page_hashes[self.history.rows[new.start : new.stop]])
        labels = self._labels_digests(session) if self.has_labels(session) else []
        visible = digest(pages, self._anchor_digests[session], labels, self.tasks)
        retired = self.history.retired(session)
        return digest(visible, list(retired.items())) if retired else visible

    def judged_digest(self, queries: QuerySet, session: int) -> str:
        """With those of the earlier sessions, a digest of all that decides the rankings after `session`."""
        if self.has_moving_gold:
            judged = self.judged_so_far(queries, session)
            asked = digest([(item.session, item.query.text, item.query.task, item.excluded) for item in judged])
            namesakes = [item.namesake for item in judged]  # they may be struck from the rankings
            return asked if set(namesakes) <= {None} else digest(asked, namesakes)
        indices = self.scored_indices(queries, session)
        queries_digest = self._queries_digest(indices)
        if "excluded_rows" not in self.store.queries.column_names:
            return queries_digest
        excluded_rows = self.store.queries["excluded_rows"].take(indices)
        excluded = [self._numbers_of(rows, session) for rows in excluded_rows.to_pylist()]
        return digest(queries_digest, excluded) if any(excluded) else queries_digest

    def _with_gold(self, indices: np.ndarray, session: int) -> np.ndarray:
        """Those of the queries that have gold in `session`. One without is no label."""
        if not self.has_moving_gold:
            return indices
        has_gold = [any(self._gold.at(session, stored)["evidence"]) for stored in self.store.query_rows(indices)]
        return indices[np.array(has_gold, bool)]

    def _numbers_of(self, rows: list[int], session: int) -> tuple[int, ...]:
        numbers = self.history.numbers(session)
        return tuple(sorted(int(numbers[row]) for row in rows if numbers[row] != ABSENT))

    @cached_property
    def _namesake_rows(self) -> dict[str, int]:
        return self.store.rows_by_id(self.store.queries["id"])

    def _judged_query(self, stored: StoredQuery, session: int, as_of: int) -> JudgedQuery:
        numbers = self.history.numbers(as_of)
        evidence = [[int(numbers[citation["row"]]) for citation in citations] for citations in stored["evidence"]]
        namesake_row = self._namesake_rows.get(stored["id"])
        return JudgedQuery(
            dataset=stored["dataset"],
            id=stored["id"],
            session=session,
            query=Query(stored["text"], self.store.manifest.tasks[stored["dataset"]]),
            evidence=evidence,
            grades=stored_grades(stored),
            excluded=self._numbers_of(stored.get("excluded_rows", []), as_of),
            namesake=None if namesake_row is None else int(numbers[namesake_row]),
        )

    def _labels_digests(self, session: int) -> list[str]:
        if self.has_moving_gold:  # a stored query's hash covers gold that is still to come
            labels = self.labels(session)
            return [digest(list(map(astuple, queries))) for queries in (labels.train, labels.validation)]
        roles: tuple[Role, ...] = ("train", "validation")
        return [self._queries_digest(self.roles.indices(role, session)) for role in roles]

    def _queries_digest(self, indices: np.ndarray) -> str:
        datasets = pc.unique(self.store.queries["dataset"].take(indices)).to_pylist()
        tasks = {dataset: self.store.manifest.tasks[dataset] for dataset in datasets}
        return digest(_sha256(self.store.query_hashes[indices]), tasks)

    @cached_property
    def _anchor_digests(self) -> list[str]:
        """For each session, a digest of the anchors that become visible: their page and their target have arrived."""
        hashers = [hashlib.sha256() for _ in self.sessions]
        first_numbers = self.history.first_numbers
        for first in range(0, self.ends[-1], _PAGES_AT_ONCE):
            anchors = self.store.anchors.take(self.history.rows[first : first + _PAGES_AT_ONCE])
            sources = first + np.repeat(np.arange(len(anchors)), anchors.lengths)
            targets = first_numbers[anchors.values["target"]]
            positions = [anchors.values[name] for name in ("paragraph", "start", "end")]
            table = np.column_stack([sources, targets, *positions]).astype("<i8")
            visible_from = self.session_of(np.maximum(sources, targets))
            for session in np.unique(visible_from[targets != ABSENT]):
                hashers[session].update(table[visible_from == session].tobytes())
        return [hasher.hexdigest() for hasher in hashers]


def _sha256(values: np.ndarray) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()
