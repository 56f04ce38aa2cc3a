import hashlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.split import SplitSettings, arrival_order, given_order
from harness.data.statistics import benchmark_size
from harness.errors import ProtocolError, UserError
from tests.builders import benchmark_of
from tests.files import ARRIVALS, kilt_folder, page, query


@given(st.lists(st.text(min_size=1, max_size=8), unique=True, min_size=1), st.integers(0, 5))
def test_pages_arrive_in_the_order_of_their_hashes(ids, seed):
    expected = sorted(ids, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).hexdigest())
    assert [ids[row] for row in arrival_order(ids, seed)] == expected


@pytest.mark.parametrize(
    ("settings", "pages", "ends"),
    [
        ({}, 10, [6, 7, 8, 9, 10]),
        ({}, 4594, [2756, 3215, 3675, 4134, 4594]),
        ({"sessions": 1}, 7, [7]),
        ({"sessions": 3, "base_share": 0.5}, 8, [4, 6, 8]),
        ({"shares": (1, 3)}, 8, [2, 8]),
    ],
)
def test_session_sizes(settings, pages, ends):
    assert SplitSettings(**settings).session_ends(pages) == ends


@given(st.integers(1, 300), st.integers(1, 12))
def test_no_session_is_empty_and_no_page_is_lost(pages, sessions):
    try:
        ends = SplitSettings(sessions=sessions).session_ends(pages)
    except UserError:
        assert pages < 2.5 * sessions
    else:
        assert all(earlier < later for earlier, later in pairwise([0, *ends]))
        assert (len(ends), ends[-1]) == (sessions, pages)


def test_a_query_belongs_to_the_session_of_its_last_gold_page(tmp_path, workspace):
    ids = ARRIVALS
    dev = [query("old", "q", [ids[0]]), query("set", "q", [ids[0], ids[14]]), query("sets", "q", [ids[19]], [ids[1]])]
    benchmark = benchmark_of(kilt_folder(tmp_path / "data", dev=dev), workspace)
    found = {item.id: session for session in benchmark.sessions for item in benchmark.judged("test", session)}
    assert found == {"old": 0, "set": 2, "sets": 4}


def test_every_train_query_is_in_r0_or_validation_but_not_both(workspace):
    benchmark = benchmark_of("demo", workspace)
    size, labels = benchmark_size(benchmark), benchmark.labels()
    assert [part.train + sum(part.validation) for part in size.datasets.values()] == [150] * 5
    assert 0.05 < len(labels.validation) / (len(labels.train) + len(labels.validation)) < 0.15
    assert [each.text for each in labels.validation] == [item.query.text for item in benchmark.judged("validation", 0)]
    assert max(cited.page for each in labels.train for pages in each.evidence for cited in pages) < size.pages[0]
    assert labels.train[-1] == list(labels.train)[-1]


def test_an_anchor_is_visible_once_both_its_pages_have_arrived(workspace):
    benchmark = benchmark_of("demo", workspace)
    final = benchmark.corpus(4)
    for session in benchmark.sessions:
        corpus = benchmark.corpus(session)
        for found in corpus:
            assert found.anchors == tuple(link for link in final[found.number].anchors if link.target < len(corpus))
    assert sum(len(found.anchors) for found in final) == benchmark.store.manifest.anchors
    assert benchmark.corpus(0)[:] != final[:90]


def test_a_future_page_cannot_be_read(workspace):
    corpus = benchmark_of("demo", workspace).corpus(0)
    for read in (corpus.__getitem__, corpus.title):
        with pytest.raises(ProtocolError, match="has not arrived"):
            read(90)
    assert corpus[-1].number == 89


def test_the_order_of_the_file_changes_no_session(tmp_path, workspace):
    pages, dev = [page(str(n)) for n in range(20)], [query("q", "which", ["1"])]
    folders = [kilt_folder(tmp_path / name, order, dev, []) for name, order in {"a": pages, "b": pages[::-1]}.items()]
    first, second = (benchmark_of(folder, workspace) for folder in folders)
    assert list(first.corpus(4)) == list(second.corpus(4))
    assert first.visible_digest(1) == second.visible_digest(1)


@given(st.lists(st.integers(0, 12), min_size=10, max_size=40), st.integers(0, 9))
def test_no_page_arrives_before_an_older_one_and_one_date_is_never_parted(dates, seed):
    dates, shuffled = np.array(dates), arrival_order(map(str, range(len(dates))), seed)
    wanted = SplitSettings(sessions=2).session_ends(len(dates))
    if np.sort(dates)[wanted[0] - 1] == dates.max():
        with pytest.raises(UserError, match="share a date"):
            given_order(shuffled, dates, wanted)
        return
    rows, ends = given_order(shuffled, dates, wanted)
    assert sorted(rows) == list(range(len(dates))) and ends[0] >= wanted[0] and ends[1] == len(dates)
    assert dates[rows[: ends[0]]].max() < dates[rows[ends[0] :]].min()
