"""Which files of a folder make up a benchmark in KILT's layout."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from harness.data.lines import COMPRESSED_SUFFIXES, read_text
from harness.errors import FileError, UserError, unknown
from harness.hashing import digest
from harness.tasks import Task

Split = Literal["train", "dev"]

SYNTHETIC_MARKER = "SYNTHETIC"
KILT_TASKS = {
    "fever": Task.FACT_CHECKING,
    "aidayago2": Task.ENTITY_LINKING,
    "wned": Task.ENTITY_LINKING,
    "cweb": Task.ENTITY_LINKING,
    "trex": Task.SLOT_FILLING,
    "structured_zeroshot": Task.SLOT_FILLING,
    "nq": Task.OPEN_DOMAIN_QA,
    "hotpotqa": Task.OPEN_DOMAIN_QA,
    "triviaqa": Task.OPEN_DOMAIN_QA,
    "eli5": Task.OPEN_DOMAIN_QA,
    "wow": Task.DIALOGUE,
}

_ENDING = rf"\.jsonl?({'|'.join(map(re.escape, COMPRESSED_SUFFIXES))})?"
_PAGE_FILE = re.compile(rf"(kilt_)?knowledgesource{_ENDING}")
_QUERY_FILE = re.compile(rf"(?P<dataset>.+)-(?P<split>train|dev)(?P<ids_only>_id)?-kilt{_ENDING}")


@dataclass(frozen=True)
class QueryFile:
    path: Path
    dataset: str
    split: Split


@dataclass(frozen=True)
class KiltFolder:
    """`unused` names the data files that the layout has no place for, so that none is skipped in silence."""

    path: Path
    pages: Path
    queries: list[QueryFile]
    tasks: dict[str, Task]
    synthetic: bool
    unused: list[str]

    @classmethod
    def scan(cls, path: Path) -> Self:
        files = {file: file.name.lower() for file in sorted(path.iterdir()) if not file.name.startswith(".")}
        pages = page_files(path)
        if not pages:
            raise UserError(f"{path} has no pages. Add knowledgesource.jsonl, compressed or not.")
        _refuse_rivals(pages)
        queries = _query_files(files)
        if not any(file.split == "dev" for file in queries):
            raise UserError(f"{path} has no test queries. Add at least one <dataset>-dev-kilt.jsonl.")
        task_file = next((file for file, name in files.items() if name == "tasks.json"), path / "tasks.json")
        used = {task_file, *pages, *(file.path for file in queries)}
        return cls(
            path=path,
            pages=pages[0],
            queries=queries,
            tasks=_tasks(task_file, {file.dataset for file in queries}),
            synthetic=(path / SYNTHETIC_MARKER).exists(),
            unused=[file.name for file, name in files.items() if ".json" in name and file not in used],
        )

    @property
    def files(self) -> list[Path]:
        return [self.pages, *(file.path for file in self.queries)]

    def signature(self) -> str:
        """Changes whenever a file does, without reading 37 GB. No tool can set a file's ctime back."""
        states = [(file.name, file.stat()) for file in self.files]
        stamps = [(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states]
        return digest(stamps, self.tasks, self.synthetic, self.unused)


def page_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*")) if _PAGE_FILE.fullmatch(file.name.lower())]


def _refuse_rivals(files: list[Path]) -> None:
    if len(files) > 1:
        names = " and ".join(file.name for file in files)
        raise UserError(f"{files[0].parent} holds both {names}, which fill the same place. Move one away.")


def _query_files(files: dict[Path, str]) -> list[QueryFile]:
    found: dict[tuple[str, Split], list[tuple[bool, Path]]] = {}
    for file, name in files.items():
        if match := _QUERY_FILE.fullmatch(name):
            split: Split = "train" if match["split"] == "train" else "dev"
            found.setdefault((match["dataset"], split), []).append((bool(match["ids_only"]), file))
    chosen = []
    for (dataset, split), candidates in sorted(found.items()):
        # TriviaQA's files of ids stay beside the files that were made from them.
        complete = [file for ids_only, file in candidates if not ids_only] or [file for _, file in candidates]
        _refuse_rivals(complete)
        chosen.append(QueryFile(complete[0], dataset, split))
    return chosen


def _declared_tasks(file: Path) -> dict[str, Task]:
    try:
        declared = json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise FileError(file, error.lineno, f"not valid JSON ({error.msg}). Mend the file.") from error
    if not isinstance(declared, dict):
        raise FileError(file, 1, 'expected an object such as {"mine": "open_domain_qa"}. Mend the file.')
    tasks = {}
    for dataset, task in declared.items():
        name = re.sub(r"[\s-]+", "_", str(task).strip().lower())
        if name not in list(Task):
            raise FileError(file, None, f"for {dataset!r}: {unknown('task', str(task), Task)}")
        tasks[dataset.strip().lower()] = Task(name)
    return tasks


def _tasks(file: Path, datasets: set[str]) -> dict[str, Task]:
    """Each data set's task, in the order of the paper's tables."""
    known = KILT_TASKS | (_declared_tasks(file) if file.exists() else {})
    if missing := sorted(datasets - known.keys()):
        raise UserError(
            f"The task of {', '.join(missing)} is not known. Name it in {file}, as in "
            f'{{"{missing[0]}": "open_domain_qa"}}. The tasks are: {", ".join(Task)}.'
        )
    present = [dataset for dataset in known if dataset in datasets]
    return {dataset: known[dataset] for dataset in sorted(present, key=lambda name: list(Task).index(known[name]))}
