"""The file formats in which a benchmark can come. Each reader describes its files as a `Source`.

Read `records.py` and `source.py` for what a reader must deliver, and then `scan.py`, which picks the reader:

- `kilt.py` reads KILT's layout and KILT++'s, with `kilt_records.py` for a single line.
- `table_folder.py` reads plain tables, BEIR's and TREC's among them, which `table_files.py` and `shards.py` find.
  `document_table.py`, `query_tables.py` and `qrels.py` interpret the rows, with `cells.py` for a single value,
  `grade_columns.py` for unread columns that may hold grades, and `arrivals.py` and `session_labels.py` for dates and
  sessions. The rows come from `tables.py`, with `delimited.py`, `headerless.py` and `trec_topics.py`.
- `reqa.py` reads one file in SQuAD's format. It is the shortest example.
- `folder.py` finds files and names tasks for all of them.

To add a format, write a module with a function from a path to a `Source`, and enter it in `_LAYOUTS` in `scan.py`.
"""
