"""What the readers have in common: finding files whatever their letter case, and naming each data set's task."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from harness._support.lines import COMPRESSED_SUFFIXES, read_text
from harness.data.store import Tally
from harness.documents import Task
from harness.errors import FileError, UserError, unknown

# Patterns of the endings of file names.
COMPRESSED = f"(?:{'|'.join(map(re.escape, COMPRESSED_SUFFIXES))})?"
JSONL = rf"\.jsonl?{COMPRESSED}"
TABLE = rf"\.(?:jsonl?|ndjson|csv|tsv|parquet){COMPRESSED}"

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


def matching(folder: Path, pattern: str) -> dict[Path, re.Match[str]]:
    """The entries of `folder` whose names, in lower case, fit the pattern. Hidden ones never do."""
    matches = {}
    for path in sorted(folder.glob("*")):
        match = re.fullmatch(pattern, path.name.lower())
        if match and not path.name.startswith("."):
            matches[path] = match
    return matches


def sole(files: Collection[Path]) -> Path:
    """The one file among `files`. Several are an error, since choosing between them would be a guess."""
    first = next(iter(files))
    if len(files) > 1:
        names = " and ".join(file.name for file in files)
        raise UserError(f"{first.parent} holds both {names}, which fill the same place. Move one away.")
    return first


def unread(files: Iterable[Path], used: Collection[Path]) -> list[Tally]:
    """A tally for each of `files` that is not `used`, so that the user hears of it."""
    tallies = []
    for file in files:
        if file in used:
            continue
        is_kilt_test_file = "without_answers" in file.name.lower()
        reason = "it has no labels" if is_kilt_test_file else "its name has no place in the layout"
        tallies.append(Tally(file=file.name, unit="file", reason=reason, count=1))
    return tallies


def dataset_name(name: str) -> str:
    """A data set's name in a form that can be part of a file's name."""
    safe_name = re.sub(r"[^\w.+-]+", "_", name.strip().lower())
    return safe_name.strip("._") or "data"


def task_named(name: object) -> Task:
    """The task of this name, in any letter case, and with spaces or hyphens for underscores."""
    normalised = re.sub(r"[\s-]+", "_", str(name).strip().lower())
    if normalised not in list(Task):
        raise unknown("task", str(name), Task, advice="Any other kind of task is generic.")
    return Task(normalised)


def task_files(folder: Path) -> list[Path]:
    """The folder's tasks.json, if it has one."""
    return list(matching(folder, r"tasks\.json"))


def declared_tasks(folder: Path, name_of: Callable[[str], str] = str.lower) -> dict[str, Task]:
    """The task of each data set that the folder's tasks.json names. `name_of` spells a name as the reader does."""
    files = task_files(folder)
    if not files:
        return {}
    file = sole(files)
    try:
        declared = json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise FileError(file, error.lineno, f"not valid JSON ({error.msg}). Mend the file.") from error
    except ValueError as error:
        raise FileError(file, None, "it holds a number too long to read. Mend the file.") from error
    except RecursionError as error:
        raise FileError(file, None, "it is nested too deeply. Mend the file.") from error
    if not isinstance(declared, dict):
        raise FileError(file, 1, 'expected an object such as {"mine": "open_domain_qa"}. Mend the file.')
    tasks: dict[str, Task] = {}
    for spelling, task_name in declared.items():
        try:
            task = task_named(task_name)
        except UserError as error:
            raise FileError(file, None, f"for {spelling!r}: {error}") from error
        dataset = name_of(spelling.strip())
        first_task = tasks.setdefault(dataset, task)
        if first_task is not task:
            problem = f"{spelling!r} and an earlier name both stand for {dataset}, but their tasks differ"
            raise FileError(file, None, f"{problem}. Remove or rename one.")
    return tasks


def kilt_tasks(folder: Path, datasets: Collection[str]) -> dict[str, Task]:
    """Each data set's task, KILT's own first and in the order of the tables of CorpusBrain++."""
    known = KILT_TASKS | declared_tasks(folder)
    missing = sorted(set(datasets) - known.keys())
    if missing:
        raise UserError(
            f"The task of {', '.join(missing)} is not known. Name it in {folder / 'tasks.json'}, as in "
            f'{{"{missing[0]}": "open_domain_qa"}}. The tasks are: {", ".join(Task)}.'
        )
    return {dataset: task for dataset, task in known.items() if dataset in datasets}
