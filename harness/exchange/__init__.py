"""Rankings to and from other tools: KILT predictions, and TREC runs and qrels.

Read `layout.py` for the folder that both directions share. `export.py` writes it from a run, and `importing.py`
scores it as a run, with `session_reader.py`. `kilt.py` reads KILT's format. `trec.py` is TREC's, and `ids.py` how it
spells ids. `evaluation.py` scores a pair of files in either format, for `harness evaluate`.

To add a format of rankings, give it a module like `trec.py`, suffixes in `layout.py`, a writer in `export.py` and a
reader in `session_reader.py`. Formats of benchmarks are in `harness/data/readers/`.
"""
