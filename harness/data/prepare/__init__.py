"""Writes a `Source`, which a reader has made, into a `Store`.

Start at `build.py`. It calls `pages.py`, and then `queries.py`.

- `page_batches.py` parses pages, `anchors.py` resolves their links, and `versions.py` checks edits and removals.
- `timing.py` gives queries and judgments their times.
- `lookup.py` finds a page by id or title.
- `content_hashes.py` defines the hashes that key users' cached stages.
- `draw_names.py` keeps a path's name out of the split.
- `rereading.py` goes the other way, and makes a `Source` from a store. `subset.py` uses it to draw a smaller one.
"""
