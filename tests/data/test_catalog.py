import json
import os
import shutil
from dataclasses import dataclass

import pytest

from harness.data.account import left_out
from harness.data.benchmarks.built_in import BUILT_IN
from harness.data.catalog import Catalog, Sample
from harness.data.readers.kilt import scan_kilt
from harness.errors import FileError, UserError
from tests.builders import benchmark_of
from tests.data.hashed import FORMATS
from tests.data.orchards import orchard
from tests.doubles import Listener
from tests.files import kilt_folder


def test_a_folder_is_prepared_once_and_again_when_it_changes_by_stealth(tmp_path, workspace):
    folder = kilt_folder(tmp_path / "mine")
    catalog = Catalog(workspace)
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


def test_a_benchmark_is_added_by_one_entry_and_prepared_again_when_its_signature_changes(
    tmp_path, workspace, monkeypatch
):
    @dataclass
    class Toy:
        name: str = "toy"
        signature: str = "version 1"
        times_made: int = 0

        def source(self, scratch, downloads, reporter):
            self.times_made += 1
            return scan_kilt(kilt_folder(scratch / "toy"))

    toy = Toy()
    monkeypatch.setitem(BUILT_IN, "toy", {"toy": toy}.get)
    catalog = Catalog(workspace)
    assert len(catalog.open("toy").store) == 20
    catalog.open("toy")
    assert toy.times_made == 1
    toy.signature = "version 2"
    catalog.open("toy")
    assert toy.times_made == 2
    assert catalog.open(str(kilt_folder(tmp_path / "toy"))).name == "toy-folder"
    with pytest.raises(UserError, match="not 'demo' or 'toy'"):
        catalog.open("demo-24", name="toy")


def test_a_damaged_store_is_prepared_again(workspace):
    listener = Listener()
    store = Catalog(workspace).open("demo-24").store
    (store.folder / "texts.values").unlink()
    assert Catalog(workspace, listener).open("demo-24").store.paragraphs(3)
    assert "damaged" in listener.notices[0]


def test_max_pages_keeps_every_task_and_each_query_with_its_gold(workspace):
    small = Catalog(workspace).sample(Sample(of="demo", max_pages=60, seed=0))
    part, whole = (benchmark_of(name, workspace, sessions=1) for name in (small.name, "demo"))

    def content(benchmark):
        gold = {
            (i.dataset, i.id, i.query, tuple(map(benchmark.page_id, i.evidence[0])))
            for i in benchmark.judged("test", 0)
        }
        pages = {(each.id, each.title, each.paragraphs) for each in benchmark.corpus(0)}
        links = {(each.id, a.start, benchmark.page_id(a.target)) for each in benchmark.corpus(0) for a in each.anchors}
        return gold, pages, links

    assert all(set() < ours < theirs for ours, theirs in zip(content(part), content(whole), strict=True))
    assert len(part.store) == 60 and len(set(part.store.gold_rows.values)) <= 30
    assert len({item.query.task for item in part.judged("test", 0)}) == len({q.task for q in part.labels().train}) == 5
    with pytest.raises(UserError, match="Raise --max-pages"):
        Catalog(workspace).sample(Sample(of="demo", max_pages=3, seed=0))


def test_one_wrong_byte_in_any_file_of_a_store_is_noticed_and_mended(workspace):
    store = Catalog(workspace).open("demo-24").store
    for name in ["manifest.json", *store.manifest.files]:
        file = store.folder / name
        whole = file.read_bytes()
        listener = Listener()
        file.write_bytes(whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:])
        Catalog(workspace, listener).open("demo-24")
        assert file.read_bytes() == whole and "was damaged" in listener.notices[0]


def as_first_released(workspace, data):
    """Take from a store's manifest, and from its name, what the first release did not write."""
    for file in (data.store.folder / "manifest.json", workspace.data / "names" / f"{data.name}.json"):
        stored = json.loads(file.read_text())
        later_fields = ("judgments", "draw_names", "before_sampling", "subfolders", "tallies")
        file.write_text(json.dumps({key: value for key, value in stored.items() if key not in later_fields}))


def reword_queries(folder):
    file = folder / "queries.jsonl"
    file.write_text(file.read_text().replace("which", "what"))


def test_old_tables_are_prepared_again_once_with_their_split_and_old_kilt_never(tmp_path, workspace):
    listener = Listener()
    catalog = Catalog(workspace, listener)
    for folder in (kilt_folder(tmp_path / "wiki"), orchard(tmp_path / "trees")):
        as_first_released(workspace, catalog.open(str(folder)))
    assert catalog.open("wiki").store.manifest.judgments is None
    for force in (False, False, True):
        manifest = catalog.open("trees", force=force).store.manifest
        assert (manifest.judgments, manifest.draw_names) == ("qrels", {})
    [notice] = listener.notices
    assert "trees was prepared by a release that kept no grades" in notice


def test_old_tables_that_are_now_refused_still_open(tmp_path, workspace, monkeypatch):
    listener = Listener()
    catalog = Catalog(workspace, listener)
    as_first_released(workspace, catalog.open(str(orchard(tmp_path / "trees"))))

    def refuse(*arguments, **options):
        raise FileError(tmp_path / "qrels.tsv", 3, "it contradicts line 2.")

    monkeypatch.setattr("harness.data.catalog.prepare", refuse)
    assert catalog.open("trees").store.manifest.judgments is None
    assert "contradicts line 2" in listener.notices[-1]
    with pytest.raises(FileError):
        catalog.open("trees", force=True)


def test_a_sample_of_a_sample_follows_the_files(tmp_path, workspace):
    listener = Listener()
    catalog = Catalog(workspace, listener)
    folder = orchard(tmp_path / "trees")
    catalog.sample(Sample(of=str(folder), max_pages=8, seed=0), name="part")
    first = catalog.sample(Sample(of="part", max_pages=4, seed=0), name="bit").store
    assert catalog.open("bit").store.folder == first.folder and not listener.notices

    reword_queries(folder)
    assert catalog.open("bit").store.queries["text"][0].as_py().startswith("what")
    assert "its sample bit is drawn again" in listener.notices[-1]
    shutil.rmtree(folder)
    assert len(catalog.open("bit").store) == 4
    assert "The source of trees is gone" in listener.notices[-1]
    with pytest.raises(UserError, match="another --name"):
        catalog.sample(Sample(of="bit", max_pages=2, seed=0), name="trees")


def test_a_moved_folder_that_is_prepared_again_is_the_source_from_then_on(tmp_path, workspace):
    listener = Listener()
    catalog = Catalog(workspace, listener)
    catalog.open(str(orchard(tmp_path / "trees")))
    moved = (tmp_path / "trees").rename(tmp_path / "moved")
    catalog.open(str(moved), name="trees")
    reword_queries(moved)
    assert catalog.open("trees").store.queries["text"][0].as_py().startswith("what")
    assert not any("is gone" in notice for notice in listener.notices)


def test_data_whose_pages_were_renamed_is_served_with_a_notice(tmp_path, workspace):
    listener = Listener()
    catalog = Catalog(workspace, listener)
    folder = orchard(tmp_path / "trees")
    first = catalog.open(str(folder)).store
    (folder / "corpus.jsonl").rename(folder / "newer.jsonl")
    assert catalog.open("trees").store.folder == first.folder
    assert "The source of trees is gone" in listener.notices[0]
    with pytest.raises(UserError, match="cannot be prepared again"):
        catalog.open("trees", force=True)


def test_a_prepared_name_wins_over_a_folder_of_that_name(tmp_path, workspace, monkeypatch):
    listener = Listener()
    catalog = Catalog(workspace, listener)
    catalog.open(str(orchard(tmp_path / "elsewhere" / "trees")))
    kilt_folder(tmp_path / "trees")
    monkeypatch.chdir(tmp_path)
    assert len(catalog.open("trees").store) == 12
    assert "./trees" in listener.notices[0]
    assert len(catalog.open("./trees").store) == 20


def test_a_digest_finds_its_data_or_refuses(tmp_path, workspace):
    catalog = Catalog(workspace)
    folder = orchard(tmp_path / "trees")
    first = catalog.open(str(folder)).store
    digest = first.manifest.digest
    shutil.rmtree(first.folder)
    assert catalog.open(f"trees@{digest[:16]}").store.manifest.digest == digest

    reword_queries(folder)
    assert catalog.open("trees").store.manifest.digest != digest
    pinned = catalog.open(f"former@{digest}")
    assert (pinned.name, pinned.store.folder) == ("former", first.folder)
    shutil.rmtree(first.folder)
    with pytest.raises(UserError, match=rf"not {digest[:16]}.*--data trees"):
        catalog.open(f"trees@{digest}")
    with pytest.raises(UserError, match=r"does not hold.*harness data prepare"):
        catalog.open(f"former@{digest}")


def twin_orchards(tmp_path):
    """Two folders that give one store. Only the first has unjudged queries."""
    queries = [{"id": f"q{n}", "text": f"which tree is {n}"} for n in range(3)]
    qrels = {"q0": {"p0": 1}}
    first = orchard(tmp_path / "x" / "trees", qrels, queries=queries)
    second = orchard(tmp_path / "y" / "trees", qrels, queries=queries[:1])
    return str(first), str(second)


UNJUDGED_LINE = "Left out: 2 queries of queries.jsonl (it has no judgment)."


def test_two_sources_of_one_store_each_keep_their_account(tmp_path, workspace):
    catalog = Catalog(workspace)
    first, second = twin_orchards(tmp_path)
    digest = catalog.open(first, name="x").store.manifest.digest
    assert catalog.open(second, name="y").store.manifest.digest == digest
    for name in ("x", f"x@{digest}"):
        assert left_out(catalog.open(name).store.manifest) == [UNJUDGED_LINE]
    assert left_out(catalog.open("y").store.manifest) == []


def test_an_entry_without_tallies_keeps_its_account_when_its_store_is_replaced(tmp_path, workspace):
    catalog = Catalog(workspace)
    first, second = twin_orchards(tmp_path)
    catalog.open(first, name="x")
    file = workspace.data / "names" / "x.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"tallies": None}))
    assert left_out(catalog.open(second, name="y").store.manifest) == []
    assert left_out(catalog.open("x").store.manifest) == [UNJUDGED_LINE]


def test_data_is_prepared_again_when_a_subfolder_is_renamed(tmp_path, workspace):
    catalog = Catalog(workspace)
    folder = FORMATS["kilt_sessions"](tmp_path / "wiki")
    assert "fever" not in catalog.open(str(folder)).store.manifest.tasks
    (folder / "kilt++-test" / "nq-dev-kilt").rename(folder / "kilt++-test" / "fever-dev-kilt")
    assert "fever" in catalog.open("wiki").store.manifest.tasks


def test_prepared_data_of_any_kind_takes_another_name(tmp_path, workspace):
    catalog = Catalog(workspace)
    folder = orchard(tmp_path / "trees")
    catalog.sample(Sample(of=str(folder), max_pages=4, seed=0), name="part")
    catalog.open("demo-24", name="toy")
    shutil.rmtree(folder)
    for name in ("part", "toy", "trees"):
        assert catalog.open(name, name=f"other-{name}").name == f"other-{name}"
        assert catalog.open(f"other-{name}").store.folder == catalog.open(name).store.folder
    with pytest.raises(UserError, match="another --name"):
        catalog.open("part", name="trees")
