"""Finds all the shards of a table, such as Hugging Face's corpus-00000-of-00002.parquet."""

import re
from pathlib import Path

from harness.data.readers.folder import TABLE, matching
from harness.errors import FileError

SHARD = r"[-_.](?P<shard>\d+)-of-(?P<shards>\d+)(?:-[0-9a-f]{16})?"
"""The part of a file's name that numbers it. Older exports add a hash."""


def whole_name(path: Path) -> str:
    """The file's name in lower case and without its shard's number, which all shards of a table share."""
    return re.sub(SHARD, "", path.name.lower())


def all_shards(path: Path) -> list[Path]:
    """The file, with the other shards of its table if it is one. A missing shard is an error."""
    numbering = re.search(SHARD, path.name.lower())
    if numbering is None:
        return [path]
    before = numbering.string[: numbering.start()]
    after = numbering.string[numbering.end() :]
    siblings = matching(path.parent, re.escape(before) + SHARD + re.escape(after))
    total = int(numbering["shards"])
    for sibling, match in siblings.items():
        if int(match["shards"]) != total:
            raise FileError(sibling, None, f"it is from another export than {path.name}. Move one of them away.")
    numbers = {int(match["shard"]) for match in siblings.values()}
    if len(numbers) != total or len(siblings) != total:
        problem = f"it is one of {total:,} shards, but its folder holds {len(siblings):,}"
        raise FileError(path, None, f"{problem}. Download them all, or rename it to use it alone.")
    return sorted(siblings, key=lambda sibling: int(siblings[sibling]["shard"]))


def tables_under(folder: Path) -> list[Path]:
    """The tables in a folder and its subfolders, without the files in which Hugging Face describes them."""
    tables = []
    for path in matching(folder, r"(?!dataset_infos?\.json|dataset_dict\.json|state\.json).*"):
        if path.is_dir() and not path.is_symlink():
            tables += tables_under(path)
        elif re.fullmatch(rf".*{TABLE}", path.name.lower()):
            tables.append(path)
    return tables


def with_all_shards(paths: list[Path]) -> list[Path]:
    """The files of every table of which one of `paths` is a part, each once."""
    files: dict[Path, None] = {}
    for path in paths:
        if path not in files:
            files |= dict.fromkeys(all_shards(path))
    return list(files)
