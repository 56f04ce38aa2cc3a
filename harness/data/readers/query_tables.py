"""Reads a user's tables of queries, whose gold is in a column of theirs or in tables of judgments (qrels)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness._support.lines import Advance, BadRecordError
from harness.data.account import UNJUDGED, UNKNOWN_QUERY
from harness.data.readers.cells import id_of, ids_of, text_of
from harness.data.readers.folder import dataset_name, task_named
from harness.data.readers.headerless import query_columns
from harness.data.readers.qrels import (
    JUDGMENT_ROLES,
    JudgedPages,
    graded_pages,
    open_qrels,
    pass_over_other_scores,
    settle_grades,
)
from harness.data.readers.records import Citation, Moment, QueryRecord
from harness.data.readers.source import QueryFile, ReadOptions, Split
from harness.data.readers.tables import ColumnRole, InputTable, Row, format_of, normalised
from harness.documents import Task
from harness.errors import FileError, UserError, unknown

QUERY_ROLES = {
    "query_id": replace(JUDGMENT_ROLES["query_id"], required=False),
    "query": ColumnRole(("query", "question", "text", "input"), required=True),
    "gold": replace(JUDGMENT_ROLES["gold"], advice="If the judgments are in a file of their own, give --qrels FILE."),
    "relevance": JUDGMENT_ROLES["relevance"],
    "excluded": ColumnRole(("excluded_ids", "excluded_id", "excluded_doc_ids", "exclude_ids")),
    "answer": ColumnRole(("answer",)),
    "split": ColumnRole(("split",)),
    "dataset": ColumnRole(("dataset",)),
    "task": ColumnRole(("task",)),
}
QRELS_QUERY_ID = "qrels.query_id"
"""For `--column`, where the qrels and the queries each have an unusual name of their own for the query's id."""

QUERIES_TIME = "queries.time"
QRELS_TIME = "qrels.time"
"""For `--column`, where a query's or a judgment's session or date has another name than the documents'."""

_TOPIC_ROLES = {
    "query_id": ColumnRole(("num", "number", "id"), required=True),
    "query": ColumnRole(("query", "title"), required=True),
}
SPLITS = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "dev": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
}
"""The spellings of a split that a table may use, and what each means."""

# Why a query or a judgment is noted, in the words of the manifest.
DEV_TRAINS = "it is a dev query, which joins the train queries since there are test queries"
REPEATED = "it repeats an earlier one"
ROUNDED = "it is a fraction, so the next whole number above stands for it"

_NO_EXCLUDED_ID = "N/A"  # BRIGHT's filler


@dataclass(eq=False)
class _Query:
    """A query, as far as its rows have been read."""

    path: Path
    line: int
    id: str
    text: str
    dataset: str
    split: str
    answers: list[str] = field(default_factory=list)
    excluded_ids: list[str] = field(default_factory=list)
    judgments: JudgedPages = field(default_factory=JudgedPages)
    asked: list[Moment] = field(default_factory=list)

    def record(self) -> QueryRecord:
        grades = self.judgments.grades()
        # Each gold page is an evidence set of its own, so precision and recall are trec_eval's.
        evidence = [[Citation(page_id, bleu_score=1.0, span=None)] for page_id, grade in grades.items() if grade > 0]
        answers = list(dict.fromkeys(self.answers))
        excluded_ids = tuple(dict.fromkeys(self.excluded_ids))
        timed_grades = self.judgments.timed_grades()
        asked = self.asked
        if not asked and all(judgment.moment.label for judgment in timed_grades):
            asked = [judgment.moment for judgment in timed_grades]  # it is asked when it is first judged
        return QueryRecord(
            id=self.id,
            text=self.text,
            evidence=evidence,
            answers=answers,
            paraphrases=[],
            grades=grades,
            excluded_ids=excluded_ids,
            asked=tuple(asked),
            timed_grades=timed_grades,
        )


class _QueryIndex:
    """The queries by the ids under which qrels refer to them."""

    def __init__(self, queries: Iterable[_Query], topic_paths: set[Path]) -> None:
        self._by_id: dict[str, list[_Query]] = defaultdict(list)
        self._datasets_with_reused_ids: set[str] = set()
        first_texts: dict[tuple[str, str], str] = {}
        for query in queries:
            self._by_id[query.id].append(query)
            unpadded_id = query.id.lstrip("0")
            if query.path in topic_paths and unpadded_id != query.id:  # TREC's topic 051 is 51 in its qrels
                self._by_id[unpadded_id].append(query)
            first_text = first_texts.setdefault((query.dataset, query.id), query.text)
            if first_text != query.text:
                self._datasets_with_reused_ids.add(query.dataset)

    def with_id(self, query_id: str) -> list[_Query]:
        return self._by_id.get(query_id, [])

    def fitting_split(self, queries: list[_Query], split: str | None) -> list[_Query]:
        """Those of the queries that a judgment of this split can mean."""
        if split is None:
            return queries
        in_split = [query for query in queries if query.split == split]
        if in_split:
            return in_split
        # Qrels may move a query to their split, as BEIR's do, but not where each split numbers its own queries.
        return [query for query in queries if query.dataset not in self._datasets_with_reused_ids]


class Queries:
    """Collects the queries of several tables. Call `read` for each, then `judge` if there are qrels, then `files`.

    Rows with one id, or without ids one text, are one query. `noted` counts by (file name, unit, reason).
    `time_role` is the column of sessions or dates, if the documents have one.
    """

    def __init__(
        self, dataset: str, tasks: Mapping[str, Task], options: ReadOptions, time_role: ColumnRole | None = None
    ) -> None:
        self._time_role = time_role
        self._default_dataset = dataset
        self._declared_tasks = tasks
        self._options = options
        self._tasks: dict[str, Task] = {}
        self._queries: dict[tuple[str, str, str], _Query] = {}  # by data set, split, and id or text
        self._judged: set[_Query] = set()
        self._dataset_spellings: dict[str, str] = {}
        self.tables: list[InputTable] = []
        self.noted = Counter[tuple[str, str, str]]()

    def read(self, path: Path, split: str, *, has_gold: bool, dataset: str | None = None) -> None:
        """Add a table's queries. They are in `split` and `dataset`, unless the table has columns for those."""
        table = open_queries(path, self._options, has_gold=has_gold, time_role=self._time_role)
        if has_gold and "relevance" not in self._options.columns:
            settle_grades(table, is_qrels=False)
        self._read_table(table, partial(self._add_query_row, path, split, dataset or self._default_dataset))

    def judge(self, judgments: Mapping[Path, str | None]) -> None:
        """Take the gold from files of qrels, and keep only the queries that they judge.

        A column of splits, or else a file's name, puts the queries in a split.
        """
        all_queries = list(self._queries.values())
        topic_paths = {table.path for table in self.tables if table.format == "topics"}
        index = _QueryIndex(all_queries, topic_paths)

        self._queries = {}
        for path, split in judgments.items():
            self._read_table(self._open_qrels(path), partial(self._add_qrels_row, path, split, index))
        self._require_named_column("query_id")
        self._require_named_column("split")

        for query in all_queries:
            self._note_if(query not in self._judged, query.path, "query", UNJUDGED)

    def files(self) -> Iterator[QueryFile]:
        """The queries by data set and split. The test split is scored, or the dev split of a data set that has none."""
        datasets_with_test = {query.dataset for query in self._queries.values() if query.split == "test"}
        groups: dict[tuple[str, Split, Path], list[_Query]] = defaultdict(list)
        for query in self._queries.values():
            is_spare_dev = query.split == "dev" and query.dataset in datasets_with_test
            self._note_if(is_spare_dev, query.path, "query", DEV_TRAINS)
            stored_split: Split = "train" if query.split == "train" or is_spare_dev else "dev"
            groups[query.dataset, stored_split, query.path].append(query)
        for (dataset, split, path), queries in sorted(groups.items()):
            yield QueryFile(path, dataset, self._tasks[dataset], split, partial(_records, queries))

    def datasets(self) -> list[str]:
        """Every data set that a row was in, whether or not its queries were kept."""
        return list(self._tasks)

    def moments(self) -> list[Moment]:
        """Each session or date that a kept query or its judgments name, where it is first met."""
        by_label: dict[str, Moment] = {}
        for query in self._queries.values():
            for moment in [*query.asked, *(judgment.moment for judgment in query.judgments.timed_grades())]:
                by_label.setdefault(moment.label, moment)
        return [moment for label, moment in by_label.items() if label]

    def _open_qrels(self, path: Path) -> InputTable:
        columns = self._options.columns
        roles = dict(JUDGMENT_ROLES)
        roles["query_id"] = _preferring(roles["query_id"], columns.get("query_id"))
        if columns.get("split") != "":
            roles["split"] = _preferring(QUERY_ROLES["split"], columns.get("split"))
        for role in ("dataset", "task"):
            if any(role in table.columns for table in self.tables):  # only then can it tell queries apart
                roles[role] = _preferring(QUERY_ROLES[role], columns.get(role))
        if columns.get("id"):  # the qrels may call a page's id what the documents call it
            roles["gold"] = replace(roles["gold"], fallbacks=(*roles["gold"].fallbacks, columns["id"]))
        given: dict[str, str] = {role: columns[role] for role in ("gold", "relevance") if role in columns}
        if QRELS_QUERY_ID in columns:
            given["query_id"] = columns[QRELS_QUERY_ID]
        elif "query_id" in columns:
            advice = f"For a name that only the qrels use, give --column {QRELS_QUERY_ID}=NAME."
            roles["query_id"] = replace(roles["query_id"], advice=advice)
        _add_time(roles, given, self._time_role, columns.get(QRELS_TIME))
        return open_qrels(path, roles, given, self._options.encoding)

    def _require_named_column(self, role: str) -> None:
        """Either the queries or the qrels must have the column that the user named for this role."""
        named = self._options.columns.get(role)
        found = [table.columns[role] for table in self.tables if role in table.columns]
        if named and normalised(named) not in map(normalised, found):
            raise UserError(f"Neither the queries nor the qrels have a column {named}. Check --column {role}.")

    def _read_table(self, table: InputTable, add_row: Callable[[int, Row], None]) -> None:
        self.tables.append(table)
        is_empty = True
        for line, row in table.rows(lambda amount: None):
            is_empty = False
            try:
                add_row(line, row)
            except (BadRecordError, UserError) as error:
                raise FileError(table.path, line, str(error)) from error
        self._note_if(is_empty, table.path, "file", "it has no rows")

    def _add_query_row(self, path: Path, default_split: str, default_dataset: str, line: int, row: Row) -> None:
        text = text_of(row, "query")
        if not text:
            raise BadRecordError("the query has no text. Fill it in, or remove the row.")
        split = _split_of(row, default_split)
        dataset = self._register_dataset(row, default_dataset)
        given_id = id_of(row["query_id"], "query_id") if "query_id" in row else None

        key = (dataset, split, given_id or text)
        if key not in self._queries:
            query_id = given_id or f"q{len(self._queries) + 1}"
            self._queries[key] = _Query(path, line, query_id, text, dataset, split)
        query = self._queries[key]
        if query.text != text:
            raise BadRecordError(f"query id {given_id!r} has another text on line {query.line}. Give each its own id.")
        if "time" in row:
            query.asked.append(Moment(_time_of_query(row), path, line))
        answer = text_of(row, "answer")
        if answer:
            query.answers.append(answer)
        excluded_ids = ids_of(row.get("excluded"), "excluded id")
        query.excluded_ids += [page_id for page_id in excluded_ids if page_id != _NO_EXCLUDED_ID]
        if "gold" in row:
            self._add_judgments(query, path, line, row)

    def _add_qrels_row(self, path: Path, split: str | None, index: _QueryIndex, line: int, row: Row) -> None:
        query_id = id_of(row["query_id"], "query_id")
        if "split" in row:
            split = _split_of(row, "test")
        in_dataset = self._fitting_dataset(index.with_id(query_id), row)
        candidates = index.fitting_split(in_dataset, split)
        if len(candidates) > 1:
            raise BadRecordError(f"several queries have the id {query_id!r}. Give each its own.")
        if not candidates:
            self.noted[path.name, "judgment", UNKNOWN_QUERY] += len(graded_pages(row))
            return
        query = candidates[0]
        self._judged.add(query)
        split = split or query.split
        key = (query.dataset, split, query_id)
        if key not in self._queries:
            self._queries[key] = replace(query, id=query_id, split=split, judgments=JudgedPages())
        self._add_judgments(self._queries[key], path, line, row)

    def _fitting_dataset(self, queries: list[_Query], row: Row) -> list[_Query]:
        """Those of the queries that have the data set and the task which a row of qrels names, if it does."""
        dataset = self._dataset_in(row)
        if dataset:
            queries = [query for query in queries if query.dataset == dataset]
        task = _task_in(row)
        if task:
            queries = [query for query in queries if self._tasks[query.dataset] is task]
        return queries

    def _dataset_in(self, row: Row) -> str | None:
        """The data set that the row names. A name loses most punctuation, which must not merge two data sets."""
        spelling = text_of(row, "dataset")
        if not spelling:
            return None
        dataset = dataset_name(spelling)
        first_spelling = self._dataset_spellings.setdefault(dataset, spelling)
        if _name_parts(first_spelling) != _name_parts(spelling):
            raise BadRecordError(
                f"the data sets {first_spelling!r:.60} and {spelling!r:.60} would both be called {dataset}. "
                "If they are one, spell them alike. If not, make them differ in a letter or a digit."
            )
        return dataset

    def _register_dataset(self, row: Row, default: str) -> str:
        """The row's data set, after recording its task. A row that names only a task is in a data set of that name."""
        row_task = _task_in(row)
        dataset = self._dataset_in(row) or dataset_name(row_task or default)
        task = row_task or self._declared_tasks.get(dataset) or self._options.task or Task.GENERIC
        first_task = self._tasks.setdefault(dataset, task)
        if first_task is not task:
            raise BadRecordError(f"{dataset} has the tasks {first_task} and {task}. Give each its own data set.")
        return dataset

    def _add_judgments(self, query: _Query, path: Path, line: int, row: Row) -> None:
        for page_id, grade in graded_pages(row):
            is_new = query.judgments.add(page_id, grade, path, line, text_of(row, "time"))
            self._note_if(not is_new, path, "judgment", REPEATED)
            self._note_if(is_new and not grade.is_integer(), path, "grade", ROUNDED)

    def _note_if(self, applies: bool, path: Path, unit: str, reason: str) -> None:
        if applies:
            self.noted[path.name, unit, reason] += 1


def open_queries(
    path: Path, options: ReadOptions, *, has_gold: bool, all_keys: bool = True, time_role: ColumnRole | None = None
) -> InputTable:
    """A file of queries as a table. Unless it `has_gold`, its queries need ids, by which qrels refer to them."""
    roles = dict(QUERY_ROLES)
    given = dict(options.columns)
    if format_of(path, options.encoding) == "topics":
        roles |= _TOPIC_ROLES
    if not has_gold:
        del roles["gold"]
        del roles["relevance"]
        # The user may have named the column for the sake of the qrels alone.
        roles["query_id"] = replace(_preferring(roles["query_id"], given.pop("query_id", None)), required=True)
        if given.get("split"):
            roles["split"] = _preferring(roles["split"], given.pop("split"))
    _add_time(roles, given, time_role, options.columns.get(QUERIES_TIME))
    table = InputTable(path, roles, given, options.encoding, headerless=query_columns, all_keys=all_keys)
    if "relevance" not in given:
        pass_over_other_scores(table)
    return table


def _add_time(
    roles: dict[str, ColumnRole], given: dict[str, str], time_role: ColumnRole | None, named: str | None
) -> None:
    """Let a table look for a column of times, which the user may have `named` or left out."""
    if time_role is None:
        if named:
            raise UserError(f"The column {named} needs documents with a time. Add a column session to them.")
        return
    roles["time"] = time_role
    if named is not None:
        given["time"] = named


def _time_of_query(row: Row) -> str:
    time = text_of(row, "time")
    if not time:
        raise BadRecordError(
            "the query has no session or date. Fill it in, or leave the column unread: "
            f"harness data prepare --column {QUERIES_TIME}="
        )
    return time


def _preferring(role: ColumnRole, column: str | None) -> ColumnRole:
    """The role, which takes `column` from a table that has it, and otherwise goes by its usual names."""
    if not column:
        return role
    return replace(role, names=(column, *role.names))


def _records(queries: list[_Query], advance: Advance) -> list[tuple[int, QueryRecord]]:
    return [(query.line, query.record()) for query in queries]


def _name_parts(name: str) -> list[str]:
    """What is left of a name when letter case and the choice of spaces or underscores do not count."""
    return name.lower().replace("_", " ").split()


def _task_in(row: Row) -> Task | None:
    name = text_of(row, "task")
    return task_named(name) if name else None


def _split_of(row: Row, default: str) -> str:
    spelling = text_of(row, "split").lower() if "split" in row else default
    if spelling not in SPLITS:
        raise unknown("split", spelling, ("train", "dev", "test"))
    return SPLITS[spelling]
