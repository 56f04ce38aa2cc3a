import shutil

from tests.builders import make_run
from tests.files import kilt_folder, page


def test_clean_frees_only_what_no_run_needs_and_no_process_holds(harness, workspace, tmp_path):
    kept, dropped, unfinished = (make_run(workspace, "bm25", "demo-24", k1=k1) for k1 in (1, 2, 3))
    for run, sessions in ((kept, None), (dropped, None), (unfinished, 2)):
        run.execute(sessions=sessions)
    shutil.rmtree(dropped.folder)
    for count in (20, 21):
        make_run(workspace, "bm25", kilt_folder(tmp_path / "data", [page(str(n)) for n in range(count)]))
    (workspace.data / ".killed.draft").mkdir()

    def freed(*flags):
        holdings = harness("clean", "--json", *flags).json["holdings"]
        return {kind: total["freed"] for kind, total in holdings.items() if total["freed"]}

    assert freed("--dry-run") == {"stages": 10, "prepared data": 1, "unfinished data": 1}
    with workspace.lock(f"stage-{dropped.plan.steps[0].training_key[:24]}"):
        assert freed() == {"stages": 9, "prepared data": 1, "unfinished data": 1}
    assert (freed(), freed()) == ({"stages": 1}, {})
    assert [[status.evaluated for status in run.stage_statuses()].count(True) for run in (kept, unfinished)] == [5, 2]
    assert harness("search", kept.folder, "river").code == 0
