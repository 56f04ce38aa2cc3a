import json
import os
import shutil

import pytest

from harness.data.catalog import Catalog
from harness.data.store import Store
from harness.errors import FileError
from tests.builders import Listener, kilt_folder


def test_a_folder_is_prepared_once_and_again_when_it_changes_by_stealth(tmp_path, workspace):
    folder, catalog = kilt_folder(tmp_path / "mine"), Catalog(workspace)
    first = catalog.open(str(folder)).store
    written = (first.folder / "manifest.json").stat().st_mtime_ns
    assert (catalog.open("mine").store.folder / "manifest.json").stat().st_mtime_ns == written

    file = folder / "knowledgesource.jsonl"
    before = file.stat()
    file.write_text(file.read_text().replace("All about", "Not about"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert catalog.open("mine").store.paragraphs(0) == ["Not about Page 0.\n"]
    assert catalog.by_digest(first.manifest.digest).paragraphs(0) == ["All about Page 0.\n"]


def test_two_folders_of_one_name_are_kept_apart_and_outlive_their_source(tmp_path, workspace):
    catalog = Catalog(workspace)
    names = [catalog.open(str(kilt_folder(tmp_path / parent / "mine"))).name for parent in "ab"]
    assert names == ["mine", "mine-2"]
    shutil.rmtree(tmp_path / "a")
    assert len(catalog.open("mine").store) == 20


def test_a_damaged_store_is_prepared_again(workspace):
    listener = Listener()
    store = Catalog(workspace).open("demo-24").store
    (store.folder / "texts.values").unlink()
    assert Catalog(workspace, listener).open("demo-24").store.paragraphs(3)
    assert "damaged" in listener.notices[0]


def test_a_store_of_a_later_format_is_refused(workspace):
    file = Catalog(workspace).open("demo-24").store.folder / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(FileError, match="format version 99"):
        Store.open(file.parent)
