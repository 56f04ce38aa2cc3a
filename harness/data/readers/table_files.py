"""Finds the files of documents, queries and qrels in a folder, by the names that the field gives them."""

import re
from collections.abc import Collection
from pathlib import Path

from harness.data.readers.folder import JSONL, TABLE, matching, sole, unread
from harness.data.readers.query_tables import SPLITS
from harness.data.readers.shards import SHARD, tables_under, whole_name, with_all_shards
from harness.data.store import Tally
from harness.errors import FileError

SplitByFile = dict[Path, str | None]
"""Files, each with the split that its name gives, if any."""

# Patterns of the names of files and folders, in lower case.
CORPUS = "corpus|documents|docs|pages|passages|collection"
QUERIES = "queries|questions|topics"
QRELS = "qrels"
LOTTE_QUERIES = rf"qas\.(?P<dataset>search|forum){JSONL}"
_SPLIT = "|".join(SPLITS)
_EXPORTED = "data"  # where Hugging Face puts the shards of a data set's default part
_NOT_DATA = r".*\.(?:md|py|sh|ipynb|ya?ml|html?|pdf|log|bak|lock|md5|sha\d*|zip|tar|tgz)(?:\..*)?|.*~"


def has_documents(folder: Path) -> bool:
    """Whether `find_documents` has anything to find."""
    return bool(_document_tables(folder) or _document_folders(folder))


def find_documents(folder: Path, named: Path | None) -> list[Path]:
    """The `named` table or folder of tables, or else corpus.jsonl or the like, or else the tables in corpus/."""
    if named is not None:
        return _named_tables(named)
    tables = _document_tables(folder)
    if tables:
        return _one_table(tables)
    return _named_tables(sole(_document_folders(folder)))


def find_tables(folder: Path, stem: str, named: Path | None) -> SplitByFile:
    """The `named` table, or else files such as queries.csv, queries-train.csv, train_queries.csv, queries/train.csv."""
    if named is not None and named.is_dir():
        paths = _files_in(named, stem) or _named_tables(named)  # the latter raises the error for an empty folder
        return _by_split({path: _split_in(path, named) for path in paths})
    if named is not None:
        return dict.fromkeys(_named_tables(named))
    splits: SplitByFile = {}
    pattern = rf"(?:(?P<before>{_SPLIT})[-_.])?(?:{stem})(?:[-_.](?P<after>{_SPLIT}))?(?:{SHARD})?{TABLE}"
    for path, match in matching(folder, pattern).items():
        splits[path] = SPLITS.get(match["before"] or match["after"])
    for subfolder in matching(folder, stem):
        for path, match in matching(subfolder, rf"(?P<split>{_SPLIT})(?:{SHARD})?{TABLE}").items():
            splits[path] = SPLITS[match["split"]]
    return _by_split(splits)


def with_other_names(found: SplitByFile, folder: Path, stem: str) -> SplitByFile:
    """`found`, and if it has no file to score, those with freer names: qrels.dev.small.tsv, topics.301-350.txt.

    Names that give the split come first, since MS MARCO's queries.eval.tsv has no judgments.
    """
    if has_scored_split(found):
        return found
    others: SplitByFile = {}
    for parent in [folder, *matching(folder, _EXPORTED)]:
        others |= {path: _split_in(path, parent) for path in _files_named_after(parent, stem)}
    for subfolder in matching(folder, stem):
        for path in _files_in(subfolder, stem):
            others[path] = _split_in(path, subfolder)
    if stem == QRELS and not others and _document_folders(folder):  # MTEB's default part is its qrels
        for subfolder in matching(folder, _EXPORTED):
            for path, match in matching(subfolder, rf"(?P<split>{_SPLIT}){SHARD}{TABLE}").items():
                others[path] = SPLITS[match["split"]]

    others = {path: split for path, split in others.items() if split not in found.values()}
    with_split: SplitByFile = {path: split for path, split in others.items() if split}
    return found | _by_split(with_split if has_scored_split(with_split) else others)


def has_scored_split(files: SplitByFile) -> bool:
    return any(split != "train" for split in files.values())


def unread_tables(folder: Path, used: Collection[Path], named: dict[str, Path]) -> list[Tally]:
    """A tally for each table that is not `used`: in the folder, its usual subfolders, and beside the `named` files."""
    reasons: dict[Path, str] = {}
    for role, path in named.items():
        if path.is_file():
            siblings = [other for other in _data_files(path.parent) if _may_belong_together(path, other)]
            reasons |= dict.fromkeys(siblings, f"--{role} names another file")

    candidates = [*reasons, *matching(folder, rf".*{TABLE}")]
    candidates += _files_named_after(folder, f"{CORPUS}|{QUERIES}|{QRELS}")
    for subfolder in matching(folder, f"{CORPUS}|{QUERIES}|{QRELS}|{_EXPORTED}"):
        candidates += _files_in(subfolder, f"{QUERIES}|{QRELS}")

    seen = {path.resolve() for path in used}
    tallies = []
    for path in candidates:
        if path.resolve() not in seen:
            seen.add(path.resolve())
            [tally] = unread([path], used=())
            name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
            tallies.append(tally.model_copy(update={"file": name, "reason": reasons.get(path, tally.reason)}))
    return tallies


def _document_tables(folder: Path) -> list[Path]:
    pattern = rf"(?:{CORPUS})(?:{SHARD})?{TABLE}"
    tables = list(matching(folder, pattern))
    if not tables:
        for subfolder in matching(folder, _EXPORTED):
            tables += matching(subfolder, rf"(?:{CORPUS}){SHARD}{TABLE}")
    return tables


def _document_folders(folder: Path) -> list[Path]:
    return [subfolder for subfolder in matching(folder, CORPUS) if tables_under(subfolder)]


def _named_tables(path: Path) -> list[Path]:
    if not path.exists():
        raise FileError(path, None, "there is no such file. Check the path.")
    tables = tables_under(path) if path.is_dir() else [path]
    if not tables:
        raise FileError(path, None, "the folder holds no .jsonl, .csv, .tsv or .parquet file. Check the path.")
    return with_all_shards(tables)


def _one_table(paths: list[Path]) -> list[Path]:
    """The shards of the one table among `paths`. Several are an error, since choosing would be a guess."""
    one_file_each = {}
    for path in paths:
        name = whole_name(path)
        is_unsharded = name == path.name.lower()
        one_file_each[path.parent, name, is_unsharded] = path
    return with_all_shards([sole(one_file_each.values())])


def _by_split(splits: SplitByFile) -> SplitByFile:
    """The same files, after checking that those of each split make one whole table."""
    files: SplitByFile = {}
    for split in dict.fromkeys(splits.values()):
        files |= dict.fromkeys(_one_table([path for path in splits if splits[path] == split]), split)
    return files


def _data_files(folder: Path) -> list[Path]:
    return [path for path in matching(folder, rf"(?!(?:{_NOT_DATA})$).*") if path.is_file()]


def _files_named_after(folder: Path, stem: str) -> list[Path]:
    """The files that have the stem as a word of their name."""
    return [path for path in _data_files(folder) if any(re.fullmatch(stem, word) for word in _words(path.name))]


def _files_in(subfolder: Path, stem: str) -> list[Path]:
    """The tables of a folder such as qrels/, and its files that have the stem or a split in their names."""
    return [*tables_under(subfolder), *_files_named_after(subfolder, f"{stem}|{_SPLIT}")]


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def _split_in(path: Path, folder: Path) -> str | None:
    """The split that is a word of the file's path within the folder."""
    return next((SPLITS[word] for word in _words(str(path.relative_to(folder))) if word in SPLITS), None)


def _may_belong_together(named: Path, other: Path) -> bool:
    """Whether two names differ only in splits and numbers, or are like qrels.dev.small.tsv and qrels.train.tsv."""
    named_words = [word for word in _words(named.name) if word not in SPLITS]
    other_words = [word for word in _words(other.name) if word not in SPLITS]
    names_split = _split_in(other, other.parent) is not None
    return named_words == other_words or (names_split and named_words[:1] == other_words[:1])
